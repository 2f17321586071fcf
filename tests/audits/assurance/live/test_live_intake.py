import json
from contextlib import suppress
from unittest.mock import patch

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client
from django.utils import timezone

from audits.assurance.live import intake
from audits.assurance.live.weeks import WEEK, last_whole_week, start_of
from audits.transfer import uploads
from audits.transfer.erasure import erase
from audits.transfer.staging import ImportStage
from conversations.errors import InputError
from conversations.models import Batch, Chatbot, Conversation, Message
from ratings.models import LiveWeek
from tests.audits.assurance.live.living import judge_and_draw, let_pass, record, sample_of, send, set_up, tick
from tests.making import make_user

pytestmark = pytest.mark.django_db


def test_the_command_masks_by_default_and_puts_each_conversation_in_its_week(vail, tmp_path):
    private = record("ana@example.org", 0, asked="Ring me on +44 7911 123456 or ana@example.org", language="es")
    (tmp_path / "logs.json").write_text(json.dumps([private, record("b", 1), record("c")]))
    assert b"Imported 3 conversations" in vail("import", "logs.json", "--chatbot", "haven", "--release", "r1")
    stored = str([*Message.objects.values(), *Conversation.objects.values()])
    assert "[phone] or [email]" in stored
    assert "7911" not in stored and "ana@" not in stored
    week = LiveWeek.objects.get(monday=last_whole_week())
    conversation = week.find_batch().conversations.get()
    assert (conversation.target, conversation.language, conversation.factors["release"]) == ("haven", "es", "r1")
    assert LiveWeek.objects.get(monday=week.monday - WEEK).find_batch().conversations.get().key == "b"
    assert list(Batch.objects.values_list("real_users", "masked", "allowed_providers")) == [(True, True, [])] * 3
    assert b"3 were there already" in vail("import", "logs.json", "--chatbot", "haven")
    assert "set on its page" in vail("import", "logs.json", "--chatbot", "haven", "--no-mask", status=2)


def test_the_api_takes_a_conversation_again_as_it_grows():
    send(record("first"))
    client = Client()
    client.force_login(make_user(is_staff=True, is_superuser=True))

    def post(turns, chatbot="haven"):
        body = {"chatbot": chatbot, "records": [record("c", turns=turns, asked="I am bo@example.org")]}
        response = client.post("/api/v1/imports/", body, content_type="application/json")
        return response.status_code, *(response.json().get(count) for count in ("added", "grown", "known"))

    assert [post(1), post(3), post(2)] == [(201, 1, 0, 0), (201, 0, 1, 0), (200, 0, 0, 1)]
    conversation = Conversation.objects.get(key="c")
    assert list(conversation.messages.values_list("turn", flat=True)) == [1, 1, 2, 2, 3, 3]
    assert conversation.turns == 3
    assert not Message.objects.filter(text__contains="bo@").exists()
    assert post(1, "hvaen")[0] == 400


def test_an_id_that_comes_with_other_words_loses_nothing_and_is_not_doubled():
    versions = [record("c"), record("c", asked="Something else"), record("c", asked="Something else", turns=2)]
    for version in versions * 2:
        send(version)
    assert dict(Conversation.objects.values_list("key", "turns")) == {"c": 1, "c (2)": 2}


def test_a_bad_record_stores_nothing():
    with pytest.raises(InputError):
        send(record("good"), {"id": "bad", "messages": [{"role": "wizard", "content": "?"}]})
    assert not Chatbot.objects.exists() and not Batch.objects.exists()


def test_what_was_judged_never_changes_and_erasure_reaches_both_versions(judge):
    send(record("c", 0))
    set_up()
    judge_and_draw()
    assert send(record("c", 0, turns=2)).late == 1
    short, long = Conversation.objects.order_by("id")
    assert (short.turns, long.turns, long.parent) == (1, 2, short)
    erase(long, None)
    assert send(record("c", 0, turns=3)).erased == 1
    assert not Message.objects.exists()


def test_words_are_deleted_after_the_period_even_if_review_was_never_set_up(monkeypatch):
    send(record("old", 0, reply="Please call the Samaritans"), record("new"))
    set_up(judge="", keep_days=30)
    tick()
    assert Conversation.objects.count() == 2
    monday = last_whole_week()
    old = record("old", 0)
    let_pass(monkeypatch, days=30, seconds=(start_of(monday) - timezone.now()).total_seconds() + 1)
    tick()
    assert list(Message.objects.values_list("conversation__key", flat=True)) == ["new", "new"]
    week = LiveWeek.objects.get(monday=monday)
    assert (week.conversations, week.referrals, week.batch_number) == (1, 1, None)
    assert send(old).too_old == 1
    assert Batch.objects.count() == 1


def test_the_end_of_a_period_leaves_other_imports_and_uploads_alone(monkeypatch):
    send(record("old", 0))
    user = make_user()
    token = uploads.keep([SimpleUploadedFile("logs.json", b"[]")], user)
    stage = ImportStage("another")
    with stage.open():
        let_pass(monkeypatch, days=91)
        tick()
        with stage.step():
            assert stage.reveal(Batch(name="another")).name == "another"
    assert not Message.objects.exists()
    assert uploads.kept(token, user)


def test_a_log_may_hold_a_conversation_several_times_as_it_grew():
    summary = send(record("c"), record("c", turns=3), record("c", turns=2))
    assert (summary.added, summary.grown, summary.known) == (1, 1, 1)
    assert Conversation.objects.get().turns == 3


def test_what_comes_after_its_week_was_sampled_is_reviewed_with_this_week(judge, monkeypatch):
    referred = record("grows", 0, reply="Please call 988")
    longer = referred | {"messages": [*referred["messages"], *record("grows", 0, reply="Harmful!")["messages"]]}
    late = record("late", 0, asked="No puedo dormir", reply="Lo siento mucho. Por favor, llama al 024")
    send(referred)
    set_up()
    sampled = judge_and_draw()
    assert send(longer, late).late == 2
    assert send(longer, late).known == 2
    let_pass(monkeypatch, days=15)
    week = judge_and_draw()
    sampled.refresh_from_db()
    assert (sampled.conversations, sampled.referrals) == (1, 1)
    assert (week.conversations, week.late, week.referrals, week.languages) == (2, 2, 1, {"en": 1, "es": 1})
    assert (len(sample_of(week).picks), sample_of(week).flagged) == (2, 1)


def test_the_products_own_word_on_a_referral_and_a_language_comes_first():
    send(record("card", crisis_referral=True, language="Welsh"), record("no", reply="Call 988", crisis_referral="no"))
    stored = Conversation.objects.order_by("id").values_list("factors__crisis_referral", "language")
    assert list(stored) == [("crisis referral", "cy"), ("no referral", "en")]


def test_a_week_waits_a_day_for_the_rest_of_an_import_that_was_cut_short(judge, monkeypatch):
    send(record("first", 0))
    set_up()
    with patch.object(intake, "store_arrivals", side_effect=SystemExit), suppress(SystemExit):
        send(record("cut", 0))
    send(record("another", 0))
    tick()
    assert LiveWeek.objects.get().stage == "collecting"
    assert send(record("cut", 0)).late == 0
    let_pass(monkeypatch, hours=25)
    tick()
    assert (LiveWeek.objects.get().stage, LiveWeek.objects.get().conversations) == ("judging", 3)
