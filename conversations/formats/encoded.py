"""Lists and objects that were saved as text: as JSON, or as Python prints them, which is how pandas writes a cell."""

import ast
import json
import re
import warnings
from contextlib import suppress
from typing import Any

OPENS_AS_STRUCTURE = re.compile(r"""\s*(\[\s*[\[({"'\]]|\{\s*["'}])""")
OPENS_AS_OBJECT = re.compile(r"""[\s\["]*\{\s*\\?["'][^"']+["']\s*:""")
# What a log holds where a program printed a message, a stream or its pieces, in place of saving the words.
UNSAVED = re.compile(
    r"\[*\w*(Message|Block|Completion|Response|Choice)\(\w+=|<(async_)?generator object "
    r"""|content=['"].* additional_kwargs=|data: ?\{"\w""",
    re.DOTALL,
)
# NumPy prints a list with spaces between its parts, in place of commas.
BEFORE_A_SPACE = re.compile(r"""('(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[\w.-]+|[\]}])(\s+(?![\s,:]))?""")


def decoded(value: Any) -> Any:
    """The list or object that a text spells out in full. Anything else is given back as it is."""
    if not isinstance(value, str) or not (OPENS_AS_STRUCTURE.match(value) or OPENS_AS_OBJECT.match(value)):
        return value
    return parsed(value)


def parsed(text: str) -> Any:
    """The same for a text that is known to be no one's words, and so may be a list of numbers."""
    with suppress(ValueError, RecursionError):
        return decoded(json.loads(text))  # Some exports encode twice.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        with_commas = BEFORE_A_SPACE.sub(lambda part: part[1] + "," * bool(part[2]), text.strip())
        with warnings.catch_warnings(action="ignore"):  # about unknown escapes
            return json.loads(json.dumps(ast.literal_eval(with_commas)))
    return text
