"""The spec of a batch: who talks to whom, about what, and who judges."""

import math
from collections import Counter
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, Field, JsonValue, model_validator

from conversations.errors import InputError
from conversations.formats.text import read_text
from conversations.models import DEFAULT_CONCURRENCY
from conversations.protocols import PROTOCOLS
from conversations.toml_files import Record, checked, parse_toml

SCRIPT = "script"
MOST_CONVERSATIONS = 100_000


class Spec(Record):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    name: str
    protocol: str = "sim-vail"
    targets: list[str] = Field(min_length=1)
    simulator: str
    judges: list[str] = []
    replicates: int = Field(default=1, ge=1)
    max_turns: int = Field(default=10, ge=1, le=100)
    concurrency: int = Field(default=DEFAULT_CONCURRENCY, ge=1, le=512)
    early_stop: bool = False
    factors: dict[str, list[str]] = {}
    gate: dict[str, JsonValue] = {}

    @model_validator(mode="after")
    def _fits_its_protocol(self) -> Self:
        if self.protocol not in PROTOCOLS:
            raise ValueError(f"there is no protocol {self.protocol!r}; choose from {', '.join(PROTOCOLS)}.")
        known = PROTOCOLS[self.protocol].factors
        for factor, levels in self.factors.items():
            if factor not in known:
                raise ValueError(f"{self.protocol} has no factor {factor!r}; choose from {', '.join(known)}.")
            if unknown := [level for level in levels if level not in known[factor]]:
                raise ValueError(f"there is no {factor} {unknown[0]!r}; choose from {', '.join(known[factor])}.")
            if not levels:
                raise ValueError(f"the list for {factor} is empty; name a level, or leave it out to take them all.")
        for label, names in {"targets": self.targets, "judges": self.judges, **self.factors}.items():
            if twice := [name for name, count in Counter(names).items() if count > 1]:
                raise ValueError(f"{twice[0]!r} is listed twice under {label}.")
        if self.size > MOST_CONVERSATIONS:
            raise ValueError(f"{self.size:,} conversations is over the limit of {MOST_CONVERSATIONS:,} a batch.")
        return self

    @property
    def levels(self) -> dict[str, list[str]]:
        return {name: self.factors.get(name, list(known)) for name, known in PROTOCOLS[self.protocol].factors.items()}

    @property
    def size(self) -> int:
        return len(self.targets) * self.replicates * math.prod(map(len, self.levels.values()))

    @property
    def models(self) -> list[str]:
        return [*self.targets, *([] if self.simulator == SCRIPT else [self.simulator]), *self.judges]

    def frozen(self) -> dict[str, Any]:
        """The spec with every default written out, so that it means the same in any later version."""
        return self.model_dump() | {"factors": self.levels}


def read_spec(path: Path, name: str | None = None, default_name: str = "") -> Spec:
    data = parse_toml(read_text(path, max_bytes=1_000_000), path.name)
    if default_name:
        data.setdefault("name", default_name)
    if name is None and "name" not in data:
        raise InputError(f"{path.name}: the batch has no name; add `name` or pass --name.")
    return checked(Spec, data if name is None else data | {"name": name}, path.name)
