"""Refuses what would pass for ratings or their headings: a row of totals, a table of counts, a missing header."""

from collections.abc import Iterable

from conversations.formats.cells import is_number, plain, shown, to_number
from conversations.formats.options import MappingNeeded
from conversations.formats.rating_tables.headings import SUMMARY
from conversations.formats.rating_tables.meanings import FEW_ROWS, Column, Meanings


def check_headings(headings: list[str]) -> None:
    numbers = [to_number(heading) for heading in headings if is_number(heading)]
    if len(numbers) > 1 and numbers != sorted(set(numbers)):
        raise MappingNeeded("this row looks like ratings; add a row of headings above it.")
    if len(set(headings)) < len(headings):
        raise MappingNeeded(f"two columns are called {shown(max(headings, key=headings.count))}; rename one.")


def ends_with_a_named_total(labels: Iterable[Column]) -> bool:
    """Such a row is left out as the rows are read, so it need not be refused."""
    return any(SUMMARY.fullmatch(plain(column.cells[-1])) for column in labels if column.cells)


def refuse_unlabelled_total(scores: Iterable[Column], rows_have_names: bool) -> None:
    """A last row with a name of its own is likely an item, so its fractions are doubted only if they are the means."""
    for column in scores:
        *above, last = [to_number(cell) for cell in column.cells if is_number(cell)] or [0]
        if len(above) < 3:
            return
        is_fraction = bool(last % 1) and not any(number % 1 for number in above)
        is_near_mean = abs(last - sum(above) / len(above)) <= 0.05
        is_summary = is_fraction and (is_near_mean or not rows_have_names)
        if not (last == sum(above) > max(above) or is_summary):
            return
    raise MappingNeeded("the last row looks like totals or means; delete it.")


def check_not_counts(meanings: Meanings) -> None:
    """Fleiss's kappa is worked out from a column for each answer, so every row adds up to the number of raters."""
    columns = [column for column in meanings.scores if column.is_numeric]
    sums = {sum(column.numbers.get(row, 0) for column in columns) for row in range(meanings.rows)}
    if meanings.rows >= FEW_ROWS and len(sums) == 1 and len(set(columns[0].answers if columns else ())) > 1:
        raise meanings.ask_about(
            columns[0], "may count the raters who gave one answer, which cannot be read", ["score"]
        )
