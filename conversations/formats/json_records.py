"""The records of a JSON or JSON Lines file, each with the line on which it starts."""

import json
import re
from collections.abc import Iterator
from typing import Any

from conversations.errors import InputError

MAX_DEPTH = 50
GAP = re.compile(r"[\s\ufeff]*")  # files joined end to end carry a byte-order mark each


def json_records(text: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield (place, record) for objects that follow one another, or that sit in an array."""
    decoder = json.JSONDecoder(object_pairs_hook=_without_repeated_keys)
    position, line, counted, in_array = _skip_gap(text, 0), 1, 0, False
    while position < len(text):
        if text[position] in (",]" if in_array else ",["):
            in_array = {"[": True, "]": False, ",": in_array}[text[position]]
            position = _skip_gap(text, position + 1)
            continue
        line += text.count("\n", counted, position)
        counted = position
        place = f"{name}, line {line}"
        record, end = _decode(decoder, text, position, place)
        yield place, record
        position = _skip_gap(text, end)
    if in_array:
        raise InputError(f"{name}, line {line}: the file ends before its list is closed; copy or export it again.")


def _skip_gap(text: str, position: int) -> int:
    gap = GAP.match(text, position)
    return gap.end() if gap else position


def _decode(decoder: json.JSONDecoder, text: str, position: int, place: str) -> tuple[dict[str, Any], int]:
    too_deep = InputError(f"{place}: the record is nested more than {MAX_DEPTH} levels deep; flatten it.")
    try:
        record, end = decoder.raw_decode(text, position)
    except json.JSONDecodeError as error:
        fault = f"{error.msg.removesuffix(' at')} at line {error.lineno}, column {error.colno}"
        raise InputError(f"{place}: this is not valid JSON ({fault}); write one JSON object a line.") from None
    except RecursionError:
        raise too_deep from None
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except ValueError:
        raise InputError(f"{place}: a number has thousands of digits; put it in quotes.") from None
    if not isinstance(record, dict):
        raise InputError(f'{place}: this is not a JSON object; write each conversation as {{"messages": [...]}}.')
    if _deeper_than(record, MAX_DEPTH):
        raise too_deep
    return record, end


def _without_repeated_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record: dict[str, Any] = {}
    for key, value in pairs:
        if key in record and record[key] != value:
            raise InputError(f"the key {key[:40]!r} has two values in one object; keep one.")
        record[key] = value
    return record


def _deeper_than(value: Any, levels: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    children = value.values() if isinstance(value, dict) else value
    return levels == 0 or any(_deeper_than(child, levels - 1) for child in children)
