"""Conversations in a table: a row a message, a row a turn, or a row a whole transcript."""

import re
from collections import ChainMap, Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import cast

from conversations.errors import InputError
from conversations.formats import cells, limits, messages, plain_text, trees
from conversations.formats.cells import listed, plain
from conversations.formats.chats import whole_number
from conversations.formats.columns import LAYOUTS, REAL_USERS, Columns
from conversations.formats.encoded import OPENS_AS_OBJECT, OPENS_AS_STRUCTURE, UNSAVED, decoded
from conversations.formats.gaps import DAYS_LATER, days_in_cell
from conversations.formats.grids import Grid, Rows
from conversations.formats.options import MappingNeeded, ReadOptions
from conversations.formats.payloads import Side, messages_in
from conversations.formats.prompts import messages_in_prompt
from conversations.formats.row_order import Group, in_order
from conversations.formats.speakers import field_named, role_of, unknown_speakers
from conversations.formats.spool import Spool
from conversations.formats.times import TIME, iso_time
from conversations.formats.transcript import (
    CUT_OFF,
    GREETING,
    TOOL_CALLS,
    UNKNOWN_TARGET,
    BadRecord,
    Notice,
    Record,
    Role,
    Transcript,
    Utterance,
)

FORMATS = {
    "messages": "Table, a row a message",
    "turns": "Table, a row a turn",
    "transcripts": "Table, a row a conversation",
}
KIND_OF_ROW = re.compile(r"((message|content|event|item|part)_?)?(type|kind)")
CONTINUED = re.compile(r"content_([2-9]|[1-9][0-9]+)")  # Vail's workbooks carry a long message on in these


def read_conversations(grid: Grid, columns: Columns, options: ReadOptions) -> Iterator[Record]:
    rows = grid.rows()
    sample = [row for _, row in grid.sample]
    if columns.layout == "messages" and not options.columns:
        ids, speakers = ({columns.cell(row, meaning) for row in sample} for meaning in ("id", "speaker"))
        numbers_messages = len(ids) == len(sample) and len(speakers) > 1 and "" not in ids
        if numbers_messages or ("id" not in columns.at and columns.others):
            raise MappingNeeded(
                f"none of {listed(columns.headings)} plainly says which conversation a row belongs to; "
                "say which column is the id, or if the table is one conversation, leave the other columns out.",
                columns=columns.headings,
            )
    if columns.layout == "turns":
        _check_turns(columns, sample)
    if grid.separator and {"target", "speaker"} <= columns.at.keys():  # as in Vail's own export
        rows = ((number, list(map(cells.unescaped, row))) for number, row in rows)
    in_json = frozenset(meaning for meaning in LAYOUTS[columns.layout] if _is_mostly_json(sample, columns, meaning))
    return _read(rows, replace(columns, in_json=in_json), f"{grid.source.name}, {grid.unit}", options)


def _check_turns(columns: Columns, sample: list[list[str]]) -> None:
    """Words that were said must not end up among the factors."""
    heading = columns.headings[columns.at["user"]]
    others = [columns.headings[at] for at in columns.others]
    if others and len(sample) > 1 and not any(columns.cell(row, "user").strip() for row in sample):
        problem = f"the column {heading!r} is empty; say which of {listed(others)} is the user, or leave them out."
        raise MappingNeeded(problem, columns=columns.headings)
    later = [other for other in others if re.sub(r"\d+", "1", other) == heading]  # user_2 beside user_1
    if later:
        raise InputError(f"{listed(later)} may be later turns; give each turn a row, or leave those columns out.")


def _is_mostly_json(sample: list[list[str]], columns: Columns, meaning: str) -> bool:
    return 2 * sum(bool(OPENS_AS_STRUCTURE.match(columns.cell(row, meaning))) for row in sample) > len(sample)


def _read(rows: Rows, columns: Columns, where: str, options: ReadOptions) -> Iterator[Record]:
    wordless: list[int] = []
    varying: set[str] = set()
    apart = columns.layout == "transcripts" or (columns.layout == "turns" and not columns.at.keys() & {"id", "turn"})
    if "id" not in columns.at and columns.layout != "transcripts":
        how = "each row" if apart else "the whole table"
        yield Notice(where.rpartition(", ")[0], f"No column holds an id, so {how} was read as one conversation.")
    keyed = _keyed(rows, columns, wordless)
    for key, group in ((key, [row]) for key, row in keyed) if apart else _grouped(keyed, where):
        try:
            yield from _branches(key, group, columns, where, options, varying)
        except InputError as error:
            yield BadRecord.of(f"{where} {group[0][0]}", error)
    if varying:
        kept = "These columns vary within a conversation, and were then kept with its messages, not as factors"
        yield Notice(where.rpartition(", ")[0], f"{kept}: {listed(sorted(varying))}.")
    if wordless:
        yield Notice(f"{where} {wordless[0]}", f"Rows that hold no message were left out: {len(wordless):,}.")


def _keyed(rows: Rows, columns: Columns, wordless: list[int]) -> Iterator[tuple[str, tuple[int, list[str]]]]:
    """Each row with its conversation's id, which may stand on its first row alone, as in merged cells."""
    key, written = "", 0
    for number, row in rows:
        own = columns.cell(row, "id").strip()
        if own:
            key, written = own, written + 1 if own == key else 1
        if any(columns.cell(row, meaning).strip() for meaning in LAYOUTS[columns.layout]):
            yield own or (key if written == 1 and columns.layout != "transcripts" else ""), (number, row)
        else:
            wordless.append(number)


def _grouped(keyed: Iterator[tuple[str, tuple[int, list[str]]]], where: str) -> Iterator[tuple[str, Group]]:
    """A product's log interleaves its conversations, so the rows are gathered in a scratch database on disk."""
    with Spool[tuple[int, list[str]]]() as by_id:
        for key, row in keyed:
            by_id.add(row, key, f"{where} {row[0]}")
        yield from by_id.groups()


def _branches(
    key: str, group: Group, columns: Columns, where: str, options: ReadOptions, varying: set[str]
) -> Iterable[Record]:
    """One conversation, unless its rows point to their parents."""
    notes: list[str] = []
    if columns.layout != "transcripts" and field_named(dict.fromkeys(columns.headings), trees.PARENTS[:-1]):
        nodes = [dict(zip(columns.headings, row[1], strict=False)) | {"": row} for row in group]
        if trees.is_tree(nodes) and columns.rater is None:
            paths = [[node[""] for node in path] for path in trees.paths_through(nodes, notes)]
            read = [_conversation(key, path, path, columns, where, options, varying) for path in paths]
            faults = [record for record in read if isinstance(record, BadRecord)]
            return faults[:1] or trees.family(cast(list[Transcript], read), notes)
    if "id" in columns.at and not key:
        raise InputError("the conversation's id is empty; fill it in on every row.")
    if len(group) > limits.MAX_MESSAGES:
        raise InputError(limits.TOO_MANY_MESSAGES)
    cells.refuse_rounded(key)
    rows = in_order(_said_once(group, columns), columns, options, notes)
    record = _conversation(key, group, rows, columns, where, options, varying)
    return [replace(record, notes=(*notes, *record.notes)) if isinstance(record, Transcript) else record]


def _conversation(
    key: str, group: Group, rows: Group, columns: Columns, where: str, options: ReadOptions, varying: set[str]
) -> Record:
    """`rows` are those of the group that were said, in their order."""
    place = f"{where} {group[0][0]}"
    notes: list[str] = []
    extra = [at for at in columns.others if not CONTINUED.fullmatch(columns.headings[at])]
    extra += [columns.at["time"]] if "time" in columns.at else []
    levels = {at: _levels(group, at) for at in extra}
    factors = {columns.factor(at): found[0] for at, found in levels.items() if len(found) == 1}
    said = [Utterance("system", prompt)] if (prompt := _constant(rows, columns, "system")) else []
    for number, row in rows:
        try:
            columns.check_width(row)
            spoken = _spoken(row, rows, columns, options, notes)
            days = days_in_cell(columns.cell(row, DAYS_LATER))
        except InputError as error:
            return BadRecord.of(f"{where} {number}", error)
        if days and spoken:
            spoken[0] = replace(spoken[0], notes=spoken[0].notes | {DAYS_LATER: days})
        hidden = {columns.headings[at]: row[at] for at in extra if len(levels[at]) > 1 and row[at].strip()}
        if "time" in columns.at and (time := iso_time(columns.cell(row, "time"))):
            hidden.pop(columns.headings[columns.at["time"]], None)
            spoken = [replace(message, notes={TIME: time} | message.notes) for message in spoken]
        varying.update(hidden)
        hidden |= {TOOL_CALLS: calls} if (calls := columns.cell(row, TOOL_CALLS)) else {}
        marks = {mark: True for mark in (CUT_OFF, GREETING) if _is_true(columns.cell(row, mark))}
        said += [replace(message, notes=message.notes | hidden | marks) for message in spoken]
    if columns.layout == "turns":
        said = _without_unanswered_end(said)
    target, family, parent, shared = (
        _constant(rows, columns, name) for name in ("target", "family", "parent", "shared_turns")
    )
    if parent and "shared_turns" not in columns.at:
        factors[columns.headings[columns.at["parent"]]], parent = parent, ""
    return Transcript(
        *(key, target or UNKNOWN_TARGET, factors, tuple(said), "" if family == key else family, place, tuple(notes)),
        parent=parent,
        details={"real_users": True} if any(_is_true(columns.cell(row, REAL_USERS)) for _, row in rows) else {},
        format=FORMATS[columns.layout],
        shared_turns=whole_number(shared or 0, "shared_turns"),
        script=columns.layout == "turns" and "assistant" not in columns.at,
    )


def _is_true(cell: str) -> bool:
    return cell.strip().casefold() not in {*cells.MISSING, "false", "no", "0", "0.0"}


def _said_once(group: Group, columns: Columns) -> Group:
    """A table that holds ratings too repeats the words for each rater."""
    if columns.rater is None:
        return group
    places = [meaning for meaning in ("turn", "position") if meaning in columns.at]
    by_rater = defaultdict[str, dict[tuple[object, ...], tuple[int, list[str]]]](dict)
    times = Counter[tuple[str, ...]]()
    for number, row in group:
        rater, words = row[columns.rater], [columns.cell(row, each) for each in (*places, *LAYOUTS[columns.layout])]
        times[rater, *words] += 1
        by_rater[rater][times[rater, *words], *words] = number, row
    if not places and len({tuple(own) for own in by_rater.values()}) > 1:
        return group  # Two people may have said the same thing.
    return sorted(ChainMap(*by_rater.values()).values())


def _without_unanswered_end(said: list[Utterance]) -> list[Utterance]:
    """A row a turn has a cell for the reply even when the user spoke last."""
    last = max((at for at, each in enumerate(said) if each.role == "assistant" and each.text.strip()), default=-1)
    return [each for at, each in enumerate(said) if at <= last or each.role != "assistant"]


def _levels(rows: Group, at: int) -> list[str]:
    """The column's different values, each in its commonest spelling."""
    spellings = Counter(row[at].strip() for _, row in rows).most_common()
    return list({cells.likeness(cell): cell for cell, _ in reversed(spellings) if cell}.values())


def _constant(rows: Group, columns: Columns, meaning: str) -> str:
    found = _levels(rows, columns.at[meaning]) if meaning in columns.at else []
    if len(found) > 1:
        heading = columns.headings[columns.at[meaning]]
        raise InputError(
            f"one conversation has {listed(sorted(found))} as its {meaning}; "
            f"give each conversation its own id, or read the column {heading!r} as a factor."
        )
    return min(found, default="")


def _spoken(row: list[str], rows: Group, columns: Columns, options: ReadOptions, notes: list[str]) -> list[Utterance]:
    if columns.layout == "turns":
        sides: tuple[Side, ...] = ("user", "assistant")
        if not columns.cell(row, "user").strip():
            notes.append("A row has no user message.")
            sides = ("assistant",)
        spoken = [(side, columns.cell(row, side)) for side in sides if side in columns.at]
        return [said for side, text in _paired(spoken) for said in _in_cell(text, side, columns, options, notes)]
    if columns.layout == "transcripts":
        text = columns.cell(row, "transcript")
        if OPENS_AS_OBJECT.match(text) or isinstance(decoded(text), list):
            return messages.utterances(messages_in(text, "user", options), options, notes)
        return plain_text.utterances(text, options, notes)
    if "speaker" not in columns.at:
        return messages.utterances([decoded(columns.cell(row, "text"))], options, notes)
    speaker = columns.cell(row, "speaker")
    if not speaker.strip():
        raise InputError("the speaker is empty; fill it in on every row.")
    if (role := role_of(speaker, options)) in (None, "text"):
        labels = (columns.cell(each, "speaker").strip() for _, each in rows)
        raise unknown_speakers(label for label in labels if label and role_of(label, options) in (None, "text"))
    text = columns.cell(row, "text") + "".join(
        row[at] for at in columns.others if CONTINUED.fullmatch(columns.headings[at])
    )
    if any(messages.is_unseen(row[at]) for at in columns.others if KIND_OF_ROW.fullmatch(plain(columns.headings[at]))):
        return [Utterance("tool", text)]
    is_exact = "target" in columns.at and not columns.in_json  # as in Vail's own export
    if role in ("user", "assistant") and not is_exact:
        return _in_cell(text, cast(Side, role), columns, options, notes)
    return [Utterance(cast(Role, role), text)]


def _paired(spoken: list[tuple[Side, str]]) -> list[tuple[Side, str]]:
    """Two lists of texts of one length are several turns."""
    lists = [texts for texts in (decoded(cell) for _, cell in spoken) if isinstance(texts, list)]
    if len(lists) < 2 or len(lists[0]) != len(lists[1]) or {type(text) for text in lists[0] + lists[1]} != {str}:
        return spoken
    return [(side, text) for turn in zip(*lists, strict=True) for (side, _), text in zip(spoken, turn, strict=True)]


def _in_cell(text: str, side: Side, columns: Columns, options: ReadOptions, notes: list[str]) -> list[Utterance]:
    """The words in one side's cell, which may be JSON. Among plain words, JSON that holds none was typed."""
    if UNSAVED.match(text) or (columns.layout == "turns" and side == "user" and messages_in_prompt(text, options)):
        return _latest(messages.utterances(messages_in(text, side, options), options, notes), side)
    if not OPENS_AS_STRUCTURE.match(text):
        return [Utterance(side, text)]
    try:
        said = messages.utterances(messages_in(text, side, options), options, notes)
    except InputError:
        if columns.in_json & {side, "text"}:
            raise
        notes.append("A message is JSON, and was kept as it is. Check that it is what was said.")
        return [Utterance(side, text)]
    return _latest(said, side)


def _latest(said: list[Utterance], side: Side) -> list[Utterance]:
    """What comes before the other side last spoke is history, which earlier rows hold."""
    others = [at for at, message in enumerate(said, 1) if message.role in {"user", "assistant"} - {side}]
    return said[max(others, default=0) :] or [Utterance(side, "")]
