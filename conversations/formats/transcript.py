"""The record that every transcript reader returns."""

from dataclasses import dataclass
from typing import Any, Literal

Role = Literal["system", "user", "assistant", "tool"]


@dataclass(frozen=True)
class Utterance:
    """One message. An assistant's is always words that the user was shown."""

    role: Role
    text: str


@dataclass(frozen=True)
class Transcript:
    key: str
    target: str
    factors: dict[str, Any]
    messages: tuple[Utterance, ...]
    family: str = ""  # the key of the conversation that this one branches from
    place: str = ""  # "a.jsonl, line 3"
    notes: tuple[str, ...] = ()  # what could not be kept
