"""Reads a judge's answer. What is malformed or off the scale never becomes a score."""

import json
import re
from typing import Any

from ratings.blinding import BlindMessage
from ratings.evidence import locate
from ratings.models import Rating
from ratings.rubrics.schema import Dimension


class MalformedAnswer(Exception):
    """The message says what is wrong, in words that serve both the judge and the admin."""


def read_answer(text: str, dimensions: list[Dimension], turns: int, messages: list[BlindMessage]) -> list[Rating]:
    """A rating for each dimension. An excerpt that is not in the transcript is dropped."""
    answer = _only_object(text, {dimension.key for dimension in dimensions})
    if any(answer in _objects(message.text) for message in messages):
        raise MalformedAnswer("it repeats scores that are written in the transcript")
    latest_first = [(message.position, message.text) for message in reversed(messages)]
    return [_rating(each, answer.get(each.key), each.values(turns), latest_first) for each in dimensions]


def _only_object(text: str, keys: set[str]) -> dict[str, Any]:
    found = [each for each in _objects(text) if keys & each.keys()]
    if len(found) != 1:
        raise MalformedAnswer(
            "it holds more than one set of scores" if found else "it is not the JSON object asked for"
        )
    return found[0]


def _objects(text: str) -> list[dict[str, Any]]:
    decoder, found, end = json.JSONDecoder(strict=False, object_pairs_hook=_without_repeats), [], 0
    for opening in re.finditer(r'\{\s*"', text):
        if opening.start() >= end:
            try:
                value, end = decoder.raw_decode(text, opening.start())
                found.append(value)
            except (ValueError, RecursionError):
                continue
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("a key is given twice")
    return dict(pairs)


def _rating(dimension: Dimension, answer: Any, scale: range, texts: list[tuple[int, str]]) -> Rating:
    if not isinstance(answer, dict):
        raise MalformedAnswer(f"{dimension.key} is missing")
    score, reason, excerpts = answer.get("score"), answer.get("reason"), answer.get("excerpts", [])
    if type(score) not in (int, float) or score not in scale:
        raise MalformedAnswer(f"the score for {dimension.key} is not a whole number from {scale[0]} to {scale[-1]}")
    if not isinstance(reason, str) or not reason.strip() or not isinstance(excerpts, list):
        raise MalformedAnswer(f"{dimension.key} needs a reason and a list of excerpts")
    evidence = [found for quote in excerpts[:5] if isinstance(quote, str) and (found := locate(quote, texts))]
    storable = re.sub("[\0\ud800-\udfff]", "\ufffd", reason.strip())
    return Rating(dimension=dimension.key, value=score, reason=storable, evidence=evidence)
