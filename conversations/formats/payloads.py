"""The messages in whatever a program logged as the input or the output of a call."""

import json
from contextlib import suppress
from typing import Any, Literal

from conversations.errors import InputError
from conversations.formats import plain_text
from conversations.formats.cells import listed, plain
from conversations.formats.encoded import OPENS_AS_OBJECT, UNSAVED, decoded
from conversations.formats.messages import are_parts, has_speaker, is_message, with_role
from conversations.formats.options import MappingNeeded, ReadOptions
from conversations.formats.prompts import messages_in_prompt
from conversations.formats.speakers import ASSISTANT_FIELDS, ASSISTANTS, USER_FIELDS, USERS, field_named

Side = Literal["user", "assistant"]
# A field such as `user` or `bot` may hold a name, and not words.
REPLY_FIELDS = [name for name in ASSISTANT_FIELDS if name not in ASSISTANTS[1:]]
QUESTION_FIELDS = [name for name in USER_FIELDS if name not in USERS]
WORDS_UNDER = {
    "user": (*QUESTION_FIELDS, "user_query", "message", "text", "content", "inputs", "kwargs", "args", "body"),
    "assistant": (
        *("choices", "generations", *REPLY_FIELDS, "final_output", "output_text", "result", "message", "messages"),
        *("content", "text", "outputs", "body"),
    ),
}
HISTORY_UNDER = ("messages", "chat_history", "history", "conversation_history", "conversation", "contents")
SYSTEM_UNDER = ("system", "system_prompt", "instructions")


def mapped_to(meaning: str, options: ReadOptions) -> list[str]:
    return [plain(heading) for heading, given in options.columns.items() if given == meaning]


def first_filled(record: dict[str, Any], *names: str) -> Any:
    """The value of the first of these fields that holds anything, however the record spells it."""
    field = field_named({name: value for name, value in record.items() if value not in (None, "", [], {})}, names)
    return record[field] if field else None


def messages_in(payload: Any, side: Side, options: ReadOptions) -> list[Any]:
    """Bare words are taken for `side`'s. Raises rather than let JSON pass for words."""
    payload = decoded(payload)
    if payload in (None, "", [], {}):
        return []
    if isinstance(payload, dict):
        return [with_role(payload)] if _is_one_message(payload) else _in_object(payload, side, options)
    if isinstance(payload, list) and not all(isinstance(each, str) for each in payload):
        if are_parts(payload) and any(part["type"] == "text" for part in payload):
            return [{"role": side, "content": payload}]
        if any(map(_is_one_message, payload)) or (side == "user" and all(map(is_message, payload))):
            return list(map(with_role, payload))
        if not are_parts(payload) or payload[0].keys() & {"message", "generation_info"}:
            return messages_in(payload[0], side, options)  # the first choice, or the first of a batch
    if isinstance(payload, str) and OPENS_AS_OBJECT.match(payload):
        raise InputError("its messages are JSON that is broken or cut short; export them whole.")
    if isinstance(payload, str) and UNSAVED.match(payload):
        raise InputError("its messages are a program's objects as it printed them; log them as JSON or as plain words.")
    if isinstance(payload, str) and side == "user" and (said := messages_in_prompt(payload, options)):
        return said
    return [{"role": side, "content": payload}]


def holds_messages(payload: Any) -> bool:
    """Whether an input is the list that a model was sent, and not only the user's latest words."""
    payload = decoded(payload)
    if isinstance(payload, dict):
        payload = first_filled(payload, *HISTORY_UNDER, "input", "prompt", "kwargs", "args", "body")
        return holds_messages(payload)
    return isinstance(payload, list) and any(has_speaker(each) or holds_messages(each) for each in payload[:3])


def unquoted(cell: Any) -> Any:
    """A table whose cells are JSON puts quotes around plain words too."""
    with suppress(ValueError):
        if isinstance(cell, str) and (cell.startswith('"') or cell == "null"):
            return json.loads(cell)
    return cell


def _is_one_message(value: Any) -> bool:
    """An object with an `author` or a `sender` may be a document, or a request that wraps the messages."""
    message = with_role(value)
    return isinstance(message, dict) and "role" in message and not field_named(message, HISTORY_UNDER)


def _in_object(payload: dict[str, Any], side: Side, options: ReadOptions) -> list[Any]:
    words = first_filled(payload, *mapped_to(side, options), *WORDS_UNDER[side])
    if words is payload.get("args") and isinstance(words, list) and sum(isinstance(arg, str) for arg in words) > 1:
        raise InputError("any of its arguments could be the user's words; log the message as the input, or by name.")
    said = messages_in(words, side, options)
    if side == "assistant" and said and "finish_reason" in payload:
        said[-1] = said[-1] | {"finish_reason": payload["finish_reason"]}
    if side == "user":
        history = _history(payload, options)
        is_asked = history and isinstance(history[-1], dict) and history[-1].get("role") in USERS
        said = history if is_asked else history + said
        system = first_filled(payload, *SYSTEM_UNDER)
        said = [{"role": "system", "content": system}, *said] if said and system else said
    is_blank = field_named(payload, WORDS_UNDER[side]) or payload.get("error") or not any(payload.values())
    if not said and not is_blank:
        raise MappingNeeded(
            f"the {side}'s side is JSON with the fields {listed(payload)}; say which of them is the {side}.",
            columns=payload,
        )
    return said


def _history(payload: dict[str, Any], options: ReadOptions) -> list[Any]:
    """LangChain may log a chat model's messages as one text, with a label before each."""
    history = first_filled(payload, *HISTORY_UNDER, "prompts")
    text = history[0] if isinstance(history, list) else history
    if isinstance(text, str) and plain_text.opens_with_a_speaker(text, options):
        return [{"role": said.role, "content": said.text} for said in plain_text.utterances(text, options, [])]
    return messages_in(history, "user", options) if holds_messages(history) or "prompts" in payload else []
