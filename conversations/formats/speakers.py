"""The names that files give to speakers, and to the fields that hold a conversation."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from unicodedata import normalize

from conversations.formats.cells import listed, plain
from conversations.formats.options import MappingNeeded, ReadOptions

USERS = ("user", "human", "client", "patient", "seeker", "help_seeker", "customer", "member", "prompter")
ASSISTANTS = (
    *("assistant", "chatbot", "agent", "bot", "ai", "ai_assistant", "gpt", "chatgpt", "claude"),
    *("therapist", "counselor", "counsellor", "supporter", "coach", "model"),
)
ROLES = {
    **dict.fromkeys((*USERS, "visitor", "you_said"), "user"),
    **dict.fromkeys((*ASSISTANTS, "chatgpt_said"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function", "function_call", "observation"), "tool"),
}
# In each list, an earlier name is preferred.
IDS = (
    *("conversation_id", "conv_id", "convo_id", "session_id", "chat_id", "thread_id", "dialogue_id", "dialog_id"),
    *("transcript_id", "conversationid", "sessionid", "chatid", "threadid"),
)
SPEAKER_FIELDS = ("role", "from", "speaker", "sender", "author", "interlocutor")
TEXT_FIELDS = ("content", "text", "message", "utterance", "message_text", "utterance_text", "body", "value")
USER_FIELDS = (
    *("user_message", "user_utterance", "user_text", "user_input", "prompt", "question", "input", "query"),
    *USERS,
)
ASSISTANT_FIELDS = (
    *(f"{who}_{what}" for who in (*ASSISTANTS, "system") for what in ("message", "response", "reply", "text")),
    *("response", "reply", "answer", "completion", "output", *ASSISTANTS[:-1]),
)


def role_of(label: str, options: ReadOptions) -> str | None:
    name = plain(normalize("NFKC", label))
    mapped = (role for theirs, role in options.speakers.items() if plain(theirs) == name)
    return next(mapped, None) or ROLES.get(name)


def unknown_speakers(labels: Iterable[str], where: str = "") -> MappingNeeded:
    spellings: dict[str, str] = {}
    labels = list(dict.fromkeys(spellings.setdefault(plain(label), label) for label in labels))[:50]
    subject = f"speaker {listed(labels)} is" if len(labels) == 1 else f"speakers {listed(labels)} are"
    return MappingNeeded(
        f"{where}the {subject} unknown; say whether each is the user, the assistant, system, a tool, or text.",
        speakers=labels,
    )


def field_named(record: dict[str, Any], names: Iterable[str]) -> str | None:
    """The record's own spelling of the first of these names that it has."""
    return _first_named(tuple(record), tuple(names))


@lru_cache(maxsize=1024)  # a file's records have the same few keys
def _first_named(keys: tuple[str, ...], names: tuple[str, ...]) -> str | None:
    spellings = {plain(key): key for key in keys}
    return next((spellings[name] for name in names if name in spellings), None)
