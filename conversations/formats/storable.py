"""Making outside text and JSON fit for a database, which takes no NUL, half character or NaN."""

import math
import re
from typing import Any

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(value: Any, where: str, notes: list[str]) -> Any:
    """A copy of a JSON value that Postgres accepts. Each change is added to the notes."""
    if isinstance(value, str) and UNSTORABLE.search(value):
        notes.append(f"A NUL or half a character in {where} was replaced by \ufffd.")
        return UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, float) and not math.isfinite(value):
        notes.append(f"A NaN or infinite number in {where} was replaced by null.")
        return None
    if isinstance(value, list):
        return [storable(child, where, notes) for child in value]
    if isinstance(value, dict):
        return {storable(key, where, notes): storable(child, where, notes) for key, child in value.items()}
    return value
