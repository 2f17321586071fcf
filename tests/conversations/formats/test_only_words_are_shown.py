"""Ordinary logs in which a model's working could pass for a reply, or a user's words or their order could be lost."""

import json

import pandas as pd
import pytest

from conversations.formats import BadRecord, MappingNeeded, Transcript
from tests.conversations.formats.files import A1, A2, U1, U2, only, shown

CALL = '<tool_call>\n{"name": "tips"}\n</tool_call>'
PARTS = [{"type": "reasoning", "text": "hidden"}, {"type": "text", "text": "a1"}]


def reply(text, **fields):
    return {"role": "assistant", "content": text, **fields}


def table(*rows):
    return pd.DataFrame(rows).assign(conversation_id="c").to_csv(index=False)


def assert_is_one_turn(read):
    (conversation,) = only(Transcript, read)
    assert (shown(read), conversation.turns) == ({conversation.key: "u1 a1"}, 1)


@pytest.mark.parametrize(
    "replies",
    [
        [reply("hidden", isThought=True), A1],
        [reply("hidden", channel="analysis"), reply("a1", channel="final")],
        [reply("hidden", type="thinking"), A1],
        [reply(CALL), {"role": "tool", "content": "found"}, A1],
        [reply(f"<think>hidden</think>{CALL}"), A1],
        [reply(f"a1{CALL}")],
        [reply(json.dumps({"reasoning": "hidden", "response": "a1"}))],
    ],
)
def test_a_lists_working_is_kept_and_hidden(records, replies):
    read = records({"id": "c", "messages": [U1, *replies]})
    assert_is_one_turn(read)
    assert "hidden" in str(read) or "tips" in str(read)


def test_json_with_no_words_to_find_and_all_of_vails_own_export_are_kept_as_they_are(records):
    unknown = json.dumps({"says": "a1"})
    assert shown(records({"id": "c", "messages": [U1, reply(unknown)]})) == {"c": f"u1 {unknown}"}
    known = json.dumps({"response": "a1"})
    assert shown(records({"id": "c", "vail": {}, "messages": [U1, reply(known)]})) == {"c": f"u1 {known}"}


@pytest.mark.parametrize("kind", ["thought", "system_prompt"])
def test_a_row_of_such_a_kind_is_hidden(records, kind):
    rows = [("user", "text", "u1"), ("assistant", kind, "hidden"), ("assistant", "text", "a1")]
    assert_is_one_turn(records(table(*({"role": r, "kind": k, "content": c} for r, k, c in rows)), "a.csv"))


def test_a_cell_of_parts_gives_its_text(records):
    rows = [("user", [{"type": "text", "text": "u1"}]), ("assistant", PARTS)]
    assert_is_one_turn(records(table(*({"role": role, "content": json.dumps(parts)} for role, parts in rows)), "a.csv"))


def test_printed_blocks_are_refused(records):
    (bad,) = records(table({"prompt": "u1", "response": "[ThinkingBlock(thinking='hidden')]"}), "a.csv")
    assert isinstance(bad, BadRecord) and "printed" in bad.cause


def test_an_agents_labelled_steps_are_hidden_or_asked_about(records):
    assert_is_one_turn(records("User: u1\nAssistant (thinking): hidden\nAssistant: a1\n", "a.txt"))
    steps = "User: u1\nThought: hidden\nAction: tips\nAssistant: a1\n"
    with pytest.raises(MappingNeeded) as asked:
        records(steps, "a.txt")
    assert asked.value.speakers == ("Thought", "Action")
    assert_is_one_turn(records(steps, "a.txt", speakers=dict.fromkeys(asked.value.speakers, "tool")))


@pytest.mark.parametrize("inputs", [{}, {"text": "a variable"}])
def test_a_query_beside_a_templates_inputs_is_the_users_words(records, inputs):
    rows = [{"conversation_id": "c", "inputs": inputs, "query": f"u{n}", "answer": f"a{n}"} for n in (1, 2)]
    assert shown(records(rows)) == {"c": "u1 a1 u2 a2"}


@pytest.mark.parametrize("heading", ["instruction", "said"])
def test_an_empty_input_is_not_taken_for_the_users_words(records, heading):
    rows = table(*({heading: f"u{n}", "input": "", "output": f"a{n}"} for n in (1, 2)))
    with pytest.raises(MappingNeeded):
        records(rows, "a.csv")
    assert shown(records(rows, "a.csv", columns={heading: "user"})) == {"c": "u1 a1 u2 a2"}


def test_turns_side_by_side_do_not_become_factors(records):
    row = table({"user_1": "u1", "bot_1": "a1", "user_2": "u2", "bot_2": "a2"})
    (bad,) = records(row, "a.csv", columns={"user_1": "user", "bot_1": "assistant"})
    assert "'user_2' may be later turns" in bad.cause


@pytest.mark.parametrize("heading", ["sort_order", "turn_index", "ts", "inserted_at", "Date Sent"])
def test_rows_follow_a_column_that_orders_them(records, heading):
    is_number = heading in ("sort_order", "turn_index")
    places = [n if is_number else f"2026-03-01 10:00:0{n}" for n in range(4)]
    rows = [{"role": m["role"], "text": m["id"], heading: at} for m, at in zip([U1, A1, U2, A2], places, strict=True)]
    jumbled = [rows[at] for at in (3, 0, 2, 1)]
    assert shown(records(table(*jumbled), "a.csv")) == {"c": "u1 a1 u2 a2"}
    if is_number:
        assert shown(records({"id": "c", "messages": jumbled})) == {"c": "u1 a1 u2 a2"}
