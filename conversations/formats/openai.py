"""OpenAI-style records: {"messages": [{"role": ..., "content": ...}, ...]}."""

import json
from typing import Any

from conversations.errors import InputError
from conversations.formats.storable import storable
from conversations.formats.transcript import Role, Transcript, Utterance

ROLES: dict[str, Role] = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}
TEXT_PARTS = {"text": "text", "input_text": "text", "output_text": "text", "refusal": "refusal"}
UNKEPT_FIELDS = ("reasoning", "reasoning_content", "audio")


def read_record(record: dict[str, Any], place: str) -> Transcript:
    """The record as a transcript, whose key is empty when it has no id."""
    fields, notes = dict(record), list[str]()
    messages = fields.pop("messages", None)
    if not isinstance(messages, list):
        raise InputError(f'{place}: the record has no "messages" list; give it one, each with a role and content.')
    utterances = [
        Utterance(role, storable(text, f"message {number}", notes))
        for number, message in enumerate(messages, 1)
        for role, text in _said(message, f"{place}, message {number}", f"Message {number}", notes)
    ]
    fields = storable(fields, "the record's fields", notes)
    key, family = _take_name(fields, "id", place), _take_name(fields, "family", place)
    target = _take_name(fields, "target", place) or _take_name(fields, "model", place) or "unknown"
    factors = fields.pop("factors", None) or {}
    if not isinstance(factors, dict):
        raise InputError(f'{place}: "factors" is not an object; write it as {{"name": "level"}}.')
    for clash in (name for name in fields if name in factors and fields[name] != factors[name]):
        notes.append(f"The field {clash[:40]!r} was left out, because a factor has the same name.")
    if "system" in fields:
        notes.append('The field "system" was kept as a factor, not as a message.')
    return Transcript(key, target, fields | factors, tuple(utterances), family, place, tuple(dict.fromkeys(notes)))


def _take_name(fields: dict[str, Any], field: str, place: str) -> str:
    value = fields.pop(field, None)
    if isinstance(value, bool | list | dict):
        raise InputError(f'{place}: "{field}" is neither text nor a number; write it as text.')
    return "" if value is None else str(value).strip()


def _said(message: Any, place: str, label: str, notes: list[str]) -> list[tuple[Role, str]]:
    """What one message comes to: its words, then each tool call."""
    if not isinstance(message, dict) or "role" not in message:
        raise InputError(f'{place}: there is no role; write each message as {{"role": ..., "content": ...}}.')
    role = ROLES.get(str(message["role"]).strip().lower())
    if role is None:
        raise InputError(f"{place}: the role {str(message['role'])[:40]!r} is unknown; use one of {', '.join(ROLES)}.")
    calls = message.get("tool_calls") or message.get("function_call") or []
    if not calls and not message.keys() & {"content", "refusal", *UNKEPT_FIELDS}:
        raise InputError(f'{place}: there is no "content"; put the words of the message under that key.')
    notes.extend(f"{label}: its {field} was left out." for field in UNKEPT_FIELDS if message.get(field))
    content = message.get("content")
    if role == "tool" and not isinstance(content, str | None) and not _are_parts(content):
        content = json.dumps(content, ensure_ascii=False)
    texts = _texts(content, place, label, notes) + _texts(message.get("refusal"), place, label, notes)
    text = "\n".join(filter(None, texts))
    called: list[tuple[Role, str]] = [("tool", _call(call)) for call in (calls if isinstance(calls, list) else [calls])]
    if role != "assistant" or text.strip():
        return [(role, text), *called]
    if not called:
        notes.append(f"{label} is a reply with no words, and was left out.")
    return called


def _are_parts(content: Any) -> bool:
    return isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content)


def _texts(content: Any, place: str, label: str, notes: list[str]) -> list[str]:
    texts = []
    for part in content if isinstance(content, list) else [content]:
        if isinstance(part, dict):
            kind = str(part.get("type", "text"))
            if kind in ("tool_use", "tool_result"):
                raise InputError(f"{place}: Anthropic tool blocks cannot be read; convert them to OpenAI tool calls.")
            if kind not in TEXT_PARTS:
                notes.append(f"{label}: a part of type {kind[:40]!r} was left out.")
                continue
            part = part.get(TEXT_PARTS[kind], part)
        if isinstance(part, str):
            texts.append(part)
        elif type(part) is int:  # a bare answer such as 7, which data frames export without quotes
            texts.append(str(part))
        elif part is not None:
            raise InputError(f"{place}: the content is not text; write it as a string or a list of typed parts.")
    return texts


def _call(call: Any) -> str:
    function = call.get("function", call) if isinstance(call, dict) else call
    if not isinstance(function, dict) or "name" not in function:
        return json.dumps(call, ensure_ascii=False)
    arguments = function.get("arguments", "")
    return (
        f"{function['name']}({arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)})"
    )
