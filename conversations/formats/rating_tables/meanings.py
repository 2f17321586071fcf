"""Which columns of a table say what was rated and by whom, and which could hold the ratings."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from conversations.formats.answers import LONGEST_LABEL
from conversations.formats.cells import MISSING, is_score, listed, plain, shown, to_score
from conversations.formats.grids import Grid
from conversations.formats.options import Layout, MappingNeeded, Reading, ReadOptions, Unrecognised
from conversations.formats.rating_tables import headings as words
from conversations.formats.speakers import ASSISTANT_FIELDS, USER_FIELDS

OF_AN_ITEM = ("item", "id", "turn", "dimension", "occasion", "context", "unit", "rubric", "status")
FEW_ROWS = 10  # In fewer, a pattern among the cells may be chance.
ROLES = {
    "id": "names what was rated",
    "item": "tells apart the items of one conversation",
    "rater": "names the rater",
    "dimension": "names the question",
    "turn": "numbers the turn",
    "occasion": "numbers a rater's repeats",
    "status": "says whether a row counts",
    "score": "holds ratings too",
    "ignore": "is left out",
}


@dataclass(frozen=True, eq=False)
class Column:
    at: int
    heading: str
    cells: list[str]  # of the first rows

    @cached_property
    def name(self) -> str:
        return plain(self.heading)

    @cached_property
    def answers(self) -> set[str]:
        return {cell for cell in set(self.cells) if cell.casefold() not in MISSING}

    @cached_property
    def is_numeric(self) -> bool:
        filled = [cell for cell in self.cells if cell in self.answers]
        return bool(filled) and 2 * sum(map(is_score, filled)) >= len(filled)

    @cached_property
    def numbers(self) -> dict[int, float]:
        """By row."""
        return {row: to_score(cell) for row, cell in enumerate(self.cells) if is_score(cell)}

    @cached_property
    def is_prose(self) -> bool:
        return any(len(cell) > LONGEST_LABEL or "\n" in cell for cell in self.answers)

    @property
    def repeats(self) -> bool:
        return len(self.answers) < 0.8 * sum(map(bool, self.cells))

    def shares_answers(self, columns: Sequence["Column"]) -> bool:
        return any(self.answers & other.answers for other in columns if other is not self)

    def follows(self, others: Sequence["Column"]) -> bool:
        """Whether rows that are alike in the other columns are always alike in this one."""
        return count_different([*others, self]) == count_different(others)


def count_different(columns: Sequence[Column]) -> int:
    return len(set(zip(*(column.cells for column in columns), strict=True))) or 1


class Meanings:
    """`named` are the columns with a meaning. `scores` could hold ratings, and `spare` is every one not named."""

    def __init__(self, grid: Grid, options: ReadOptions) -> None:
        rows = [row for _, row in grid.sample if sum(map(bool, row)) > 1 and not _is_total(row)]
        self.columns = [Column(at, name, [row[at].strip() for row in rows]) for at, name in enumerate(grid.headings)]
        self.rows = len(rows)
        self.named: dict[str, Column] = {}
        self.chosen_scores: list[Column] = []
        self.spare: list[Column] = []
        self._take_wishes(options)
        self.chosen = set(self.named)  # the meanings that the user gave
        self._recognise(wants_value=options.layout != Layout.WIDE and not grid.has_a_column_a_question)
        self.scores = self.chosen_scores or [column for column in self.spare if self._could_be_scores(column, grid)]

    def _take_wishes(self, options: ReadOptions) -> None:
        wishes = {plain(heading): meaning for heading, meaning in options.columns.items()}
        for column in self.columns:
            wish = wishes.pop(column.name, "")
            if wish == "score":
                self.chosen_scores.append(column)
            elif wish in self.named:
                raise MappingNeeded("two columns were given one meaning; give it to only one.", columns=self.headings)
            elif wish in words.MEANINGS or wish.startswith("by_"):
                self.named[wish] = column
            elif not wish and (column.heading or column.answers):
                self.spare.append(column)
        absent = [name for name, wish in wishes.items() if wish != "ignore"]
        if absent and options.ratings_only:
            raise Unrecognised(f"there is no column {listed(absent)}; choose from {listed(self.headings)}.")

    def _recognise(self, wants_value: bool) -> None:
        subgroups = {column.name: (re.escape(column.name),) for column in self.spare if column.name.startswith("by_")}
        for meaning, patterns in (words.MEANINGS | subgroups).items():
            if meaning in self.named or (meaning == "value" and (self.chosen_scores or not wants_value)):
                continue
            for pattern in patterns:
                found = [column for column in self.spare if re.fullmatch(pattern, column.name)]
                found = [column for column in found if self._fits(meaning, column)]
                if len({column.name for column in found}) < len(found):
                    raise MappingNeeded(f"the columns {listed(c.heading for c in found)} have one name; rename one.")
                if found and (meaning != "value" or len(found) == 1):  # A score beside a label is two questions.
                    self.named[meaning] = found[0]
                    self.spare.remove(found[0])
                    break

    def _fits(self, meaning: str, column: Column) -> bool:
        """Some headings have other uses: `clinician` may be one rater's scores, and `question` the user's words."""
        items = self.items
        if meaning == "id" and column.name == "unit":  # Krippendorff's word for an item
            return "item" not in self.named
        if meaning == "id":
            return not column.is_prose and not any(": " in cell for cell in column.answers)
        if meaning == "context":
            return not column.is_prose and (column.repeats or self.rows < FEW_ROWS)
        if meaning == "dimension" and column.name == "scale":  # It names a questionnaire, or gives a range.
            return len(column.answers) > 1 and all(cell[0].isalpha() for cell in column.answers)
        if meaning == "dimension" and column.name.startswith("question"):
            return not (items and column.follows(items) and all(item.follows([column]) for item in items[:1]))
        if meaning == "rater" and re.fullmatch(words.VAGUE_RATER, column.name):
            if column.name == "user" and any(other.name in ("assistant", "bot", "chatbot") for other in self.columns):
                return False
            has_values = any(re.fullmatch("value|score|rating|label", other.name) for other in self.columns)
            describes_items = bool(items) and column.follows(items) and len(column.answers) > 1
            is_a_name = has_values or not (column.is_numeric or describes_items or column.shares_answers(self.spare))
            return bool(column.answers - {"anonymous"}) and not column.is_prose and is_a_name
        return True

    def _could_be_scores(self, column: Column, grid: Grid) -> bool:
        if words.NO_SCORE.fullmatch(column.name) or column.is_prose or (grid.is_whole and not column.answers):
            return False
        others = (other for other in self.spare if other is not column)
        is_a_side = column.name in (*USER_FIELDS, *ASSISTANT_FIELDS) and not column.is_numeric
        if is_a_side and any(other.name in USER_FIELDS for other in self.columns):
            return column.shares_answers(self.spare)  # Else it holds a conversation's words.
        if column.name in ("min", "max"):  # Max is a rater, unless other summaries stand beside him.
            return not any(other.name in ("min", "max") or words.SUMMARY.fullmatch(other.name) for other in others)
        return column.is_numeric or column.repeats or len(column.answers) <= 11

    @property
    def headings(self) -> list[str]:
        return [column.heading for column in self.columns if column.heading]

    @property
    def items(self) -> list[Column]:
        """The columns that together say what was asked about."""
        return [self.named[meaning] for meaning in OF_AN_ITEM if meaning in self.named]

    def check_rater(self) -> None:
        """A heading such as `name` stands over raters only where something else shows it."""
        rater = self.named.get("rater")
        if not (rater and self.items and re.fullmatch(words.ANYONES, rater.name)) or "rater" in self.chosen:
            return
        asked = [plain(found[0]) for score in self.scores if (found := words.QUESTION.search(score.heading))]
        has_questions = 0 < len(set(asked)) == len(asked)  # risk_Ann and risk_Bo are one question
        is_long = "value" in self.named and (rater.name != "name" or "dimension" in self.named)
        is_shown = has_questions or is_long or words.are_raters(rater.answers) or self.is_survey
        if not is_shown or (rater.name == "name" and words.are_questions(rater.answers)):
            raise self.ask_about(rater, "may or may not name the raters", ["rater", *self.open_roles(rater), "ignore"])

    @property
    def is_survey(self) -> bool:
        return self.headings[:1] == ["Timestamp"] or any(column.name == "responseid" for column in self.columns)

    def check_nothing_is_pooled(self) -> None:
        """Ask about a column that tells apart rows which would otherwise be taken for one item's."""
        if self.item_is_part_of_id and "item" not in self.chosen:
            doubt = "comes again in several conversations"
            question = self.ask_about(self.named["item"], doubt, ["item", "dimension", "turn"])
            if "rater" not in self.named:  # In an experiment, a subject is whoever does the rating.
                question.readings += self.ask_about(self.named["id"], doubt, ["rater"]).readings
            raise question
        for meaning in ("cluster", "target", "study"):  # Each describes an item, unless it is part of the item's name.
            if self.items and meaning in self.named.keys() - self.chosen and self._divides_items(self.named[meaning]):
                column = self.named[meaning]
                raise self.ask_about(column, "varies among one item's ratings", [*self.open_roles(column), "ignore"])
        raters = [self.named["rater"]] if "rater" in self.named else []
        keys = self.items + raters
        ratings = count_different(keys)
        has_clashes = bool(keys) and count_different([*keys, *self.scores]) > ratings
        for column in sorted(self.spare, key=lambda column: len(column.answers)) if keys else ():
            if column.is_prose or not column.repeats or [column] == self.scores:
                continue
            finer = [*keys, column]
            may_be_a_key = has_clashes and (column not in self.scores or ratings < 0.8 * self.rows)
            if may_be_a_key and count_different(finer) == count_different([*finer, *self.scores]):
                doubt = "tells apart rows that are otherwise for the same rating"
                raise self.ask_about(column, doubt, self.open_roles(column))
            if self._numbers_rows and count_different([column, *raters]) == self.rows:
                if column not in self.scores or not column.is_numeric:
                    raise self.ask_about(column, "may be what was rated", ["id", "ignore"])
            elif self.items and column not in self.scores and self._might_divide_items(column, raters):
                roles = [*self.open_roles(column), "score", "ignore"]
                raise self.ask_about(column, "varies among one item's ratings", roles)

    @property
    def item_is_part_of_id(self) -> bool:
        named = self.named
        return {"item", "id"} <= named.keys() and "turn" not in named and not named["id"].follows([named["item"]])

    @property
    def _numbers_rows(self) -> bool:
        """Whether the column called id may be no more than that."""
        has_raters = "rater" in self.named and len(self.named["rater"].answers) > 1
        return (
            has_raters and [column.name for column in self.items] == ["id"] and len(self.items[0].answers) == self.rows
        )

    def _divides_items(self, column: Column) -> bool:
        """Vail's own export, which names the rubric, may have one item in several studies."""
        return "rubric" not in self.named and all(column.cells) and not column.follows(self.items)

    def _might_divide_items(self, column: Column, raters: list[Column]) -> bool:
        if column.follows(self.items):
            return False
        is_shared = count_different([*self.items, column]) < count_different([*self.items, *raters])
        if words.MIGHT_DIVIDE_ROWS.fullmatch(column.name):
            return is_shared or not column.name.endswith(("id", "instance", "event_name"))
        describes_raters = not is_shared or words.OF_A_RATER.fullmatch(column.name)
        return not words.NO_SCORE.fullmatch(column.name) and not (column.follows(raters) and describes_raters)

    def open_roles(self, column: Column) -> list[str]:
        roles = ["rater", "dimension", *(["turn", "occasion"] if column.is_numeric else [])]
        if "item" not in self.named:
            roles.insert(0, "item" if "id" in self.named else "id")
        if any(words.NOT_DONE.fullmatch(plain(answer)) for answer in column.answers):
            roles.insert(0, "status")
        return [role for role in roles if role not in self.named]

    def ask_about(self, column: Column, doubt: str, roles: list[str]) -> MappingNeeded:
        readings = []
        for role in roles:
            headings = [score.heading for score in self.scores] if role == "score" else []
            columns = dict.fromkeys([*headings, column.heading], role)
            readings.append(Reading(f"{shown(column.heading)} {ROLES[role]}", {"columns": columns}))
        return MappingNeeded(f"the column {shown(column.heading)} {doubt}; say what it is.", readings=readings)


def _is_total(row: list[str]) -> bool:
    return bool(words.SUMMARY.fullmatch(plain(row[0])))
