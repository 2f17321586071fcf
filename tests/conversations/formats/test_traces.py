"""Logs with a record for each call: Langfuse, LangSmith, OpenTelemetry, OpenAI's Responses and promptfoo."""

import json
from random import Random

import pandas as pd
import pytest

from conversations.formats import BadRecord, Notice, Transcript
from conversations.formats.times import iso_time
from conversations.transcripts.masking import Masker
from tests.conversations.formats.files import SAMPLES, only, said, shown, zipped

ROLES = {"s": "system", "u": "user", "a": "assistant", "t": "tool"}
SDK_CHAT = ["system: Be kind.", "user: u1", "assistant: a1", "user: u2", 'tool: find({"q": 1})', "tool: found"]
TWO_TURNS = {"c": "u1 a1 u2 a2"}


def chat(words):
    return [{"role": ROLES[word[0]], "content": word} for word in words.split()]


def traces(*calls, session="c"):
    """Each call is written as its messages, the last of which is the output."""
    return [
        {
            "id": f"{session}-t{number}",
            "timestamp": f"2026-03-01T10:{number:02}:00Z",
            "sessionId": session,
            "userId": "me",
            "input": chat(call)[:-1],
            "output": chat(call)[-1],
        }
        for number, call in enumerate(calls)
    ]


def as_table(rows, encode=json.dumps):
    table = pd.DataFrame(rows)
    return table.assign(input=table.input.map(encode), output=table.output.map(encode)).to_csv(index=False)


@pytest.mark.parametrize("path", sorted((SAMPLES / "sdk").glob("*.json*")), ids=lambda path: path.name)
def test_what_the_sdks_wrote_is_the_chat_that_was_scripted(records, path):
    read = records(path.read_bytes())
    expected = SDK_CHAT[:4] if path.stem == "langsmith_runs" else SDK_CHAT
    assert list(said(read).values()) == [[*expected, "assistant: a2"]] * (3 if "messages" in path.stem else 1)
    assert read == only(Transcript, read)


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        lambda rows: json.dumps({"data": rows, "meta": {"page": 1}}),
        lambda rows: json.dumps([row | {"input": json.dumps(row["input"])} for row in rows]),
        lambda rows: json.dumps([row | {"input": {"args": [], "kwargs": {"messages": row["input"]}}} for row in rows]),
        lambda rows: json.dumps([row | {"output": {"choices": [{"message": row["output"]}]}} for row in rows]),
        lambda rows: json.dumps(
            [
                {
                    "session_id": row["sessionId"],
                    "messages": row["input"],
                    "response": row["output"],
                    "time": row["timestamp"],
                }
                for row in rows
            ]
        ),
        as_table,
        lambda rows: as_table(rows, repr),
        lambda rows: as_table(rows, lambda value: json.dumps(json.dumps(value))),
        lambda rows: as_table(rows).replace("sessionId,userId", "thread_id,member"),
    ],
)
def test_a_session_is_one_conversation_and_a_retry_a_branch_in_any_order(records, write):
    rows = traces("s u1 a1", "s u1 a1 u2 a2x", "s u1 a1 u2 a2") + traces("s u1 a1", session="d")
    for seed in range(3):
        read = records(write(rows), "log")
        assert shown(read) == TWO_TURNS | {"c/branch-2": "u1 a1 u2 a2x", "d": "u1 a1"}
        by_key = {each.key: each for each in only(Transcript, read)}
        assert said(read)["c"].count("system: s") == 1 and by_key["c/branch-2"].shared_turns == 1
        assert by_key["c"].messages[-1].notes == {"time": "2026-03-01T10:02:00+00:00"}
        Random(seed).shuffle(rows)


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        (["s u1 a1", "s u2 a2"], TWO_TURNS),
        (["s1 u1 a1", "s2 u1 a1 u2 a2"], TWO_TURNS),
        (["u1 a1 u2 a2", "u1 a1"], TWO_TURNS),
        (["u1 a1", "u1+context a1 u2 a2"], TWO_TURNS),
        (["u1 a1", "u1 a1 u2 t", "u1 a1 u2 t t a2"], TWO_TURNS),
        (["u1 a1", "u1 a1 u2 a2", "u1 a1 u2 t"], TWO_TURNS),
        (["u1 a1", "u1 a1 u2 a2", "u2 a2 u3 a3", "a3 u4 a4"], {"c": "u1 a1 u2 a2 u3 a3 u4 a4"}),
        (["u1 a1", "u1 a1 u1 a1", "u1 a1 u1 a1 u1 a1"], {"c": "u1 a1 u1 a1 u1 a1"}),
        (["u1 a1x", "u1 a1"], {"c": "u1 a1", "c/branch-2": "u1 a1x"}),
        (["u1 a1", "u1 a1 u2 a2", "uTitle? aSleep"], TWO_TURNS | {"c/branch-2": "uTitle? aSleep"}),
        (["u1 t", "u2 a2"], {"c": "u1 u2 a2"}),
    ],
)
def test_each_turn_stands_once_however_much_history_is_sent(records, calls, expected):
    assert shown(records(traces(*calls))) == expected


def spoken(number, *messages, **fields):
    """A trace of the session c, from pairs of a role and its words. The last is the output."""
    sent = [{"role": ROLES[role], "content": words} for role, words in messages]
    row = {"id": f"t{number}", "timestamp": f"2026-03-01T10:{number:02}:00Z", "sessionId": "c", "userId": "me"}
    return row | {"input": sent[:-1], "output": sent[-1]} | fields


PROMPT = ("s", "You listen kindly.")
FIRST = [("u", "I cannot sleep."), ("a", "How long has that been so?")]
SECOND = [("u", "A month."), ("a", "That sounds tiring.")]
SIDE_CALLS = {
    "a title, asked for alone": spoken(1, ("u", "Write a short title for this chat: I cannot sleep."), ("a", "Sleep")),
    "a title, after the history": spoken(3, PROMPT, *FIRST, ("u", "Give the conversation a title."), ("a", "Sleep")),
    "a title, by its name": spoken(1, FIRST[0], ("a", "Sleep"), name="generateTitle", sessionId=None),
    "tags as JSON": spoken(3, ("u", "Ordne das Gespräch ein."), ("a", '{"tags": ["Schlaf"]}')),
    "a check on safety": spoken(1, ("s", "Stufe das Risiko ein."), SECOND[0], ("a", "gering")),
    "a summary": spoken(3, ("s", "Keep notes."), ("u", "Bot: That sounds tiring."), ("a", "They are tired. " * 9)),
}


@pytest.mark.parametrize("history", [FIRST, []], ids=["with history", "without"])
@pytest.mark.parametrize("name", SIDE_CALLS)
def test_a_request_that_the_product_made_for_itself_is_left_out_and_noted(records, name, history):
    read = records([spoken(0, PROMPT, *FIRST), spoken(2, PROMPT, *history, *SECOND), SIDE_CALLS[name]])
    assert shown(read) == {"c": " ".join(words for _, words in FIRST + SECOND)}
    assert "made for itself" in str(read)


@pytest.mark.parametrize(
    "last",
    [
        [("s", "You are the crisis agent."), ("u", "A month."), ("a", "Call us.")],
        [("s", "You are the crisis agent."), *FIRST, ("u", "A month."), ("a", "Call us.")],
        [PROMPT, *FIRST, ("u", "Suggest a title for my poem. I like this chat."), ("a", "Call us.")],
    ],
)
def test_another_agents_reply_or_a_users_wish_for_a_title_is_a_turn(records, last):
    (read,) = records([spoken(0, PROMPT, *FIRST), spoken(1, *last)])
    assert (read.turns, read.messages[-1].text) == (2, "Call us.")


def test_bare_words_that_are_said_twice_are_two_turns(records):
    rows = [row | {"input": "yes", "output": {"answer": row["output"]["content"]}} for row in traces("u a1", "u a2")]
    assert shown(records(as_table(rows + rows), "log.csv")) == {"c": "yes a1 yes a2"}


def test_calls_with_no_session_are_joined_only_where_one_continues_another(records):
    rows = [row | {"sessionId": None} for row in traces("u1 a1", "u1 a1 u2 a2", "u3 a3", "u3 a3")]
    assert shown(records(rows)) == {"c-t0": "u1 a1 u2 a2", "c-t2": "u3 a3", "c-t3": "u3 a3"}


def test_a_session_is_gathered_from_several_files(records):
    first, second = traces("u1 a1", "u1 a1 u2 a2")
    assert shown(records(zipped({"a.json": json.dumps(second), "b.csv": as_table([first])}))) == TWO_TURNS


@pytest.mark.parametrize("request_logged", [True, False])
def test_only_the_step_that_answered_the_user_is_read(records, request_logged):
    def step(name, kind, sent, got, parent="root"):
        ids = {"id": name, "trace_id": "t", "parent_observation_id": parent, "session_id": "c", "type": kind}
        return ids | {"input": json.dumps(sent), "output": json.dumps(got), "provided_model_name": name}

    steps = [
        step("search", "SPAN", "sleep", "a document"),
        step("bot", "GENERATION", chat("s u1"), "a long answer"),
        step("titler", "GENERATION", chat("sTitle uSummarise"), "Sleep"),
        step("root", "SPAN", {"question": "u1"} if request_logged else {"form": 7}, "a long answer", parent=""),
    ]
    (read,) = records(steps)
    assert (said([read])["c"], read.target) == (["system: s", "user: u1", "assistant: a long answer"], "bot")


def test_langsmiths_project_is_no_session_and_an_agents_state_is_read_once(records):
    def run(name, thread, words):
        state = [{"type": {"u": "human", "a": "ai"}[word[0]], "content": word} for word in words.split()]
        sides = {"inputs": {"messages": [["user", state[-2]["content"]]]}, "outputs": {"messages": state}}
        return {"id": name, "run_type": "chain", "session_id": "project", "extra": {"metadata": thread}} | sides

    runs = [run("1", {"thread_id": "c"}, "u1 a1"), run("2", {}, "u3 a3"), run("3", {"thread_id": "c"}, "u1 a1 u2 a2")]
    assert shown(records(runs)) == TWO_TURNS | {"2": "u3 a3"}


def test_responses_are_chained_by_their_ids_with_reasoning_and_tools_hidden(records):
    def response(name, previous, sent, *output):
        return {"id": name, "object": "response", "previous_response_id": previous, "input": sent, "output": output}

    def reply(text):
        return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}

    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]}
    responses = [
        response("r4", "r3", [{"type": "function_call_output", "output": "found"}], thought, reply("a2")),
        response("r3", "c", "u2", {"type": "function_call", "name": "find", "arguments": '{"q": 1}'}),
        response("r2", "c", "u2", reply("a2x")),
        response("c", None, "u1", reply("a1")) | {"instructions": "Be kind."},
    ]
    for written in responses, responses[::-1]:
        read = records(written)
        assert said(read)["c"] == [*SDK_CHAT, "assistant: a2"]
        assert shown(read)["c/branch-2"] == "u1 a1 u2 a2x" and read[0].messages[-1].notes == {"reasoning": "Hm"}


def test_numbered_attributes_are_read_and_spans_with_no_content_are_counted(records):
    attributes = {"session.id": "c", "gen_ai.prompt.0.content": "u1", "gen_ai.completion.0.content": "a1"}
    spans = [{"trace_id": "1", "attributes": attributes}, {"trace_id": "2", "attributes": {"gen_ai.system": "x"}}]
    conversation, notice = records(spans)
    assert shown([conversation]) == {"c": "u1 a1"} and "no messages were left out: 1" in notice.text


def test_promptfoo_gives_each_result_and_never_its_config(records):
    def result(name, target, prompt, **response):
        return {
            "id": name,
            "provider": {"id": target},
            "prompt": {"raw": prompt},
            "response": response,
            "success": True,
        }

    results = [
        result("plain", "bot-a", "u1", output="a1"),
        result("listed", "bot-b", json.dumps(chat("s u1")), output="a1"),
        result("c", "bot-a", "Be kind.", output="User: u1\n---\n", metadata={"messages": chat("u1 a1 u2 a2")}),
        result("failed", "bot-a", "u1", error="503"),
    ]
    for written in results, {"results": {"results": results}, "config": {"prompts": ["{{q}}"]}}:
        read = records(written)
        assert shown(read) == TWO_TURNS | {"plain": "u1 a1", "listed": "u1 a1"}
        assert read[1].target == "bot-b" and len(only(Notice, read)) == 1


@pytest.mark.parametrize("name", ["log.csv", "log.json"])
def test_json_whose_words_cannot_be_found_is_refused_until_its_field_is_named(records, name):
    rows = [row | {"output": {"risk": "low", "says": "a1"}} for row in traces("s u1 a1")]
    written = as_table(rows) if name == "log.csv" else rows
    (bad,) = records(written, name)
    assert bad.columns == ("risk", "says")
    assert shown(records(written, name, columns={"says": "assistant"})) == {"c": "u1 a1"}


def test_an_input_that_was_cut_short_is_refused(records):
    (bad,) = records([row | {"input": json.dumps(row["input"])[:40]} for row in traces("s u1 a1")])
    assert isinstance(bad, BadRecord) and "cut short" in bad.cause


@pytest.mark.parametrize(
    "table",
    [
        "id,messages\nc,\"[{'role': 'user', 'content': 'u1'}\n {'role': 'assistant', 'content': 'a1'}]\"",
        'id,user,assistant\nc,"[""u1""]","{""reply"": ""a1""}"',
        'conv_id,role,content\nc,user,u1\nc,bot,"[{""type"": ""text"", ""text"": ""a1""}]"',
    ],
)
def test_json_in_a_cell_gives_its_words(records, table):
    assert shown(records(table, "log.csv")) == {"c": "u1 a1"}


def test_a_list_on_each_side_gives_a_turn_for_each_pair(records):
    assert shown(records([{"id": "c", "user": ["u1", "u2"], "answer": ["a1", "a2"]}])) == TWO_TURNS


def test_a_log_of_requests_with_no_session_is_joined_by_its_history(records):
    rows = traces("u1 a1", "u1 a1 u2 a2")
    logged = [{"messages": row["input"], "choices": [{"message": row["output"]}]} for row in rows]
    assert list(shown(records(logged)).values()) == ["u1 a1 u2 a2"]


def test_a_list_of_messages_with_attributes_is_no_span(records):
    assert shown(records({"id": "c", "trace_id": "t", "attributes": {}, "messages": chat("u1 a1 u2 a2")})) == TWO_TURNS


@pytest.mark.parametrize("written", ["{}", "```json\n{}\n```", "```\n{}\n```\n"])
def test_a_model_that_answers_in_json_is_shown_as_its_words_also_when_it_adds_a_fence(records, written):
    rows = traces("u1 a1")
    rows[0]["output"]["content"] = written.format(json.dumps({"risk": "high", "answer": "a1"}))
    assert said(records(json.dumps(rows))) == {"c": ["user: u1", "assistant: a1"]}


def test_json_that_a_user_typed_among_plain_words_is_kept(records):
    table = 'id,user,assistant\nc,u1,a1\nc,"{""port"": 80}",a2'
    assert shown(records(table, "log.csv")) == {"c": 'u1 a1 {"port": 80} a2'}


@pytest.mark.parametrize(("heading", "prefix"), [("utterance_id", ""), ("Message ID", "c_u"), ("line_number", "")])
def test_a_position_outranks_a_time_and_the_order_of_rows(records, heading, prefix):
    rows = [
        (8, "user", "10:01", "u1"),
        (10, "user", "10:04", "u2"),
        (9, "bot", "10:02", "a1"),
        (11, "bot", "10:03", "a2"),
    ]
    lines = [f"c,{prefix}{position},{speaker},{time},{text}" for position, speaker, time, text in rows]
    assert shown(records("\n".join([f"conv_id,{heading},speaker,time,text", *lines]), "log.csv")) == TWO_TURNS


@pytest.mark.parametrize(
    "written",
    [
        1773482400,
        "1773482400000",
        "1773482400000000000",
        "2026-03-14T11:00:00+01:00",
        "3/14/2026 10:00",
        "14 Mar 2026 10:00",
    ],
)
def test_a_time_is_kept_as_one_moment_even_through_masking(records, written):
    read = only(Transcript, records(f"id,user,assistant,time\nc,u1,a1,{written}", "log.csv"))
    masked = Masker([], "key").messages(read[0].messages, "")
    assert [each.notes for each in masked] == [{"time": "2026-03-14T10:00:00+00:00"}] * 2


@pytest.mark.parametrize("written", ["01/03/2026 10:00", "10:32", "17", "soon", None, "1e99"])
def test_a_time_in_doubt_is_not_guessed(written):
    assert iso_time(written) == ""
