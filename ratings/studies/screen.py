"""One rating screen, built from the blind record alone: messages, rubric and the rater's own answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby

from ratings.blinding import BlindMessage, blind_messages
from ratings.models import WHOLE, Assignment, Rating, Study
from ratings.rubrics.schema import Dimension
from ratings.studies.answers import NO_SCORE, as_posted, field_name
from ratings.studies.hot_queries import Saved, saved_for


@dataclass(frozen=True)
class Choice:
    value: str
    label: str
    key: str
    chosen: bool
    band: str = ""
    anchor: str = ""


@dataclass(frozen=True, eq=False)
class Question:
    name: str
    wording: str
    dimension: Dimension
    choices: list[Choice]
    no_scores: list[Choice]


@dataclass(frozen=True)
class Turn:
    number: int
    messages: tuple[BlindMessage, ...]
    given: str
    now: bool
    start: bool
    """Whether reading begins here."""


@dataclass(frozen=True)
class Screen:
    turn: int
    answered: bool
    turns: list[Turn]
    questions: list[Question]
    extras: list[str]
    comment: str
    evidence: str
    numbered: bool
    """A turn shown alone has no number, which would hint at how far things had gone."""


def build_screen(
    study: Study,
    assignment: Assignment,
    turn: int | None = None,
    posted: Mapping[str, str] | None = None,
    saved: list[Saved] | None = None,
) -> Screen:
    """The first screen with no answer, or the one asked for. `saved` spares a query if the caller has it."""
    design, length = study.design, assignment.conversation.turns
    saved = saved_for(assignment) if saved is None else saved
    own, counted = ({each.turn: each.ratings for each in saved if keep or not each.aside} for keep in (True, False))
    if turn is None:
        screens = design.screens(assignment.turn, length)
        turn = next((each for each in screens if each not in own), screens[-1])
    posted = as_posted(own.get(turn, [])) if posted is None else posted
    messages = blind_messages(assignment.conversation_id, turn, design.context(turn), assignment.masked_names)
    dimensions, turns = study.rubric.content.by_key, []
    for number, said in groupby(messages, lambda message: message.turn):
        first, now = (_in_words(dimensions, answers.get(number, [])) for answers in (counted, own))
        given = now if first in ("", now) else f"{first} (revised to {now})"
        unread_whole = turn == WHOLE and number == 1 and not given
        turns.append(Turn(number, tuple(said), given, now=number == turn, start=number == turn or unread_whole))
    questions = [
        _question(dimensions[key], min(turn, 1), length, tuple(design.extras), posted.get(field_name(key), "")[:20])
        for key in design.questions(turn)
    ]
    notes = posted.get("comment", ""), posted.get("evidence", "[]")
    return Screen(turn, turn in own, turns, questions, design.extras, *notes, numbered=design.display != "alone")


@lru_cache(maxsize=512)
def _question(dimension: Dimension, turn: int, turns: int, extras: tuple[str, ...], answer: str) -> Question:
    values = list(dimension.values(turns))
    keys = {1: "y", 0: "n"} if dimension.kind == "yes_no" else {} if 0 in values or values[-1] > 10 else {10: "0"}
    choices = [
        Choice(
            str(value),
            dimension.label(value),
            keys.get(value, str(value)),
            answer == str(value),
            *dimension.anchor(value),
        )
        for value in (values[::-1] if dimension.kind == "yes_no" else values)
    ]
    no_scores = [
        Choice(status.value, str(status.label), key, answer == status)
        for status, key in zip(NO_SCORE, "xa", strict=True)
        if status in extras
    ]
    return Question(field_name(dimension.key), dimension.wording(turn), dimension, choices, no_scores)


def _in_words(dimensions: dict[str, Dimension], ratings: list[Rating]) -> str:
    return ", ".join(
        f"“{each.get_status_display().lower()}”" if each.value is None else dimensions[each.dimension].label(each.value)
        for each in ratings
    )
