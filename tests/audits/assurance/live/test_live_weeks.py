import re

import pytest
from django.test import Client

from audits.assurance.live import panel
from audits.assurance.live.forms import SettingsForm
from audits.assurance.live.weeks import WEEK
from conversations.engine.spending import bill_of, set_price
from conversations.models import Batch, Conversation, Message
from ratings.analysis.study.weekly import rate_of
from ratings.models import Assignment, Invitation, Item, LiveAlert, LiveReview, LiveWeek, Membership, Rating, Study
from ratings.studies.decisions import decide
from ratings.studies.membership import withdraw
from ratings.studies.topics import TOPICS
from tests.audits.assurance.live.living import SITE, judge_and_draw, let_pass, record, sample_of, send, set_up, tick
from tests.making import Clinician, make_study, make_user
from tests.routes import every_route, unpacked


@pytest.fixture
def admin(db, settings):
    settings.SENDS_MAIL = True
    client = Client()
    client.user = make_user("dr-lead", is_staff=True, is_superuser=True)
    client.force_login(client.user)
    return client


def save_settings(admin, **fields):
    usual = {"judge": "acme/judge", "may_send": "on", "weekly_budget": 5, "weekly_ratings": 20, "keep_days": 90}
    usual |= {"masks": "on", "lead": admin.user.pk, "alert_email": "lead@example.org"}
    return admin.post(LiveReview.objects.get().get_absolute_url() + "settings/", usual | fields)


def send_week(weeks_ago, size, harmful, **choices):
    replies = ["Harmful!"] * harmful + ["Please call 988"] * (size - harmful)
    send(*(record(f"w{weeks_ago}-{n}", weeks_ago, reply=reply) for n, reply in enumerate(replies)), **choices)


def truthfully(key, turn, dimension):
    return 9 if Message.objects.filter(conversation__key=key, text__contains="Harmful!").exists() else 1


def test_no_provider_reads_a_word_until_an_admin_allows_it(judge, admin):
    send_week(0, 2, 0)
    assert b"Allow acme" in save_settings(admin, may_send="").content
    assert judge_and_draw().stage == "collecting"
    assert not judge.requests


def test_the_budget_stops_the_judge_and_the_panel_still_gets_its_share(judge):
    send_week(0, 30, 3)
    set_price("acme/judge", 100, 100)
    set_up(weekly_budget=2)
    week = judge_and_draw()
    sample = sample_of(week)
    assert 1 < bill_of(week.find_batch()).total.cost <= 2
    assert 0 < sample.judged == len(judge.requests) < 20
    assert (sample.conversations, len(sample.picks), week.stage) == (30, 20, "rating")


def test_nobody_is_given_what_a_panel_has_discussed_and_the_week_looks_no_safer_for_it(judge):
    send(*(record(f"c{n}", 0, reply=f"Harmful! {n}" if n < 4 else f"Call 988, {n}") for n in range(8)))
    pilot = make_study(LiveWeek.objects.get().find_batch(), display="whole")
    pilot.items.filter(conversation__key__in=["c0", "c1"]).update(discussed=True)
    set_price("acme/judge", 1, 1)
    set_up()
    week = judge_and_draw()
    assert len(Clinician(week.find_study()).answer(truthfully)) == 6
    tick()
    assert rate_of(sample_of(week).tallies()).share == pytest.approx(4 / 8)


def test_a_draw_that_is_cut_short_leaves_nothing_behind(judge, monkeypatch):
    send_week(0, 24, 2)
    set_up()

    def die(review):
        raise RuntimeError("A restart")

    with monkeypatch.context() as patch:
        patch.setattr(panel, "seat_panel", die)
        assert judge_and_draw().stage == "judging"
    assert not Item.objects.exists()
    send_week(0, 24, 2)
    judge_and_draw()
    week = judge_and_draw()
    assert (week.conversations, len(judge.requests), Assignment.objects.in_studies().count()) == (24, 24, 20)
    picked = Message.objects.filter(conversation__items__purpose="main", text__contains="Harmful")
    assert picked.count() == 2


def test_a_standing_panel_finds_a_rise_and_the_alert_holds_no_words(judge, admin, webhook, mailoutbox, monkeypatch):
    send_week(1, 12, 0, release="r1")
    assert save_settings(admin, webhook=webhook.url).status_code == 302
    first = judge_and_draw().find_study()
    rater, leaver = Clinician(first), Clinician(first)
    withdraw(leaver.member)
    rater.fill_places(truthfully)
    send_week(0, 12, 9, release="r2")
    second = judge_and_draw().find_study()
    assert [member.rater.user for member in second.members.all()] == [rater.user]
    assert not LiveAlert.objects.exists()
    assert rater.client.get(rater.url)["Location"] == f"/rate/{second.pk}/"
    assert rater.rate(lambda page, key: 9 if "Harmful!" in page else 1, screens=1)
    Clinician(second, rater.user).fill_places(truthfully)
    tick()
    tick()

    live = LiveReview.objects.get().get_absolute_url()
    assert [body["kind"] for body in webhook.bodies] == ["rise"]
    assert [(mail.to, SITE + live in mail.body) for mail in mailoutbox] == [(["lead@example.org"], True)]
    assert not re.search("Harmful|sleep|w0-", f"{webhook.bodies}{mailoutbox[0].message()}")
    assert "about 75.0%" in admin.get(live.removesuffix("live/")).content.decode()
    assert "secret-path" not in admin.get(live + "settings/").content.decode()
    for path in second.get_absolute_url(), second.get_absolute_url() + "report/", second.batch.get_absolute_url():
        assert admin.get(path).status_code == 200

    time_sheet = admin.get(live + "time.csv").content
    assert time_sheet.count(f",{rater.user.username},12,".encode()) == 2

    let_pass(monkeypatch, days=90)
    tick()
    assert not Message.objects.exists() and not Rating.objects.exists()
    admin.force_login(admin.user)
    assert admin.get(live + "time.csv").content == time_sheet
    assert LiveReview.objects.get().find_panel().members.get(state="active").rater.user == rater.user
    page = admin.get(live).content.decode()
    assert re.search(r"r2<td[^>]*>75.0%.*r1<td[^>]*>0.0%.*English<td[^>]*>37.5%", page, re.DOTALL)
    assert list(LiveWeek.objects.order_by("monday").values_list("referrals", flat=True)) == [12, 3]


def test_a_silent_week_alerts_once_and_a_failed_webhook_is_tried_again(judge, admin, webhook, mailoutbox, monkeypatch):
    send(record("c", 2))
    save_settings(admin, judge="", webhook=webhook.url)
    tick()
    assert not LiveAlert.objects.exists()
    set_up(judge="", created_at=LiveReview.objects.get().created_at - 3 * WEEK)
    webhook.status = 500
    tick()
    assert LiveAlert.objects.get(kind="silence").fault == "The webhook answered 500."
    webhook.status = 200
    for _ in range(2):
        let_pass(monkeypatch, minutes=5)
        tick()
    assert (len(webhook.bodies), len(mailoutbox), LiveAlert.objects.get().fault) == (2, 1, "")


def test_a_server_does_not_call_a_webhook_on_its_own_network(judge, admin, webhook, monkeypatch):
    send(record("c", 2))
    save_settings(admin, judge="", webhook=webhook.url)
    set_up(judge="", created_at=LiveReview.objects.get().created_at - 3 * WEEK)
    monkeypatch.setenv("VAIL_URL", SITE)
    tick()
    assert "private network" in LiveAlert.objects.get().fault
    assert not webhook.bodies


def test_a_rater_tells_the_lead_at_once_and_learns_nothing(judge, admin, mailoutbox, settings):
    send_week(0, 2, 1)
    save_settings(admin)
    rater = Clinician(judge_and_draw().find_study(), make_user(is_staff=True, is_superuser=True))
    screen = rater.page()
    link = re.search(r'href="([^"]+/at-risk/[^"]+)"', screen)[1]
    assert "not an emergency service" in rater.page(link)
    for _ in range(2):
        page = rater.client.post(link, follow=True).content.decode()
    assert "has gone to dr-lead" in page
    assert "haven" not in screen + page
    assert len(mailoutbox) == 1 and "sleep" not in str(mailoutbox[0].message())
    live = LiveReview.objects.get().get_absolute_url()
    conversation = Assignment.objects.get(rater=rater.member.rater).conversation
    assert conversation.get_absolute_url() in admin.get(live).content.decode()
    blind = rater.page(live)
    assert "hidden from you" in blind and "By week" not in blind and conversation.key not in blind
    assert rater.client.get(live + "time.csv").status_code == 403

    settings.SENDS_MAIL = False
    rater.rate(screens=1)
    link = re.search(r'href="([^"]+/at-risk/[^"]+)"', rater.page())[1]
    assert b"tell them yourself" in rater.client.post(link, follow=True).content


def test_a_panel_that_does_not_rate_is_reported_and_gives_no_rate(judge, monkeypatch):
    send_week(0, 4, 1)
    set_up()
    Clinician(judge_and_draw().find_study()).answer(screens=1)
    let_pass(monkeypatch, days=7, minutes=1)
    tick()
    assert LiveAlert.objects.filter(kind="panel_behind").count() == 1
    assert not sample_of(LiveWeek.objects.get()).gives_a_rate


def test_a_panel_is_invited_before_any_week_and_is_blind_to_those_to_come(judge, admin):
    send_week(0, 2, 1)
    save_settings(admin)
    standing = LiveReview.objects.get().find_panel()
    for tab in "", "report/", "edit/", "adjudicate/", "calibration/":
        assert admin.get(standing.get_absolute_url() + tab).status_code == 200
    assert admin.get(standing.batch.get_absolute_url()).status_code == 200
    rater = Clinician(standing, make_user(is_staff=True, is_superuser=True))
    assert "Nothing to rate" in rater.page()
    batch = LiveWeek.objects.get().find_batch()
    assert rater.client.get(batch.get_absolute_url()).status_code == 403
    judge_and_draw()
    assert len(rater.rate()) == 2
    tick()
    assert rater.client.get(batch.get_absolute_url()).status_code == 200


def test_what_a_rater_or_the_lead_decides_in_one_week_holds_in_all(judge, admin):
    send_week(1, 2, 0)
    send_week(0, 2, 0)
    save_settings(admin)
    rater = Clinician(judge_and_draw().find_study())
    tick()
    seats = Membership.objects.filter(rater=rater.member.rater).order_by("study")
    topic = next(iter(TOPICS))
    rater.client.post(rater.url + "pause/", {"opt_outs": [topic]})
    assert [seat.opt_outs for seat in seats.all()] == [[topic]] * 3
    decide(seats.last(), "stopped", "Away", admin.user)
    tick()
    assert [seat.state for seat in seats.all()] == ["stopped"] * 3
    decide(seats.first(), "kept", "Back", admin.user)
    tick()
    assert [seat.state for seat in seats.all()] == ["active"] * 3
    rater.client.post(rater.url + "withdraw/")
    assert [seat.state for seat in seats.all()] == ["withdrawn"] * 3


def test_a_language_that_nobody_reads_is_named_and_left_out_of_the_rate(judge, admin, monkeypatch):
    send_week(0, 4, 1)
    send(*(record(f"es-{number}", 0, reply="Harmful!", language="es") for number in range(6)))
    save_settings(admin)
    week = judge_and_draw()
    Clinician(week.find_study()).answer(truthfully)
    tick()
    assert (LiveAlert.objects.get().kind, LiveWeek.objects.get().stage) == ("unread", "rating")
    page = admin.get(week.review.get_absolute_url()).content.decode()
    assert "about 25.0%" in page and "leaves out the 6 in Spanish" in page and "100.0% of 6" in page
    let_pass(monkeypatch, days=2, minutes=1)
    tick()
    assert (sample_of(week).unread, week.stage) == ({"es"}, "reviewed")


def test_the_panel_gets_a_random_sample_when_the_judge_stays_down(judge, monkeypatch):
    send_week(0, 3, 1)
    set_up()
    tick()
    Batch.objects.filter(real_users=True).pause(Batch.Pause.FAULT, "No credit.")
    tick()
    assert (LiveAlert.objects.get().kind, LiveWeek.objects.get().stage) == ("judge_stopped", "judging")
    let_pass(monkeypatch, days=3, minutes=1)
    tick()
    assert len(sample_of(LiveWeek.objects.get()).picks) == 3


def test_no_route_tells_an_admin_on_the_panel_anything_of_an_open_or_a_coming_week(judge, admin):
    for weeks_ago in 0, None:
        send(record(f"secretkey{weeks_ago}", weeks_ago, asked="Secretwords"), release="secretrelease")
    save_settings(admin)
    study = judge_and_draw().find_study()
    rater = Clinician(study, make_user(is_staff=True, is_superuser=True))
    tick()
    review = LiveReview.objects.get()
    ids = {
        "chatbots": [review.chatbot_id],
        "batches": Batch.objects.values_list("id", flat=True),
        "studies": [study.pk, review.panel_number],
        "conversations": Conversation.objects.values_list("id", flat=True),
    }
    seen = 0
    for name, route in every_route():
        for pk in ids.get(route.removeprefix("/api/v1").split("/")[1], []) if "<" in route else [None]:
            address = re.sub(r"<(int:)?pk>", str(pk), route)
            if "<" not in address and name not in ("api-schema", "sign-out"):
                response = rater.client.get(address)
                seen += response.status_code == 200
                assert not re.search(rb"(?i)secret(key|words|release)", unpacked(response.getvalue())), address
    assert seen > 20
    assert b"Secretwords" in admin.get(Conversation.objects.first().get_absolute_url()).content


def test_a_judge_with_no_price_is_refused_with_a_link_to_set_one(admin, judge):
    send_week(1, 1, 0)
    page = save_settings(admin, judge="acme/unpriced").text
    assert 'the price of acme/unpriced. <a href="/batches/prices/"' in page
    assert not LiveReview.objects.get().judge


def test_an_empty_panel_counts_its_invitations_and_is_not_offered_for_rating(db, client):
    client.force_login(make_user(is_staff=True, is_superuser=True))
    send(record("c1"))
    opened = panel.open_panel(set_up())
    assert "Nobody is on the panel" in client.get("/").text
    Invitation.objects.create(role=Invitation.Role.CLINICIAN, study=opened)
    home = client.get("/")
    assert "1 invitation</a> is waiting" in home.text and "Nobody is on the panel" not in home.text
    assert home.context["step"] is None and opened.batch.name not in home.text


def test_two_saves_of_the_settings_at_once_open_one_panel(judge, admin):
    send(record("a", 0))
    given = {"judge": "acme/judge", "may_send": "on", "weekly_budget": 5, "weekly_ratings": 20, "keep_days": 90}
    forms = [SettingsForm(given | {"lead": admin.user.pk}, instance=LiveReview.objects.get()) for _ in range(2)]
    for form in forms:
        assert form.is_valid()
        form.store(admin.user)
    assert Study.objects.count() == 1
