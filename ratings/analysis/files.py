"""Reading a ratings file, as people save it, into the long table."""

import re
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from conversations.errors import InputError
from ratings.analysis.file_cells import plain, read_cells
from ratings.analysis.file_layout import known_headings, long_text
from ratings.analysis.file_values import (
    MISSING,
    ValueReader,
    each,
    fault,
    is_number,
    refuse_ambiguous_numbers,
    scale_ends,
    shown,
    to_number,
)

QUESTION = ("dimension", "unit", "context", "rubric")
VOCABULARY = {
    "kind": ("human", "judge"),
    "level": ("nominal", "ordinal", "interval", "ratio", "turn"),
    "unit": ("turn", "conversation"),
    "context": ("alone", "history", "whole"),
}
USUAL_MISSING_CODES = (-9999, -999, -99, -9, 99, 999, 9999)
MODEL_NAME = re.compile(r"^(ai|judge)$|(?<![a-z])llm|gpt|claude|gemini|llama", re.IGNORECASE)
ROUNDED_ID = re.compile(r"[0-9](?:[.,]([0-9]+))?E\+[0-9]{2}", re.IGNORECASE)


def read_ratings(
    path: Path | str,
    *,
    columns: dict[str, str] | None = None,
    missing: Sequence[str] = (),
    labels: Sequence[str] = (),
    layout: str | None = None,
    scale: str | None = None,
    sheet: str | None = None,
) -> pd.DataFrame:
    """The long table, indexed by the file's row numbers. `attrs["notes"]` lists what the user should know.

    `columns` maps our name to the file's (an empty one ignores the column), `missing` adds codes for missing,
    `labels` orders text labels from lowest to highest, and `scale` applies to rows that declare none.
    """
    if scale and not scale_ends(scale):
        raise InputError(f"The scale {shown(scale)} is not two whole numbers, lowest first; write it like 1:10.")
    notes: list[str] = []
    columns = {plain(ours): theirs.strip() for ours, theirs in (columns or {}).items()}
    cells = read_cells(Path(path), known_headings(columns), sheet, notes)
    name = cells.name
    table = long_text(cells, columns, layout, notes).rename_axis("row")
    reader = ValueReader(name, cells.separator, missing, labels)
    del cells  # the raw grid is the largest thing in memory

    _check_ids(table, name, notes)
    _note_likely_judges(table, notes)
    _read_descriptions(table, reader)
    _declare_scale(table, scale, notes)
    _read_values(table, reader, notes)
    counted = _counted(table, name, notes)
    _refuse_duplicates(counted, name)
    _refuse_off_scale(counted, name)
    _note_likely_missing_codes(counted, notes)

    table = table.astype({column: "str" for column in table if table[column].dtype == object})
    table.attrs["notes"] = list(dict.fromkeys(notes))
    return table


def _check_ids(table: pd.DataFrame, name: str, notes: list[str]) -> None:
    for column in table.columns.intersection(["item", "rater", "cluster", "dimension"]):
        ids = table[column].unique()
        rounded = {cell: len(found[1] or "") for cell in ids if "+" in cell and (found := ROUNDED_ID.fullmatch(cell))}
        if rounded and max(rounded.values()) < 12:
            problem = "is an id that a spreadsheet has rounded; format the column as text and enter the ids again"
            raise fault(name, table[column], rounded, problem)
        if rounded:
            notes.append(f"Long {column} ids are stored as numbers, which may have lost their last digits.")
        if len({cell.casefold() for cell in ids}) < len(ids):
            spellings: dict[str, str] = {}
            other = next(cell for cell in ids if spellings.setdefault(cell.casefold(), cell) != cell)
            notes.append(
                f"The {column}s {shown(spellings[other.casefold()])} and {shown(other)} differ only in letter case, "
                "and were kept apart."
            )


def _note_likely_judges(table: pd.DataFrame, notes: list[str]) -> None:
    if "kind" not in table and (model := next(filter(MODEL_NAME.search, table["rater"].unique()), None)):
        notes.append(f"{shown(model)} counts as a human; if it is a model, use a long file with the kind 'judge'.")


def _read_descriptions(table: pd.DataFrame, reader: ValueReader) -> None:
    """Bring the optional columns to their one spelling and type."""

    def convert(column: str, parse: Callable[[str], object], expected: str, blank: object = "") -> None:
        if column not in table:
            return
        cells = table[column]
        parsed = {cell: blank if cell.casefold() in MISSING else parse(cell) for cell in cells.unique()}
        if wrong := [cell for cell, result in parsed.items() if result is None]:
            problem = f"is not a valid {column}; write {expected}, or ignore the column with --column {column}="
            raise fault(reader.name, cells, wrong, problem + "''")
        table[column] = each(cells, parsed.get, object if isinstance(blank, str) else type(blank))

    if "weight" in table:
        weights = filter(is_number, table["weight"].unique())
        refuse_ambiguous_numbers(reader.name, table["weight"], weights, reader.separator)
    convert("kind", lambda cell: _term("kind", cell), "human or judge", "human")
    convert("level", lambda cell: _term("level", cell), "nominal, ordinal, interval or ratio")
    convert("unit", lambda cell: _term("unit", cell) or cell, "turn or conversation")
    convert("context", lambda cell: _term("context", cell) or cell, "alone, history or whole")
    convert("status", plain, "scored")
    convert("scale", _scale, "it like 1:10")
    convert("severe", _severe, "it like >=7 or <=4")
    convert("weight", lambda cell: to_number(cell) if to_number(cell) > 0 else None, "a number above 0", np.nan)
    convert("occasion", _occasion, "1 for a first rating and 2 or more for a repeat", 1)


def _term(column: str, cell: str) -> str | None:
    return cell.casefold() if cell.casefold() in VOCABULARY[column] else None


def _scale(cell: str) -> str | None:
    ends = scale_ends(cell)
    return f"{ends[0]}:{ends[1]}" if ends else None


def _severe(cell: str) -> str | None:
    rule = cell.replace(" ", "").replace("≥", ">=").replace("≤", "<=")
    return rule if re.fullmatch(r"[<>]=-?[0-9]+(\.[0-9]+)?", rule) else None


def _occasion(cell: str) -> int | None:
    number = to_number(cell)
    return int(number) if 1 <= number < 1e9 and number.is_integer() else None


def _declare_scale(table: pd.DataFrame, scale: str | None, notes: list[str]) -> None:
    if not scale:
        return
    scale = _scale(scale)
    if "scale" not in table:
        table["scale"] = pd.Series("", index=table.index, dtype=object)
    if set(table["scale"].unique()) - {"", scale}:
        notes.append(f"Rows that declare their own scale keep it; {scale} applies to the rest.")
    undeclared = table["scale"] == ""
    if "level" in table:
        undeclared &= table["level"] != "turn"
    table.loc[undeclared.to_numpy(), "scale"] = scale


def _read_values(table: pd.DataFrame, reader: ValueReader, notes: list[str]) -> None:
    """Each question is read by itself, since one may have scores and the next yes or no."""
    keys = [column for column in (*QUESTION, "scale", "level") if column in table]
    groups = table.groupby(keys, sort=False).indices.values() if keys else [np.arange(len(table))]
    values = np.full(len(table), np.nan)
    declared = {
        column: table[column].to_numpy(object, copy=True) if column in table else np.full(len(table), "", object)
        for column in ("scale", "level")
    }
    for rows in filter(len, groups):
        cells = table["value"].iloc[rows]
        coding = reader.code(cells, declared["scale"][rows[0]], declared["level"][rows[0]])
        values[rows] = each(cells, coding.numbers.get, float)
        for column, implied in (("scale", coding.scale), ("level", coding.level)):
            declared[column][rows] = declared[column][rows[0]] or implied
        if coding.note:
            notes.append(coding.note)
    table["value"] = values
    for column, cells in declared.items():
        if (cells != "").any():
            table[column] = pd.Series(cells, index=table.index, dtype=object)


def _counted(table: pd.DataFrame, name: str, notes: list[str]) -> pd.DataFrame:
    counts = table["value"].notna().to_numpy()
    if not counts.any():
        raise InputError(f"{name} holds no ratings; add rows with an item, a rater and a value.")
    if "status" in table:
        scored = table["status"].isin(["", "scored"]).to_numpy()
        if (aside := counts & ~scored).any():
            statuses = ", ".join(map(shown, table["status"][aside].unique()[:10]))
            if not (counts & scored).any():
                raise InputError(
                    f"{name}: no rating counts, since each has a status other than 'scored' ({statuses}); "
                    "ignore that column with --column status=''."
                )
            notes.append(f"Values that do not count because of their status ({statuses}): {aside.sum():,}.")
        counts = counts & scored
    return table if counts.all() else table[counts]


def _refuse_duplicates(table: pd.DataFrame, name: str) -> None:
    keys = table[[column for column in ("item", "rater", *QUESTION, "occasion") if column in table]]
    repeated = keys.duplicated()
    if repeated.any():
        second = keys.iloc[int(repeated.argmax())]
        first = (keys == second).all(axis=1).idxmax()
        on = f" on {shown(second['dimension'])}" if second.get("dimension") else ""
        raise InputError(
            f"{name}, row {second.name}: {shown(second['rater'])} already rated {shown(second['item'])}{on} in row "
            f"{first}; remove one, or tell them apart with an occasion or a dimension column."
        )


def _refuse_off_scale(table: pd.DataFrame, name: str) -> None:
    if "scale" not in table:
        return
    codes, scales = pd.factorize(table["scale"])
    low, high = np.array([scale_ends(scale) or (np.nan, np.nan) for scale in scales])[codes].T
    values = table["value"].to_numpy()
    outside = (values < low) | (values > high)
    wrong = outside | (~np.isnan(low) & (values % 1 != 0))
    if wrong.any():
        at = int(wrong.argmax())
        problem = "is outside the scale" if outside[at] else "is not one of the whole numbers of the scale"
        advice = "declare it with --missing" if outside[at] else "declare no scale"
        raise InputError(
            f"{name}, row {table.index[at]}: {values[at]:.10g} {problem} {low[at]:.0f} to {high[at]:.0f} "
            f"(rater {shown(table['rater'].iloc[at])}); correct it, or {advice}."
        )


def _note_likely_missing_codes(table: pd.DataFrame, notes: list[str]) -> None:
    values = table["value"]
    suspect = values.isin(USUAL_MISSING_CODES).to_numpy()
    usual = values[~suspect].abs().max()
    for row, code in values[suspect].drop_duplicates().items():
        if abs(code) > 3 * usual or code < 0 <= values[~suspect].min():
            notes.append(
                f"{code:g} (first in row {row}) was read as a score; if it means missing, use --missing={code:g}."
            )
