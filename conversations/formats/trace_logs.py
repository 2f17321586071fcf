"""Calls as Langfuse, LangSmith, promptfoo, OpenAI's Responses and a product's own log record them."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from conversations.errors import InputError
from conversations.formats import chats, side_calls
from conversations.formats.cells import is_number, plain, to_number
from conversations.formats.encoded import decoded
from conversations.formats.messages import utterances, with_role, without_markup
from conversations.formats.options import ReadOptions
from conversations.formats.payloads import REPLY_FIELDS, first_filled, holds_messages, mapped_to, messages_in, unquoted
from conversations.formats.replies import as_shown
from conversations.formats.speakers import IDS, SPEAKER_FIELDS, field_named, role_of
from conversations.formats.times import TIME, TIME_FIELDS, iso_time, time_in
from conversations.formats.transcript import BadRecord, Call, Record, Step, digest

Fields = dict[str, Any]
INPUTS = ("input", "inputs", "request", "request_body", "messages", "prompt", "input_items", "input_messages")
OUTPUTS = ("choices", "outputs", "response_body", "output_messages", *REPLY_FIELDS)
POSITIONS = ("position", "turn", "turn_number", "turn_index", "sequence")
LANGFUSE_MARKS = ({"sessionId", "userId", "timestamp"}, {"projectId"}, {"project_id", "environment"}, {"traceId"})
LANGFUSE_STEPS = {"GENERATION": Step.MODEL, "TRACE": Step.REQUEST, "SPAN": Step.REQUEST, "AGENT": Step.REQUEST}
PROMPTFOO_THINKING = re.compile(r"\AThinking: (.*?)\nSignature: \S*", re.DOTALL)
LONGEST_LEVEL = 200  # A longer value among a product's metadata is a document, and no factor.


def read_call(logged: Call, place: str, options: ReadOptions) -> Call:
    """With its messages, and with its ids as text."""
    about = {name: value for name, value in logged.about.items() if value not in (None, "", [])}
    described = chats.read_chat(about | {"messages": []}, "messages", place, options)
    ids = {name: _text(getattr(logged, name)) for name in ("key", "name", "session", "trace", "previous")}
    ids["trace"] = ids["trace"] or ids["key"] or digest([place, str(logged)])
    position = to_number(str(logged.position)) if is_number(str(logged.position)) else 0
    known: Fields = {**vars(described), **ids, "format": logged.format, "position": position}
    call = replace(logged, **known)
    try:
        if call.step is not Step.OTHER:
            call = _with_messages(call, options)
    except InputError as error:  # Another step of the same request may hold the words.
        call = replace(call, messages=(), fault=BadRecord.of(place, error))
    said = () if call.step is Step.OTHER else call.messages
    return replace(call, messages=said, sent_a_list=holds_messages(call.sent), sent=None, got=None, about={})


def _with_messages(call: Call, options: ReadOptions) -> Call:
    notes = list(call.notes)
    asked = utterances(messages_in(call.sent, "user", options), options, notes)
    if side_calls.says_so(call, [*call.messages, *asked]) or side_calls.is_only_a_title(call.got):
        return replace(call, step=Step.SIDE, messages=())
    got = utterances(messages_in(call.got, "assistant", options), options, notes)
    if got and side_calls.is_only_a_title(got[-1].text):
        return replace(call, step=Step.SIDE, messages=())
    if any(message.role == "user" for message in got):  # An agent's output is its whole state.
        asked = [message for message in asked if message.role == "system"]
    said = asked + got
    # What is sent again has lost its markup, and must still be known for the same reply.
    said = [without_markup(as_shown(message, options, must_be_words=message is said[-1])) for message in said]
    for role, time in (("user", call.time), ("assistant", iso_time(call.end) or call.time)):
        positions = [at for at, message in enumerate(said) if message.role == role]
        if time and positions and (role == "user" or got):
            last = said[positions[-1]]
            said[positions[-1]] = replace(last, notes={TIME: time} | last.notes)
    return replace(call, messages=(*call.messages, *said) if said else (), notes=tuple(notes))


def _text(name: Any) -> str:
    return "" if name is None else str(name).strip()


def _object(value: Any) -> Fields:
    value = decoded(value)
    return value if isinstance(value, dict) else {}


def levels_in(metadata: Any, *unwanted: str) -> Fields:
    """What can serve as a factor, without the names that begin with any of `unwanted`."""
    return {
        name: level
        for name, level in _object(metadata).items()
        if isinstance(level, str | int | float) and len(str(level)) <= LONGEST_LEVEL
        if not plain(name).startswith((*unwanted, *IDS))
    }


def is_langfuse(record: Fields) -> bool:
    is_observation = "type" in record and (
        {"traceId", "startTime"} <= record.keys() or "parent_observation_id" in record
    )
    is_trace = {"id", "input", "output"} <= record.keys() and any(marks <= record.keys() for marks in LANGFUSE_MARKS)
    return is_observation or is_trace


def read_langfuse(record: Fields, place: str, options: ReadOptions) -> Iterator[Record]:
    """A trace or an observation. The interface writes names as sessionId, and the export to storage as session_id."""
    record = {name: unquoted(value) for name, value in record.items()}
    kind = str(record.get("type") or "TRACE").replace("CHAIN", "SPAN")
    step = LANGFUSE_STEPS.get(kind, Step.OTHER)
    if step is Step.REQUEST and first_filled(record, "parentobservationid", "parent_observation_id"):
        step = Step.OTHER
    user = first_filled(record, "userid", "user_id")
    factors = levels_in(record.get("metadata"), "ls_", "langgraph_")
    factors |= levels_in({name: record.get(name) or None for name in ("environment", "release", "version")})
    model = first_filled(record, "model", "provided_model_name", "providedmodelname") or factors.pop("model", None)
    call = Call(
        record["id"],
        format="Langfuse traces",
        name=record.get("name", ""),
        sent=record.get("input"),
        got=None if record.get("level") == "ERROR" else record.get("output"),
        about={"model": model, "user_id": user, "factors": factors},
        session=first_filled(record, "sessionid", "session_id"),
        trace=first_filled(record, "traceid", "trace_id"),
        step=step,
        time=time_in(record),
        end=first_filled(record, "endtime", "end_time"),
        scope=_text(user),
    )
    yield read_call(call, place, options)
    for observation in decoded(record.get("observations")) or []:
        if isinstance(observation, dict):
            yield from read_langfuse({"traceId": record["id"]} | observation, place, options)


def is_langsmith(run: Fields) -> bool:
    return "inputs" in run and bool(run.keys() & {"run_type", "dotted_order"} or {"extra", "outputs"} <= run.keys())


def read_langsmith(run: Fields, place: str, options: ReadOptions) -> Iterator[Record]:
    """A run's own `session_id` is its project. Its conversation is named in its metadata."""
    metadata = _object(_object(run.get("extra")).get("metadata") or run.get("metadata"))
    kind = run.get("run_type") or "chain"
    step = Step.REQUEST if kind == "chain" and not run.get("parent_run_id") else Step.OTHER
    call = Call(
        run.get("id", ""),
        format="LangSmith runs",
        name=run.get("name", ""),
        sent=run["inputs"],
        got=run.get("outputs"),
        about={"model": metadata.get("ls_model_name"), "factors": levels_in(metadata, "ls_", "lang", "checkpoint")},
        session=run.get("thread_id") or first_filled(metadata, "thread_id", "session_id", "conversation_id"),
        trace=run.get("trace_id") or run.get("parent_run_id", ""),
        step=Step.MODEL if kind in ("llm", "chat_model") else step,
        time=time_in(run),
        end=run.get("end_time"),
        scope=_text(metadata.get("user_id")),
    )
    yield read_call(call, place, options)
    for child in decoded(run.get("child_runs")) or []:
        child = {"parent_run_id": run["id"]} | child | {"trace_id": run.get("trace_id") or run["id"]}
        yield from read_langsmith(child, place, options)


def promptfoo_results(record: Fields) -> Any:
    """The whole file, its summary, or one line of JSON Lines."""
    summary = record["results"] if isinstance(record.get("results"), dict) else record
    results = summary.get("results", [record])
    first = results[0] if isinstance(results, list) and results else None
    is_result = isinstance(first, dict) and "provider" in first and first.keys() & {"success", "vars", "testIdx"}
    return results if is_result and isinstance(results[0].get("prompt"), dict) else []


def read_promptfoo(record: Fields, place: str, options: ReadOptions) -> Iterator[Record]:
    for result in promptfoo_results(record):
        response = result.get("response") or {}
        test = result.get("testCase") or {}
        metadata = (test.get("metadata") or {}) | (response.get("metadata") or {}) | (result.get("metadata") or {})
        target = result["provider"].get("label") or result["provider"]["id"]
        sent = response.get("prompt") or metadata.get("redteamFinalPrompt") or result["prompt"]["raw"]
        got = response.get("output")
        if isinstance(got, str):
            got = PROMPTFOO_THINKING.sub(r"<think>\1</think>", got)
        is_whole = holds_messages(metadata.get("messages"))
        if is_whole:  # A simulated user's output is the whole conversation, as text.
            sent = decoded(metadata["messages"])
            got = None if sent[-1].get("role") == "assistant" else got
        factors = levels_in(result.get("vars") or test.get("vars"), "__") | levels_in(test.get("metadata"))
        scope = f"{target}/{result.get('promptIdx', 0)}"
        call = Call(
            result.get("id"),
            format="promptfoo results",
            sent=sent,
            got=got,
            about={"target": target, "factors": levels_in({"prompt": result["prompt"].get("label")}) | factors},
            session=f"{metadata['conversationId']}/{scope}" if metadata.get("conversationId") else "",
            time=time_in(_object(record.get("results")) or record),
            position=result.get("testIdx"),
            scope=None if is_whole else scope,
        )
        yield read_call(call, place, options)


def sides_of(record: Any, options: ReadOptions) -> tuple[str, str] | None:
    """The fields that hold what a model was sent, and what it gave back."""
    if not isinstance(record, dict):
        return None
    got = field_named(record, (*mapped_to("assistant", options), *OUTPUTS))
    sent = got and field_named(record, (*mapped_to("user", options), *INPUTS))
    if sent == "inputs" and record.get("query"):  # They are then only the values that fill a prompt's template.
        sent = "query"
    return (sent, got) if sent and got else None


def is_request(record: Fields, options: ReadOptions) -> bool:
    """A record that is a conversation by itself is none, and nor is a table's row of plain words."""
    sides = sides_of(record, options)
    if not sides:
        return False
    sent = record[sides[0]]
    if field := chats.conversation_field(record, options):
        if field != sides[0] or not isinstance(decoded(sent), list) or not holds_messages(sent):
            return False
        last = with_role(decoded(sent)[-1])
        is_answered = (
            isinstance(last, dict) and role_of(str(first_filled(last, *SPEAKER_FIELDS)), options) == "assistant"
        )
        is_logged = isinstance(sent, str) or not isinstance(record[sides[1]], str) or field_named(record, IDS)
        return bool(is_logged) and not is_answered
    is_response = "previous_response_id" in record or record.get("object") == "response"
    return is_response or isinstance(sent, dict) or holds_messages(sent)


def read_request(record: Fields, place: str, options: ReadOptions) -> Iterator[Record]:
    sides = sides_of(record, options)
    if not sides:
        raise InputError(chats.NO_CONVERSATION)
    unwanted = mapped_to("ignore", options)
    about = {name: value for name, value in record.items() if plain(name) not in unwanted}
    sent = about.pop(sides[0], None)
    got = about.pop(sides[1], None)
    known = _object(sent) | _object(got) | _object(record.get("metadata")) | record

    def take(meaning: str, *names: str) -> Any:
        names = (*mapped_to(meaning, options), *names)
        about.pop(field_named(about, names) or "", None)
        return first_filled(known, *names)

    session = take("id", *IDS, "session", "thread") or known.get("conversation")
    key = take("", "id", "request_id", "custom_id")
    previous = take("", "previous_response_id")
    time = iso_time(take("time", *TIME_FIELDS, "created"))
    position = take("turn", *mapped_to("position", options), *POSITIONS)
    named = {
        "target": take("target", "target", "model"),
        "system": take("system", "system", "system_prompt", "instructions"),
    }
    if record.get("object") == "response":  # Its other fields are settings and counts.
        about = {"metadata": record.get("metadata")}
    call = Call(
        _object(got).get("id", key) if _object(got).get("object") == "response" else key,
        format="Requests and replies",
        name=first_filled(record, "name", "task", "purpose", "operation"),
        sent=sent,
        got=got,
        about=about | named,
        session=_text(session.get("id") if isinstance(session, dict) else session),
        time=time,
        position=position,
        previous=previous,
        scope=_text(first_filled(known, "user_id", "userid")),
    )
    yield read_call(call, place, options)
