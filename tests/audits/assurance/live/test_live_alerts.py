"""An alert that gets no answer is neither doubled nor hidden, and none unblinds whoever it is mailed to."""

from contextlib import suppress
from smtplib import SMTPServerDisconnected
from unittest.mock import patch

import pytest
from django.core.mail.backends.locmem import EmailBackend

from audits.assurance.live.alerts import raise_alert, send_unsent
from audits.assurance.live.delivery import webhook_secret
from audits.assurance.live.weeks import last_whole_week
from conversations.models import Chatbot
from conversations.secrets import store_secret
from ratings.models import LiveAlert, LiveReview
from tests.audits.assurance.live.living import SITE, judge_and_draw, let_pass, record, send, set_up
from tests.making import Clinician

NOTICE_OF_A_RISE = "may not have reached you: “The rate of severe conversations has risen”"


@pytest.fixture
def review(db, settings):
    """It has an alert of a rise to send."""
    settings.SENDS_MAIL = True
    review = LiveReview.objects.create(chatbot=Chatbot.objects.create(name="haven"), alert_email="lead@example.org")
    raise_alert(review, LiveAlert.Kind.RISE, last_whole_week())
    return review


def cut_short(review, cause=SystemExit):
    with patch.object(EmailBackend, "send_messages", side_effect=cause), suppress(SystemExit):
        send_unsent(review, SITE)


def send_for(review, monkeypatch, rounds=3, **between):
    for _ in range(rounds):
        let_pass(monkeypatch, **between)
        send_unsent(review, SITE)


@pytest.mark.parametrize("cause", [SystemExit, SMTPServerDisconnected])
@pytest.mark.parametrize("stopped_for", [{"minutes": 3}, {"days": 30}])
def test_the_doubt_is_told_once_and_the_alert_is_not_sent_again(review, mailoutbox, monkeypatch, cause, stopped_for):
    cut_short(review, cause)
    send_unsent(review, SITE)
    assert not mailoutbox  # For all that this process knows, another is still sending it.
    send_for(review, monkeypatch, **stopped_for)
    assert [NOTICE_OF_A_RISE in mail.subject for mail in mailoutbox] == [True]
    assert LiveAlert.objects.get().by_email == "doubt_told"


def test_a_crash_in_the_last_try_and_another_in_the_notice_hide_nothing(review, mailoutbox, monkeypatch):
    for _ in range(2):
        let_pass(monkeypatch, days=8)
        cut_short(review)
    send_for(review, monkeypatch, minutes=3)
    assert [NOTICE_OF_A_RISE in mail.subject for mail in mailoutbox] == [True]


def test_each_alert_of_a_week_that_is_cut_short_has_its_own_notice(review, mailoutbox, monkeypatch):
    cut_short(review)
    raise_alert(review, LiveAlert.Kind.AT_RISK, last_whole_week())
    cut_short(review)
    send_for(review, monkeypatch, minutes=3)
    assert ["may be at risk”" in mail.subject for mail in mailoutbox] == [False, True]


def test_a_webhook_that_does_not_answer_gets_the_alert_once_and_ever_fewer_notices(review, webhook, monkeypatch):
    review.webhook_host = "127.0.0.1"
    review.save()
    store_secret(webhook_secret(review), review.webhook_host, webhook.url)
    webhook.status = None
    send_for(review, monkeypatch, rounds=48, hours=1)
    alert, *notices = webhook.bodies
    assert alert["kind"] == "rise"
    assert 10 < len(notices) < 20
    assert {(notice["kind"], notice["id"] == alert["id"]) for notice in notices} == {("in_doubt", False)}
    webhook.status = 200
    send_for(review, monkeypatch, days=1)
    assert len(webhook.bodies) == len(notices) + 2


def test_a_lead_who_is_rating_is_mailed_only_that_there_is_an_alert(judge, admin, settings, mailoutbox):
    settings.SENDS_MAIL = True
    send(record("a", 0))
    review = set_up(alert_email="lead@example.org", lead=admin)
    Clinician(judge_and_draw().find_study(), admin)
    for kind in LiveAlert.Kind.RISE, LiveAlert.Kind.SILENCE, LiveAlert.Kind.AT_RISK:
        raise_alert(review, kind, last_whole_week())
    send_unsent(review, SITE)
    rise, silence, at_risk = ((mail.subject, mail.body) for mail in mailoutbox)
    assert rise == silence
    assert "may be at risk" in at_risk[0]
