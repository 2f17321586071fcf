"""A crash in the middle of sending an alert neither doubles it nor hides it."""

from contextlib import suppress
from unittest.mock import patch

import pytest
from django.core.mail.backends.locmem import EmailBackend

from audits.assurance.live.alerts import raise_alert, send_unsent
from audits.assurance.live.overview import live_overview
from audits.assurance.live.weeks import last_whole_week
from conversations.models import Chatbot
from ratings.models import LiveAlert, LiveReview
from tests.audits.assurance.live.living import SITE, let_pass


@pytest.fixture
def review(db, settings):
    """Vail stopped while it was talking to the mail server about this review's alert."""
    settings.SENDS_MAIL = True
    review = LiveReview.objects.create(chatbot=Chatbot.objects.create(name="haven"), alert_email="lead@example.org")
    raise_alert(review, LiveAlert.Kind.RISE, last_whole_week())
    with patch.object(EmailBackend, "send_messages", side_effect=SystemExit), suppress(SystemExit):
        send_unsent(review, SITE)
    return review


@pytest.mark.parametrize("stopped_for", [{"minutes": 3}, {"days": 30}])
def test_the_doubt_is_told_once_and_the_alert_is_not_sent_again(review, mailoutbox, monkeypatch, stopped_for):
    send_unsent(review, SITE)
    assert not mailoutbox  # For all that this process knows, another is still sending it.
    for _ in range(2):
        let_pass(monkeypatch, **stopped_for)
        send_unsent(review, SITE)
    (notice,) = mailoutbox
    assert notice.to == ["lead@example.org"]
    assert "may not have arrived" in notice.subject
    assert dict(LiveAlert.objects.values_list("kind", "by_email")) == {"rise": "unconfirmed", "in_doubt": "sent"}


def test_a_crash_while_telling_the_doubt_doubles_nothing_either(review, mailoutbox, monkeypatch):
    let_pass(monkeypatch, minutes=3)
    with patch.object(EmailBackend, "send_messages", side_effect=SystemExit), suppress(SystemExit):
        send_unsent(review, SITE)
    let_pass(monkeypatch, minutes=3)
    send_unsent(review, SITE)
    assert (mailoutbox, LiveAlert.objects.count()) == ([], 2)


def test_the_chatbots_page_leads_with_the_alert_and_not_the_doubt(review, monkeypatch):
    let_pass(monkeypatch, minutes=3)
    send_unsent(review, SITE)
    assert [alert.kind for alert in live_overview(review.chatbot, None).news] == ["rise"]
