"""Whether a table's columns are raters, items or questions."""

import re
from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from conversations.formats.cells import listed, plain, shown
from conversations.formats.columns import unknown_columns
from conversations.formats.grids import Grid
from conversations.formats.options import Layout, MappingNeeded, Reading, ReadOptions, Unrecognised
from conversations.formats.rating_tables import headings as words
from conversations.formats.rating_tables.headings import are_numbered, are_raters, split_headings
from conversations.formats.rating_tables.meanings import FEW_ROWS, Column, Meanings
from conversations.formats.rating_tables.not_ratings import (
    check_headings,
    check_not_counts,
    ends_with_a_named_total,
    refuse_unlabelled_total,
)
from conversations.formats.rating_tables.strays import unlike_raters

IN_WORDS = {
    Layout.WIDE: "Each column is a rater",
    Layout.TRANSPOSED: "Each row is a rater",
    Layout.PER_RATER: "The file or sheet is one rater's, and each column is a question",
    Layout.PER_QUESTION: "The file or sheet is one question, and each column is a rater",
}
Scores = dict[Column, dict[str, str]]
"""Each column of ratings, with what its heading or its file says of them: the item, the rater or the dimension."""


@dataclass(frozen=True)
class Arrangement:
    named: dict[str, Column]
    scores: Scores
    numbered: str  # the meaning, if any, that only a row's number gives
    notes: list[str]
    item_is_part_of_id: bool


def arrange(grid: Grid, options: ReadOptions) -> Arrangement:
    """Raises MappingNeeded, with the readings that fit, unless just one does."""
    meanings = Meanings(grid, options)
    meanings.check_rater()
    named = meanings.named
    value = named.pop("value", None)
    has_items = bool(named.keys() & {"item", "id"})
    if value:
        beside = [column for column in meanings.scores if column.is_numeric and "rater" not in named]
        if "rater" not in named and not options.layout:
            _check_no_rater_is_named(meanings)
        meanings.scores = [value]
        if beside and not options.layout:
            meanings.check_nothing_is_pooled()
            raise _ask_layout("no column names the rater", Layout.PER_RATER, Layout.WIDE)
    if not meanings.scores or (options.layout == Layout.LONG and not (value and "rater" in named)):
        raise unknown_columns(grid.headings, partly_known="rater" in named or bool(options.layout))
    if not (value or "rater" in named or options.ratings_only or options.layout or _look_like_ratings(meanings)):
        raise unknown_columns(grid.headings, partly_known=has_items)  # It may be conversations, oddly headed.
    check_headings([column.heading for column in meanings.scores])
    meanings.check_nothing_is_pooled()
    if has_items and "rater" in named and not _are_respondents(meanings, options):
        across, scores = "dimension", _questions(meanings, value)
    elif value and not has_items:
        raise unknown_columns(grid.headings, partly_known="rater" in named)
    else:
        across, scores = _without_raters_and_items(meanings, value, grid, options)
    _name_question_after_table(scores, "dimension" in named, grid, options)
    numbered = {"item": "rater"}.get(across, "id")
    if numbered in named or (numbered == "id" and "item" in named):
        numbered = ""
    if numbered or (grid.is_whole and len(scores) > 1 and not ends_with_a_named_total(named.values())):
        refuse_unlabelled_total(scores, rows_have_names=not numbered)
    if across == "rater" and not meanings.chosen_scores:
        check_not_counts(meanings)
    notes = _notes(meanings, scores, "" if value else across, numbered)
    return Arrangement(named, scores, numbered, notes, meanings.item_is_part_of_id)


def _look_like_ratings(meanings: Meanings) -> bool:
    scores = meanings.scores
    if meanings.chosen_scores or any(words.QUESTION.search(column.heading) for column in scores):
        return True
    numeric = sum(column.is_numeric for column in scores)
    shared = any(first.answers & second.answers for first, second in combinations(scores, 2))
    return shared or numeric > 1 or numeric == len(meanings.spare)


def _are_respondents(meanings: Meanings, options: ReadOptions) -> bool:
    """In a survey's export the id is that of a response, and the items are in the columns."""
    id_ = meanings.named.get("id")
    one_each = id_ and re.fullmatch(words.VAGUE_ID, id_.name) and not (id_.repeats or meanings.named["rater"].repeats)
    numbered = meanings.rows > 1 and are_numbered([column.heading for column in meanings.scores])
    return bool(id_ and not id_.repeats and options.layout == Layout.TRANSPOSED) or bool(one_each and numbered)


def _questions(meanings: Meanings, value: Column | None) -> Scores:
    """Words that all of an item's raters share, or that one rater always gives, describe the item or the rater."""
    describers = []
    if len(meanings.scores) > 1 and "rater" in meanings.named and not meanings.chosen_scores:
        candidates = (meanings.items, [meanings.named["rater"]])
        describers = [keys for keys in candidates if keys[0].repeats and len(keys[0].answers) > 1]
    scores: Scores = {}
    for column in meanings.scores:
        describes = any(map(column.follows, describers)) and not words.QUESTION.search(column.heading)
        if describes and not column.is_numeric:
            continue
        if describes and len(column.answers) > 2 and meanings.rows >= 2 * FEW_ROWS:
            roles = ["ignore", "score", *meanings.open_roles(column)]
            raise meanings.ask_about(column, "never varies within an item, or for a rater", roles)
        scores[column] = {} if column is value else {"dimension": column.heading}
    return scores


def _without_raters_and_items(
    meanings: Meanings, value: Column | None, grid: Grid, options: ReadOptions
) -> tuple[str, Scores]:
    """One column at most names the rows. Returns what the other columns are."""
    named = meanings.named
    labels = named.get("rater") or named.get("item") or named.get("id") or _find_labels(meanings)
    layout = options.layout or (Layout.PER_RATER if value else _find_layout(meanings, labels, grid, options))
    if layout == Layout.TRANSPOSED:
        for meaning in ("item", "id"):
            named.pop(meaning, None)
        named |= {"rater": labels} if labels else {}
        if not meanings.chosen_scores:
            meanings.scores = [column for column in meanings.scores if not _describes_respondent(column)]
        return "item", _members(meanings, "item", options)
    if labels and not named.keys() & {"item", "id"}:
        named["id"] = named.pop("rater", labels)
    if layout != Layout.PER_RATER:
        return "rater", _members(meanings, "rater", options)
    sheet = grid.source.sheet
    if not options.layout and (words.QUESTION.search(sheet) or re.search(r"(?i)round|wave|part", sheet)):
        raise _ask_layout("no column names the rater", Layout.PER_RATER)
    title = plain(sheet or grid.source.stem.rpartition("/")[2])
    if not options.layout and words.OF_THE_PANEL.fullmatch(title):
        raise Unrecognised("by its name it is no one rater's; to count it as one, give the layout per-rater.")
    if not (options.layout or value):
        _check_no_rater_is_named(meanings)
    rater = "/".join(filter(None, [grid.source.stem, sheet]))
    return "dimension", {column: said | {"rater": rater} for column, said in _questions(meanings, value).items()}


def _describes_respondent(column: Column) -> bool:
    return bool(words.OF_A_RATER.fullmatch(column.name)) and not are_numbered([column.heading])


def _check_no_rater_is_named(meanings: Meanings) -> None:
    """Before a file is taken to be one rater's."""
    for column in meanings.scores:
        if not (column.is_numeric or words.QUESTION.search(column.heading)):
            raise meanings.ask_about(column, "may name the rater", ["rater", "ignore"])


def _find_labels(meanings: Meanings) -> Column | None:
    """A first column that has another name in each row. Words are preferred to a program's row numbers."""
    first = [column for column in meanings.spare if column.at < 2 and column.answers and not column.repeats]
    for column in first:
        shared = column.shares_answers(meanings.scores)
        if not (column.is_numeric or shared or column.is_prose or column.name == "timestamp"):
            meanings.scores = [score for score in meanings.scores if score is not column]
            return column
    return next((column for column in first if words.ROW_NUMBER.fullmatch(column.name)), None)


def _find_layout(meanings: Meanings, labels: Column | None, grid: Grid, options: ReadOptions) -> Layout:
    named = meanings.named
    headings = [column.heading for column in _of_one_kind(meanings.scores)]
    has_id = bool(named.keys() & {"item", "id"})
    # In a folder or a workbook, a table of numbers may be anything.
    is_wanted = options.ratings_only or not (grid.source.depth or grid.source.sheet)
    if len(headings) < 2 and labels and len(meanings.scores) > 1:
        _check_no_rater_is_named(meanings)
    if len(headings) < 2 and not (has_id and (meanings.scores[0].is_numeric or words.QUESTION.search(headings[0]))):
        raise unknown_columns(grid.headings, partly_known=bool(named.keys() & {"rater", "item"}))
    if options.headings:
        return Layout.TRANSPOSED if "{item}" in options.headings else Layout.WIDE
    raters_named = all(words.NAMES_A_RATER.search(heading) for heading in headings)
    is_series = len(headings) > 1 and are_numbered(headings) and not raters_named
    is_survey = not has_id and any(column.name in ("timestamp", "responseid") for column in meanings.columns)
    rows_are_raters = "rater" in named or is_survey or bool(labels and are_raters(labels.answers))
    may_name_items = labels and labels.name == "name" and not is_survey and meanings.rows > len(headings)
    if rows_are_raters and is_series and not may_name_items:
        return Layout.TRANSPOSED
    if not (has_id or raters_named or rows_are_raters or is_wanted):
        raise unknown_columns(grid.headings, partly_known=False)
    if rows_are_raters or not (raters_named or _rows_are_items(meanings, labels, len(headings), is_series)):
        asking = [Layout.PER_RATER] if has_id and any(map(words.QUESTION.search, headings)) else []
        raise _ask_layout("the raters could be its rows or its columns", Layout.WIDE, Layout.TRANSPOSED, *asking)
    return Layout.WIDE if raters_named else _raters_or_questions(headings, has_id, grid)


def _rows_are_items(meanings: Meanings, labels: Column | None, columns: int, is_series: bool) -> bool:
    """Items outnumber raters as a rule, and are numbered where raters are named."""
    has_id = labels in meanings.named.values()
    are_like_items = labels is None or are_numbered(labels.answers)
    is_flat = 1 < meanings.rows < columns
    if labels and has_id and not re.fullmatch(words.VAGUE_ID, labels.name):
        return are_like_items or not is_flat
    return not (is_series or is_flat) and (has_id or are_like_items)


def _raters_or_questions(headings: list[str], has_id: bool, grid: Grid) -> Layout:
    questions = [heading for heading in headings if words.QUESTION.search(heading)]
    if questions:
        asked = {parts.question for parts in split_headings(headings, "rater", "").values()}
        if len(asked) > 1:
            return Layout.WIDE
        if asked == {""} and questions == headings and has_id:
            return Layout.PER_RATER
    elif len(headings) > 1 or plain(headings[0]) == plain(grid.source.sheet or grid.source.stem):
        first_with_them = grid.source.earlier_tables.setdefault(frozenset(map(plain, headings)), grid.source.name)
        if first_with_them == grid.source.name or words.QUESTION.search(grid.source.sheet):
            return Layout.WIDE
        layouts = [Layout.PER_RATER, Layout.PER_QUESTION, Layout.WIDE]
        raise _ask_layout("another file or sheet has the same columns", *layouts)
    raise _ask_layout(f"{listed(questions or headings)} could name raters or questions", Layout.WIDE, Layout.PER_RATER)


def _of_one_kind(columns: list[Column]) -> list[Column]:
    """A column of words among columns of numbers is no rater's, and nor is the reverse."""
    numeric = [column for column in columns if column.is_numeric]
    worded = [column for column in columns if column.answers and not column.is_numeric]
    odd = worded if len(numeric) >= min(len(worded), 2) else numeric
    return [column for column in columns if column not in odd]


def _members(meanings: Meanings, member: str, options: ReadOptions) -> Scores:
    headings = [column.heading for column in meanings.scores]
    split = split_headings(headings, member, options.headings)
    by_question = defaultdict(list)
    for column in meanings.scores:
        if column.heading in split:
            by_question[split[column.heading].question].append(column)
        elif column.is_numeric and not options.headings:
            raise meanings.ask_about(column, "is not headed like the others", ["ignore"])
    scores: Scores = {}
    for question, columns in by_question.items():
        if not meanings.chosen_scores:
            columns = _of_one_kind(columns)
            _check_alike(meanings, columns, member)
        scores |= {column: {member: split[column.heading].member, "dimension": question} for column in columns}
    return scores


def _check_alike(meanings: Meanings, columns: list[Column], member: str) -> None:
    if member == "rater":
        odd = unlike_raters(columns)
    elif are_numbered([column.heading for column in columns]):
        odd = [column for column in columns if not are_numbered([column.heading])]
    else:
        odd = []
    if odd:
        meanings.scores = [column for column in meanings.scores if column in columns or column.is_numeric]
        roles = ["ignore", "score"] if meanings.items or member == "item" else ["ignore", "score", "id"]
        raise meanings.ask_about(odd[0], f"is unlike the other {member}s' columns", roles)


def _name_question_after_table(scores: Scores, has_dimension: bool, grid: Grid, options: ReadOptions) -> None:
    has_raters = not any(said.get("rater", "").endswith(f"/{grid.source.sheet}") for said in scores.values())
    is_unnamed = not has_dimension and not any(said.get("dimension") for said in scores.values())
    if options.layout == Layout.PER_QUESTION or (
        has_raters and is_unnamed and words.QUESTION.search(grid.source.sheet)
    ):
        for said in scores.values():
            said["dimension"] = f"{grid.source.sheet or grid.source.stem} {said.get('dimension', '')}".strip()


def _notes(meanings: Meanings, scores: Scores, across: str, numbered: str) -> list[str]:
    notes = []
    for meaning, column in meanings.named.items():
        if meaning in ("id", "rater", "dimension") and column.name != meaning and "unit" not in meanings.named:
            notes.append(f"The column {shown(column.heading)} was read as the {meaning}.")
    if across:
        notes.append(f"Each of these columns was read as one {across}: {listed(c.heading for c in scores)}.")
    if numbered:
        notes.append(f"No column names the {numbered.replace('id', 'item')}, so the rows were numbered from 1.")
    used = {*scores, *meanings.named.values()}
    unread = [column.heading or f"column {column.at + 1}" for column in meanings.spare if column not in used]
    if set(unread) - {"batch", "split", "imported"}:  # Vail's own export has these.
        notes.append(f"These columns were not read as ratings: {listed(unread)}.")
    return notes


def _ask_layout(doubt: str, *layouts: Layout) -> MappingNeeded:
    readings = [Reading(IN_WORDS[layout], {"layout": layout.value}) for layout in layouts]
    return MappingNeeded(f"{doubt}; say how the table is laid out.", readings=readings)
