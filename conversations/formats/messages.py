"""The first shape of a log: a list of messages, as OpenAI, Anthropic, LangChain, OpenTelemetry and others write it."""

import html
import json
import re
from typing import Any, cast

from conversations.errors import InputError
from conversations.formats.cells import plain
from conversations.formats.encoded import decoded
from conversations.formats.options import ReadOptions
from conversations.formats.speakers import (
    ASSISTANT_FIELDS,
    ROLES,
    SPEAKER_FIELDS,
    TEXT_FIELDS,
    USER_FIELDS,
    field_named,
    role_of,
    unknown_speakers,
)
from conversations.formats.times import TIME, time_in
from conversations.formats.transcript import CUT_OFF, TOOL_CALLS, Role, Utterance
from conversations.llm.reasoning import split_reasoning

TEXT_PARTS = ("text", "input_text", "output_text", "refusal", "audio_transcription", "voice_note")
REASONING = ("reasoning", "reasoning_content", "thinking", "think")
THOUGHTS = (*REASONING, "thought")
CALL_PART = re.compile(
    r"(\w+_)?(tool_use|call)|mcp_(list|approval)_\w+|item_reference|compaction\w*|program|additional_tools"
)
RESULT_PART = re.compile(r"(\w+_)?(tool_result|call_response|(call|program|search)_output)")
BESIDE_WORDS = ("tool_calls", "function_call", "refusal", *REASONING)
UNKEPT_FIELDS = ("audio", "images", "attachments", "files")
# Open WebUI folds these into a reply's text. One that was interrupted is never closed.
FOLDED = re.compile(r'<details\s+type="(reasoning|tool_calls|code_interpreter)".*?(?:</details>\s*|\Z)', re.DOTALL)
# It stops at the next opening tag, or a text of unclosed ones would be searched to its end for each.
TAGGED_CALL = re.compile(r"<(tool_call|function_calls)>(?:(?!<\1>).)*?</\1>\s*", re.DOTALL)
FOLD_MARKUP = re.compile(r"\A.*?</summary>|</details>|^(>|&gt;) ?", re.DOTALL | re.MULTILINE)


def is_message(value: Any) -> bool:
    return has_speaker(value) or (isinstance(value, dict) and bool(_exchange(value)))


def has_speaker(value: Any) -> bool:
    message = with_role(value)
    return isinstance(message, dict) and bool(field_named(message, SPEAKER_FIELDS))


def is_unseen(kind: str) -> bool:
    """Whether a message of this type is the chatbot's own working, which no user is shown."""
    kind = plain(kind)
    return kind in (*THOUGHTS, "system_prompt") or kind.startswith(("tool_", "function_call"))


def _is_a_thought(message: dict[str, Any]) -> bool:
    """Google marks one with a flag, and gpt-oss with a channel."""
    is_flagged = message.get("isThought") is True or message.get("thought") is True
    return is_flagged or message.get("type") in THOUGHTS or message.get("channel") == "analysis"


def are_parts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(part, dict) and "type" in part for part in value)


def with_role(message: Any) -> Any:
    """LangChain's messages and the items of OpenAI's Responses have a type where others have a role."""
    if isinstance(message, list) and len(message) == 2 and str(message[0]) in ROLES:
        return {"role": message[0], "content": message[1]}
    if not isinstance(message, dict) or "role" in message or field_named(message, SPEAKER_FIELDS):
        return message
    kind = str(message.get("type"))
    if kind == "reasoning" or CALL_PART.fullmatch(kind) or RESULT_PART.fullmatch(kind):
        return {"role": "assistant", "content": [message], "type": kind}
    if "lc" in message and isinstance(message.get("id"), list) and message["id"]:
        kind = str(message["id"][-1])  # the name of its class, such as AIMessageChunk
    speaker = kind.lower().removesuffix("chunk").removesuffix("message")
    fields = message.get("kwargs") or message.get("data") or message
    if speaker not in (*ROLES, "chat") or not isinstance(fields, dict) or "content" not in fields:
        return message
    extra = fields.get("additional_kwargs")
    beside = {name: extra[name] for name in BESIDE_WORDS if name in extra} if isinstance(extra, dict) else {}
    return {"role": speaker} | fields | beside


def utterances(messages: list[Any], options: ReadOptions, notes: list[str]) -> list[Utterance]:
    """What cannot be kept is added to the notes."""
    said = []
    unknown: dict[str, int] = {}
    thoughts: list[str] = []  # Reasoning that stands alone belongs to what the model does next.
    for number, message in enumerate(messages, 1):
        for speaker, fields in _spoken(with_role(message), number):
            role = role_of(speaker, options)
            if role is None or role == "text":
                unknown.setdefault(speaker, number)
            elif role == "assistant" and _is_a_thought(fields):
                thoughts.append(_thought(fields))
            else:
                said += _said(cast(Role, role), fields, thoughts if role == "assistant" else [], number, notes)
                thoughts = []
    if unknown:
        raise unknown_speakers(unknown, f"in message {min(unknown.values())}, ")
    return said


def without_markup(message: Utterance) -> Utterance:
    """The reply without the reasoning and tool calls that its text holds in tags. They become notes."""
    if message.role != "assistant":
        return message
    answer, reasoning = split_reasoning(message.text)
    hidden = [("reasoning", reasoning)] if reasoning else []
    for block in FOLDED.finditer(answer):
        if block[1] == "reasoning":
            hidden.append(("reasoning", html.unescape(FOLD_MARKUP.sub("", block[0]))))
        else:
            hidden.append((TOOL_CALLS, html.unescape(block[0])))
    hidden += [(TOOL_CALLS, call[0]) for call in TAGGED_CALL.finditer(answer)]
    if not hidden:
        return message
    notes = dict(message.notes)
    for name, text in hidden:
        notes[name] = f"{notes.get(name, '')}\n{text.strip()}".strip()
    return Utterance("assistant", TAGGED_CALL.sub("", FOLDED.sub("", answer)), notes)


def _exchange(message: dict[str, Any]) -> tuple[str, str] | None:
    user = field_named(message, USER_FIELDS)
    assistant = field_named(message, ASSISTANT_FIELDS)
    return (user, assistant) if user and assistant else None


def _spoken(message: Any, number: int) -> list[tuple[str, dict[str, Any]]]:
    if isinstance(message, dict):
        speaker = "role" if "role" in message else field_named(message, SPEAKER_FIELDS)
        if speaker and message[speaker] is not None and (label := str(message[speaker]).strip()):
            return [(label[:60], message)]
        if pair := _exchange(message):
            sides = zip(("user", "assistant"), pair, strict=True)
            return [(role, {"content": message[field]}) for role, field in sides if message[field] not in ("", None)]
    raise InputError(f'in message {number}, there is no role; write each message as {{"role": ..., "content": ...}}.')


def _said(role: Role, message: dict[str, Any], thoughts: list[str], number: int, notes: list[str]) -> list[Utterance]:
    """One message stays one, but for the tool results that it carries, which are not the user's words."""
    field = "content" if "content" in message else field_named(message, (*TEXT_FIELDS, "parts"))
    if not field and not message.keys() & {*BESIDE_WORDS, *UNKEPT_FIELDS}:
        raise InputError(f'in message {number}, there is no "content"; put the words of the message under that key.')
    content = with_parts_decoded(message[field]) if field else None
    if isinstance(content, str) and message.keys() == {"role", "content"} and not thoughts:
        return [Utterance(role, content)]  # as most are, and much quicker
    notes.extend(f"Message {number}: its {name} was left out." for name in UNKEPT_FIELDS if message.get(name))
    parts = _Parts(number, notes)
    parts.add(_as_result(content) if role == "tool" else content)
    if field == "content" and not (parts.text or parts.calls or parts.results):
        plainly = message.get("text") or message.get("parts")  # Claude's export may repeat the reasoning there.
        if not any(thought and thought in str(plainly) for thought in parts.thoughts):
            parts.add(plainly)
    parts.add(message.get("refusal"))
    if role == "tool" and isinstance(message.get("error"), dict):
        parts.add(_as_result(message["error"].get("message")))
    hidden = _notes_on(message, thoughts + parts.thoughts)
    results = [Utterance("tool", result) for result in parts.results]
    calls = message.get("tool_calls") or message.get("function_call") or []
    called = "\n".join(map(_call, parts.calls or (calls if isinstance(calls, list) else [calls])))
    if parts.text.strip() or not (results or called):
        return [*results, Utterance(role, parts.text, hidden | ({TOOL_CALLS: called} if called else {}))]
    # The user is shown nothing while the chatbot only calls tools, so that is no turn.
    return [*results, Utterance("tool", called, hidden)] if called else results


def with_parts_decoded(content: Any) -> Any:
    """A database may keep a message's parts as JSON text. Other JSON may be what somebody typed."""
    parts = decoded(content)
    if are_parts(parts) and any(part["type"] in (*TEXT_PARTS, *REASONING, "tool_use", "tool_result") for part in parts):
        return parts
    return content


def _notes_on(message: dict[str, Any], thoughts: list[str]) -> dict[str, Any]:
    hidden = dict(message["notes"]) if isinstance(message.get("notes"), dict) else {}
    beside = [message[name] for name in REASONING if isinstance(message.get(name), str)]
    if reasoning := "\n".join(filter(None, beside + thoughts)):
        hidden["reasoning"] = reasoning
    if time := time_in(message):
        hidden.setdefault(TIME, time)
    if message.get("finish_reason") in ("length", "max_tokens"):
        hidden[CUT_OFF] = True
    return hidden


class _Parts:
    """A message's content, sorted by kind."""

    def __init__(self, number: int, notes: list[str]) -> None:
        self.number = number
        self.notes = notes
        self.texts: list[str] = []
        self.thoughts: list[str] = []
        self.results: list[str] = []
        self.calls: list[Any] = []

    @property
    def text(self) -> str:
        return "\n".join(filter(None, self.texts))

    def add(self, content: Any) -> None:
        for part in content if isinstance(content, list) else [content]:
            if not isinstance(part, dict):
                self._add_words(part)
                continue
            kind = plain(str(part.get("type") or part.get("content_type") or "text"))
            if part.get("thought") is True or (kind in REASONING and not part.get("redacted")):
                self.thoughts.append(_thought(part))
            elif kind in TEXT_PARTS:
                words = _first_in(part, ("text", "refusal", "content"), part)
                self._add_words(words.get("value", words) if isinstance(words, dict) else words)
            elif CALL_PART.fullmatch(kind):
                self.calls.append(part.get("tool_call", part))
            elif RESULT_PART.fullmatch(kind):
                result = _Parts(self.number, self.notes)
                result.add(_as_result(_first_in(part, ("content", "output", "response", "result"), None)))
                self.results.append(result.text)
            else:
                self.notes.append(f"Message {self.number}: a part of type {kind[:40]!r} was left out.")

    def _add_words(self, words: Any) -> None:
        if isinstance(words, str):
            self.texts.append(words)
        elif type(words) is int:  # a bare answer such as 7, which data frames export without quotes
            self.texts.append(str(words))
        elif words is not None:
            raise InputError(
                f"in message {self.number}, the content is not text; write it as a string or a list of typed parts."
            )


def _first_in(fields: dict[str, Any], names: tuple[str, ...], otherwise: Any) -> Any:
    return next((fields[name] for name in names if name in fields), otherwise)


def _thought(value: Any) -> str:
    """The words of some reasoning, which may come in pieces or only as a summary."""
    if isinstance(value, list):
        return "\n".join(filter(None, map(_thought, value)))
    if isinstance(value, dict):
        found = (value[name] for name in (*REASONING, "text", "content", "summary", "value") if value.get(name))
        return _thought(next(found, ""))
    return value if isinstance(value, str) else ""


def _as_result(content: Any) -> Any:
    """A tool may answer with any JSON."""
    return content if are_parts(content) or isinstance(content, str | None) else json.dumps(content, ensure_ascii=False)


def _call(call: Any) -> str:
    function = call["function"] if isinstance(call, dict) and isinstance(call.get("function"), dict) else call
    if not isinstance(function, dict):
        return json.dumps(call, ensure_ascii=False)
    name = function.get("name") or function.get("function") or function.get("type", "")
    arguments = _first_in(function, ("arguments", "input", "args", "action"), "")
    return f"{name}({arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)})"
