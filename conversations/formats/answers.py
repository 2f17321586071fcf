"""What one question's answers come to, once all are read: their range, and a number for each word."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from conversations.errors import InputError
from conversations.formats.cells import likeness, listed, plain, shown
from conversations.formats.options import NEXT_ORDER, MappingNeeded, Reading, orders_in

MOST_LABELS = 100
LONGEST_LABEL = 120
YES_NO = {"no": 0, "n": 0, "false": 0, "yes": 1, "y": 1, "true": 1}
USUAL_MISSING_CODES = (-9999, -999, -99, -9, 77, 88, 98, 99, 888, 998, 999, 9999)
NEAR_MISSING_CODES = (-1, 9)
"""These are often scores, so they are doubted only beside a short scale whose every point is used."""
SHORT_SCALES = [set(range(low, high + 1)) for low in (0, 1) for high in range(3, 8)]
COUNTS_UP = re.compile(r"^\W?\d|\d$|^[★☆*⭐]+$|^(I{1,3}|IV|VI{0,2})$")  # 1 - low, Level 2, ★★★, IV
# Words that show answers to be graded, roughly from low to high. They only ever suggest an order.
GRADES = """
    none never not_at_all strongly_disagree very_low very_poor terrible minimal rarely disagree somewhat_disagree low
    poor bad a_little slightly mild somewhat sometimes neutral neither_agree_nor_disagree ok fair medium moderate
    moderately somewhat_agree agree often good quite_a_bit high very very_good great very_high very_much severe
    strongly_agree always excellent extreme extremely
""".split()  # noqa: SIM905


@dataclass
class AnswerRange:
    """A question as the files name it, with the answers seen."""

    name: str
    scale: str = ""
    level: str = ""
    low: float = math.inf
    high: float = -math.inf
    whole_numbers: bool = True
    odd_numbers: set[float] = field(default_factory=set)
    """Those that often stand for no rating. They are outside `low` and `high` until `check_numbers`."""
    small_numbers: set[float] = field(default_factory=set)
    """The whole numbers from -1 to 9 that were given, which show whether a short scale is fully used."""
    labels: dict[str, str] = field(default_factory=dict)
    """Each word as it was first spelled, by its `likeness`."""

    def add(self, value: float | str) -> None:
        if isinstance(value, str):
            if len(self.labels) <= MOST_LABELS:
                self.labels.setdefault(likeness(value), value)
        elif value in USUAL_MISSING_CODES:
            self.odd_numbers.add(value)
        else:
            self.low = min(self.low, value)
            self.high = max(self.high, value)
            self.whole_numbers &= value % 1 == 0
            if value in range(-1, 10):
                self.small_numbers.add(value)

    @property
    def has_numbers(self) -> bool:
        return self.low <= self.high or bool(self.odd_numbers)

    @property
    def is_free_text(self) -> bool:
        wordy = len(self.labels) > MOST_LABELS or any(len(label) > LONGEST_LABEL for label in self.labels)
        return wordy and not self.has_numbers

    def check_numbers(self, has_scale: bool) -> None:
        """A 99 among scores of 1 to 5 is asked about, unless a scale will say whether it is one."""
        doubtful: list[float] = [code for code in NEAR_MISSING_CODES if self._is_beside_a_short_scale(code)]
        for code in sorted(self.odd_numbers, key=abs):
            if abs(code) > 3 * max(abs(self.low), abs(self.high)) or code < 0 <= self.low <= self.high:
                doubtful.append(code)
            self.low = min(self.low, code)
            self.high = max(self.high, code)
        if doubtful and not (has_scale or self.scale or self.level):
            first = f"{doubtful[0]:g}"
            readings = [Reading("It means no rating", {"missing": [first]})]
            readings.append(Reading("It is a score", {"scale": f"{self.low:g}:{self.high:g}"}))
            raise MappingNeeded(f"{first} is far from the other answers to {shown(self.name)}.", (), (), readings)

    def _is_beside_a_short_scale(self, code: float) -> bool:
        are_all_small = self.whole_numbers and {self.low, self.high} <= self.small_numbers
        return are_all_small and code in self.small_numbers and self.small_numbers - {code} in SHORT_SCALES

    def order_among(self, labels: Sequence[str]) -> list[str]:
        """Of the orders that were given, the one for these words. Empty if none has any."""
        order = max(orders_in(labels), key=lambda order: len(self.labels.keys() & set(map(likeness, order))))
        return order if self.labels.keys() & set(map(likeness, order)) else []

    def is_yes_no(self, labels: Sequence[str]) -> bool:
        """Unless the words are part of a longer order, such as No, Unsure, Yes."""
        ranks = [YES_NO.get(likeness(label)) for label in self.order_among(labels)]
        return self.labels.keys() <= YES_NO.keys() and ranks in ([], [0, 1])

    def codes(self, labels: Sequence[str], scale: str, level: str) -> dict[int, str]:
        """Words in the order given, from the scale's low end or else 1. Categories go by the alphabet."""
        scale = self.scale or scale
        order = self.order_among(labels)
        if order:
            low, high = (int(float(end)) for end in (scale or f"1:{len(order)}").split(":"))
            if high - low + 1 != len(order):
                raise InputError(f"{len(order)} labels do not fit the scale {scale}; give one for each point.")
            return dict(enumerate(order, low))
        words = [self.labels[label] for label in sorted(self.labels)]
        graded = [word for word in words if COUNTS_UP.search(word) or set(plain(word).split("_")) & {*GRADES}]
        # Other words are categories, whose figures assume no order, and so are true whether or not there is one.
        needs_order = len(graded) > 1 or scale or level or self.level
        if needs_order and (level or self.level) != "nominal":
            raise self._ask_order(words, [*labels, NEXT_ORDER] if labels else [], level)
        return dict(enumerate(words, 1))

    def _ask_order(self, words: list[str], earlier: list[str], level: str) -> MappingNeeded:
        # A level holds for every question, so it is offered only in place of one that the user gave.
        unordered = {"level": "nominal"} if level else {"categories": [plain(self.name)]}
        readings = [Reading("They are categories, with no order", unordered)]
        if all(plain(word) in GRADES for word in words):
            words = sorted(words, key=lambda word: GRADES.index(plain(word)))
            readings.insert(
                0, Reading(f"From lowest to highest, they are {listed(words)}", {"labels": earlier + words})
            )
        problem = f"The answers to {shown(self.name)} are words, whose order Vail does not know: {listed(words)}"
        advice = "List them from lowest to highest (--labels), or say that they have no order."
        return MappingNeeded(f"{problem}. {advice}", readings=readings)
