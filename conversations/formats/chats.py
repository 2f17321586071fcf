"""A JSON record that holds one conversation: OpenAI's, Anthropic's, ShareGPT's, Vail's own, or a user's script."""

from collections.abc import Iterable
from dataclasses import replace
from operator import itemgetter
from typing import Any

from conversations.errors import InputError
from conversations.formats import plain_text, trees
from conversations.formats.encoded import decoded
from conversations.formats.messages import is_message, utterances
from conversations.formats.options import ReadOptions
from conversations.formats.payloads import REPLY_FIELDS, messages_in
from conversations.formats.replies import as_shown
from conversations.formats.speakers import IDS, field_named
from conversations.formats.times import time_in
from conversations.formats.transcript import OWN_FORMAT, UNKNOWN_TARGET, Record, Transcript, Utterance

LISTS = (
    *("messages", "conversations", "conversation", "transcript", "dialogue", "dialog", "chat", "turns", "history"),
    *("log", "full_conversation", "chat_messages", "chat_history"),
)
SCRIPTS = ("prompts", "script", "user_messages", "user_turns", "turns")
POSITIONS = (
    *("position", "message_index", "sequence", "seq", "index", "idx", "order"),
    *("sort_order", "turn_index", "turn"),
)
REORDERED = "Its messages were put in the order of their numbers or times."
UNWRAPPED = "A reply is JSON or a call to a tool. It is kept whole, and raters are shown only its words."
NO_CONVERSATION = 'the record has no "messages" list; give it one, each with a role and content.'


def conversation_field(record: dict[str, Any], options: ReadOptions) -> str | None:
    """The field that holds a list of messages, or text with speaker labels."""
    if "messages" in record:
        return "messages"
    for name in LISTS:
        field = field_named(record, [name])
        value = decoded(record[field]) if field else None
        if isinstance(value, str) and plain_text.names_a_speaker(value, options):
            return field
        if isinstance(value, list) and any(is_message(each) and "messages" not in each for each in value):
            return field
    return None


def script_field(record: dict[str, Any]) -> str | None:
    field = field_named(record, SCRIPTS)
    value = record[field] if field else None
    return field if isinstance(value, list) and value and all(isinstance(each, str) for each in value) else None


def read_script(record: dict[str, Any], field: str, place: str) -> Transcript:
    fields = dict(record)
    said = [Utterance("user", text) for text in fields.pop(field)]
    return replace(_described(fields, said, place, []), script=True, format="Scripts")


def read_branches(record: dict[str, Any], field: str, place: str, options: ReadOptions) -> Iterable[Record]:
    """One conversation, unless its messages point to their parents."""
    nodes = decoded(record[field])
    if not trees.is_tree(nodes):
        ordered = _in_order(nodes)
        chat = read_chat(record | {field: ordered}, field, place, options)
        return [chat if ordered == nodes else replace(chat, notes=(REORDERED, *chat.notes))]
    notes: list[str] = []
    paths = trees.paths_through(nodes, notes)
    return trees.family([read_chat(record | {field: path}, field, place, options) for path in paths], notes)


def read_chat(record: dict[str, Any], field: str, place: str, options: ReadOptions) -> Transcript:
    """The key is empty when the record has no id."""
    fields = dict(record)
    notes: list[str] = []
    messages = decoded(fields.pop(field))
    ours = isinstance(record.get("vail"), dict)
    if isinstance(messages, list):
        said = utterances(messages, options, notes)
    elif isinstance(messages, str) and plain_text.names_a_speaker(messages, options):
        said = plain_text.utterances(messages, options, notes)
    else:
        raise InputError(NO_CONVERSATION)
    if said and said[-1].role == "user":
        said += utterances(_take_reply(fields, options), options, notes)
    shown = said if ours else [as_shown(message, options) for message in said]
    if shown != said:
        notes.append(UNWRAPPED)
    details = fields.pop("vail") if ours else {}
    transcript = _described(fields, shown, place, notes)
    return replace(
        transcript,
        details=details,
        format=OWN_FORMAT if ours else "Lists of messages",
        script=ours and not transcript.turns,
    )


def _in_order(messages: Any) -> Any:
    """As they are listed, unless each has its own number, or their times show that the newest comes first."""
    if not (messages and isinstance(messages, list) and all(isinstance(message, dict) for message in messages)):
        return messages
    field = field_named(messages[0], POSITIONS)
    positions = [message.get(field) for message in messages]
    if all(type(position) is int for position in positions) and len(set(positions)) == len(positions):
        return sorted(messages, key=itemgetter(field))
    if time_in(messages[0]) > time_in(messages[-1]) > "":
        times = list(map(time_in, messages))
        if times == sorted(times, reverse=True):
            return messages[::-1]
    return messages


def _take_reply(fields: dict[str, Any], options: ReadOptions) -> list[Any]:
    """A log of requests keeps the last reply beside the messages that were sent. `choices` may be a quiz's."""
    field = "choices" if _are_choices(fields.get("choices")) else field_named(fields, REPLY_FIELDS)
    if not field or not isinstance(fields[field], str | list | dict):
        return []
    return messages_in(fields.pop(field), "assistant", options)


def _are_choices(value: Any) -> bool:
    return isinstance(value, list) and any(isinstance(each, dict) and "message" in each for each in value[:1])


def _described(fields: dict[str, Any], said: list[Utterance], place: str, notes: list[str]) -> Transcript:
    system = field_named(fields, ("system", "system_prompt"))
    if system and isinstance(fields[system], str | list) and (prompt := fields.pop(system)):
        said = utterances([{"role": "system", "content": prompt}], ReadOptions(), notes) + said
    key, family = _take_name(fields, "id") or _take_name(fields, *IDS), _take_name(fields, "family")
    target = _take_name(fields, "target") or _take_name(fields, "model") or UNKNOWN_TARGET
    parent, shared = "", fields.pop("shared_turns", None)
    if shared is not None:
        parent, shared = _take_name(fields, "parent"), whole_number(shared, "shared_turns")
    instructions = str(fields.pop("hidden_instructions", None) or "")
    factors = fields.pop(field_named(fields, ["factors"]) or "factors", None) or {}
    if not isinstance(factors, dict):
        raise InputError('"factors" is not an object; write it as {"name": "level"}.')
    if isinstance(fields.get("metadata"), dict):
        fields = fields.pop("metadata") | fields
    for clash in (name for name in fields if name in factors and fields[name] != factors[name]):
        notes.append(f"The field {clash[:40]!r} was left out, because a factor has the same name.")
    return Transcript(
        key, target, fields | factors, tuple(said), family, place, tuple(notes), parent, shared or 0, instructions
    )


def whole_number(value: Any, what: str) -> int:
    digits = str(value).strip().removesuffix(".0")
    if not digits.isdecimal() or len(digits) > 9:
        raise InputError(f"the {what} {str(value)[:40]!r} is not a whole number; correct it.")
    return int(digits)


def _take_name(fields: dict[str, Any], *names: str) -> str:
    field = names[0] if names[0] in fields else field_named(fields, names)
    value = fields.pop(field) if field else None
    if isinstance(value, bool | list | dict):
        raise InputError(f'"{field}" is neither text nor a number; write it as text.')
    return "" if value is None else str(value).strip()
