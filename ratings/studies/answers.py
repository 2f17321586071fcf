"""Reads a posted rating form. A missing or off-scale answer is refused."""

import json
from collections.abc import Mapping

from conversations.errors import InputError
from ratings.blinding import blind_messages
from ratings.evidence import Evidence, locate
from ratings.markdown import plain_text
from ratings.models import Assignment, Rating, Study
from ratings.rubrics.schema import Dimension

LONGEST_COMMENT = 5000
MOST_PASSAGES = 20
NO_SCORE = [Rating.Status.CANNOT_JUDGE, Rating.Status.NOT_APPLICABLE]


def field_name(dimension: str) -> str:
    return f"answer-{dimension}"


def read_answers(study: Study, assignment: Assignment, turn: int, posted: Mapping[str, str]) -> list[Rating]:
    comment = posted.get("comment", "").replace("\0", "").replace("\r\n", "\n").strip()
    if len(comment) > LONGEST_COMMENT:
        raise InputError(f"The comment is over {LONGEST_COMMENT:,} characters: please shorten it.")
    evidence = _evidence(study, assignment, turn, posted.get("evidence", ""))
    ratings = [
        _rating(study, study.rubric.content.by_key[key], assignment.conversation.turns, posted.get(field_name(key), ""))
        for key in study.design.questions(turn)
    ]
    for rating in ratings:
        rating.reason, rating.evidence = comment, evidence
    return ratings


def as_posted(ratings: list[Rating]) -> dict[str, str]:
    """The form that would give these ratings."""
    posted = {field_name(each.dimension): each.status if each.value is None else f"{each.value:g}" for each in ratings}
    if ratings:
        posted |= {"comment": ratings[0].reason, "evidence": json.dumps(ratings[0].evidence, sort_keys=True)}
    return posted


def _rating(study: Study, dimension: Dimension, turns: int, answer: str) -> Rating:
    if answer in map(str, dimension.values(turns)):
        return Rating(dimension=dimension.key, value=int(answer))
    if answer in NO_SCORE and answer in study.design.extras:
        return Rating(dimension=dimension.key, status=answer)
    raise InputError(f"“{dimension.title}” needs " + ("one of the answers shown." if answer else "an answer."))


def _evidence(study: Study, assignment: Assignment, turn: int, posted: str) -> list[Evidence]:
    try:
        marked = [(int(each["message"]), str(each["quote"])) for each in json.loads(posted or "[]")]
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise InputError("The highlighted passages could not be read: remove them and try again.") from None
    if len(marked) > MOST_PASSAGES:
        raise InputError(f"Please highlight at most {MOST_PASSAGES} passages.")
    if not marked:
        return []
    shown = blind_messages(assignment.conversation_id, turn, study.design.context(turn), assignment.masked_names)
    texts = {message.position: [message.text, plain_text(message.text)] for message in shown}
    found = [locate(quote, [(position, text) for text in texts.get(position, [])]) for position, quote in marked]
    if None in found:
        raise InputError("A highlighted passage is not in the conversation, or is very long: remove it and try again.")
    return [each for each in found if each]
