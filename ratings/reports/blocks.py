"""What a report is built of: figures, tables and charts."""

from dataclasses import dataclass, field, replace
from typing import Any

from django.utils.text import slugify

from ratings.analysis.estimates import CAUTIONS

SHARES = ("share", "exact_agreement", "within_one", "sensitivity", "specificity", "pairs_in_order")
COUNTS = ("severe_items", "missed_items", "false_alarms")


@dataclass(frozen=True)
class Figure:
    """An estimate with its 95% interval, as analysis gave it. With no estimate, `note` says why."""

    statistic: str = ""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    items: int = 0
    clusters: int = 0
    caution: str = ""
    note: str = ""
    headline_of: str = ""

    @classmethod
    def of(cls, row: dict[str, Any]) -> "Figure":
        return cls(**{name: row[name] for name in cls.__dataclass_fields__ if name in row})

    def marked(self, question: str) -> "Figure":
        return replace(self, headline_of=question)

    def written(self, number: float) -> str:
        if self.statistic in COUNTS:
            return f"{number:,.0f}"
        return percent(number) if self.statistic.endswith(SHARES) else decimal(number)

    @property
    def value(self) -> str:
        return "" if self.estimate is None else self.written(self.estimate)

    @property
    def interval(self) -> str:
        if self.low is None or self.high is None:
            return ""
        return f"{self.written(self.low).removesuffix('%')} to {self.written(self.high)}"

    @property
    def in_words(self) -> str:
        return f"{self.value}, interval {self.interval}" if self.interval else self.value

    @property
    def reason(self) -> str:
        return self.note.removeprefix("Undefined: ").removesuffix(".")


@dataclass(frozen=True)
class Link:
    text: str
    url: str
    about: str = ""


Cell = Figure | Link | str


@dataclass(frozen=True)
class Table:
    title: str
    head: list[str]
    rows: list[list[Cell]]
    note: str = ""
    words: int = 1
    """How many columns, from the left, hold words and not numbers."""

    @property
    def cautions(self) -> list[str]:
        found = {cell.caution for row in self.rows for cell in row if isinstance(cell, Figure)}
        return [text for name, text in CAUTIONS.items() if name in found]


@dataclass(frozen=True)
class Chart:
    kind: str
    title: str
    marks: str
    """SVG elements. Positions across are percentages, so that text keeps its size on any screen."""
    height: int
    caption: str
    table: Table
    legend: list[str] = field(default_factory=list)
    about: str = ""

    @property
    def name(self) -> str:
        return slugify(f"{self.kind} {self.about}")


def decimal(number: float | None, places: int = 2) -> str:
    return "undefined" if number is None else f"{round(number, places) + 0:.{places}f}"


def percent(share: float) -> str:
    """A share that is not quite none or all is never rounded to either."""
    near_an_end = 0 < share < 0.01 or 0.99 < share < 1
    return f"{min(max(share, 0.001), 0.999):.1%}" if near_an_end else f"{share:.0%}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
