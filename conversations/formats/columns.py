"""Which column of a table means what, if it holds conversations."""

import re
from dataclasses import dataclass
from functools import cached_property

from conversations.errors import InputError
from conversations.formats.cells import TOO_WIDE, is_score, listed, plain
from conversations.formats.encoded import decoded
from conversations.formats.gaps import DAYS_LATER
from conversations.formats.messages import has_speaker
from conversations.formats.options import MappingNeeded, ReadOptions, Unrecognised
from conversations.formats.speakers import (
    ASSISTANT_FIELDS,
    IDS,
    SPEAKER_FIELDS,
    TEXT_FIELDS,
    USER_FIELDS,
    USERS,
    role_of,
)
from conversations.formats.transcript import CUT_OFF, GREETING, TOOL_CALLS

# For each meaning, an earlier name is preferred.
NAMES = {
    "id": (*IDS, "conversation", "id", "item", "item_id", "session", "thread", "case_id", "case"),
    "speaker": (*SPEAKER_FIELDS, "who"),
    "text": TEXT_FIELDS[:-1],
    "user": (*USER_FIELDS, "context"),
    "assistant": ASSISTANT_FIELDS,
    "transcript": ("transcript", "full_conversation", "messages", "conversations", "dialogue", "dialog", "chat"),
    "system": ("system", "system_prompt"),
    "turn": ("turn", "turn_number", "turn_no", "turn_index", "turn_id", "response_id"),
    "position": ("position", "message_index", "message_number", "sequence", "seq", "order", "sort_order", "sort_index"),
    "time": (
        *("timestamp", "created_at", "sent_at", "time", "datetime", "date", "createdat", "create_time"),
        *("ts", "inserted_at", "date_sent", "datesent", "date_time", "sent_time", "message_time", "created"),
    ),
    "target": ("target", "model", "model_name", "chatbot", "bot"),
    "rater": (
        "rater",
        "rater_id",
        "rater_name",
        "annotator",
        "annotator_id",
        "coder",
        "reviewer",
        "clinician",
        "judge",
    ),
    "dimension": ("dimension", "criterion", "question", "metric"),
    "value": ("value", "score", "rating", "label"),
}
# A column called user may hold a name, and one called input only what an instruction is about.
RIVALS = dict.fromkeys(USERS, NAMES["text"]) | {"input": ("instruction",)}
REAL_USERS = "vail_real_users"
HEADINGS = {name for names in NAMES.values() for name in names} | {REAL_USERS, CUT_OFF, GREETING, DAYS_LATER}
FACTOR_PREFIX = "factor_"
LAYOUTS = {"messages": ("speaker", "text"), "turns": ("user", "assistant"), "transcripts": ("transcript",)}
OF_CONVERSATIONS = (
    *("system", "turn", "position", "time", "target", "family", "parent", "shared_turns"),
    *(TOOL_CALLS, CUT_OFF, GREETING, DAYS_LATER, REAL_USERS),
)
BOTH = (
    "the table holds both conversations and ratings; import it once with the column {0!r} left out, for the "
    "conversations, and once with it as the rater, for the ratings."
)
POSITION_LIKE = re.compile(r"(utterance|utt|message|msg|line|sequence|seq)_?(id|idx|index|no|nr|num|number|order)?")
VAGUE_POSITION = re.compile("index|idx|step|ordinal|n|no|nr|number")
SERIAL = re.compile(r"\s*\d+(\.0)?\s*|.*[^\da-fA-F]\d{1,6}|[a-f]\d{1,6}|")  # and so no hash or UUID
ID_LIKE = re.compile(r"(conv|convo|conversation|session|chat|thread|dialog|dialogue)(_(no|nr|num|number|key|uuid))?")


@dataclass(frozen=True)
class Columns:
    layout: str  # a key of LAYOUTS
    headings: list[str]
    at: dict[str, int]  # the position of each meaning that a column has
    others: list[int]
    in_json: frozenset[str] = frozenset()  # the meanings of the columns whose cells are mostly JSON

    def cell(self, row: list[str], meaning: str) -> str:
        return row[self.at[meaning]] if meaning in self.at else ""

    def check_width(self, row: list[str]) -> None:
        """Cells beyond the last heading are most often the rest of a text that held the separator."""
        if len(row) > self.width and any(cell.strip() for cell in row[self.width :]):
            raise InputError(TOO_WIDE)

    def factor(self, at: int) -> str:
        """Vail's own export puts a prefix before a name that would be read as something else."""
        heading = self.headings[at]
        return name if plain(name := heading.removeprefix(FACTOR_PREFIX)) in HEADINGS else heading

    @cached_property
    def rater(self) -> int | None:
        """The position of a column of raters, even of one that is ignored."""
        return next((at for at, heading in enumerate(self.headings) if plain(heading) in NAMES["rater"]), None)

    @cached_property
    def width(self) -> int:
        return max(at for at, heading in enumerate(self.headings, 1) if heading)


def find_columns(headings: list[str], sample: list[list[str]], options: ReadOptions) -> Columns | None:
    """None if it holds no conversations. `sample` is the first rows, each as wide as the headings."""
    names = [plain(heading) for heading in headings]
    if twice := [
        heading for heading, name in zip(headings, names, strict=True) if name in HEADINGS and names.count(name) > 1
    ]:
        raise InputError(f"the columns {listed(twice)} have one name; rename all but one.")
    wishes = {plain(heading): meaning for heading, meaning in options.columns.items()}
    mapped = {at: wishes[name] for at, name in enumerate(names) if name in wishes}
    given = {meaning: at for at, meaning in mapped.items() if meaning in NAMES}
    if len(given) < sum(meaning in NAMES for meaning in mapped.values()):
        raise MappingNeeded("two columns were given one meaning; give it to only one.", columns=headings)
    if set(mapped.values()) & {"rater", "value", "score"}:
        return None
    free = {name: at for at, name in enumerate(names) if name and at not in mapped}
    if "conversation" in free and any(re.search(r"[:：]\s", row[free["conversation"]]) for row in sample):
        given.setdefault("transcript", free.pop("conversation"))

    def claimed(*meanings: str) -> dict[str, int]:
        found: dict[str, int] = {}
        for meaning in meanings:
            known = (free[name] for name in NAMES.get(meaning, [meaning]) if name in free)
            at = given.get(meaning, next((at for at in known if at not in found.values()), None))
            if at is None and meaning == "id":
                at = next((at for name, at in free.items() if ID_LIKE.fullmatch(name)), None)
            if at is None and meaning == "position" and "turn" not in found:
                at = _find_position(free, found, sample)
            found |= {} if at is None else {meaning: at}
        return found

    def columns(layout: str, at: dict[str, int]) -> Columns:
        others = [n for n, name in enumerate(names) if name and n not in at.values() and mapped.get(n) != "ignore"]
        return Columns(layout, headings, at, others)

    rated = claimed("id", "rater", "value")
    asked = {layout: needed for layout, needed in LAYOUTS.items() if given.keys() & needed}
    long = {"id", "rater", "value"} <= rated.keys()
    for layout, needed in (asked or LAYOUTS).items():
        if (at := claimed(*needed, "id", *OF_CONVERSATIONS)).keys() >= set(needed):
            if layout == "turns" and not asked and _are_scores([at[meaning] for meaning in needed], sample):
                return None  # Raters may be called human and GPT.
            if not asked and (long or _repeats_for_raters(rated, [at[each] for each in needed], sample)):
                raise MappingNeeded(BOTH.format(headings[rated["rater"]]), columns=headings)
            for meaning in (meaning for meaning in needed if meaning not in given):
                words = RIVALS.get(names[at[meaning]], ()) if meaning == "user" else ()
                rivals = [headings[free[name]] for name in (*NAMES[meaning], *words) if name in free]
                _refuse_rivals(meaning, rivals, headings)
            return columns(layout, at)
    at = claimed("user", "id", *OF_CONVERSATIONS)
    if "user" in at and not long and (options.scripts or "user" in given):
        return columns("turns", at)
    at = claimed("text", "id", *OF_CONVERSATIONS)
    if "text" in at and sample and all(has_speaker(decoded(row[at["text"]])) for row in sample):
        return columns("messages", at)  # Each cell is a whole message, as in LangChain's table of histories.
    speakers = claimed("speaker").values()
    if "rater" not in rated and any(role_of(row[at], options) for at in speakers for row in sample):
        raise unknown_columns(headings)
    return None


def _find_position(free: dict[str, int], found: dict[str, int], sample: list[list[str]]) -> int | None:
    """The column that numbers the messages. One with a vague name must count within each conversation."""
    named = [at for name, at in free.items() if POSITION_LIKE.fullmatch(name) and at not in found.values()]
    vague = [at for name, at in free.items() if VAGUE_POSITION.fullmatch(name)]
    restarting = [at for at in vague if _counts_within(found.get("id"), at, sample)]
    for at in named + restarting:
        if all(SERIAL.fullmatch(row[at]) for row in sample):
            return at
    return None


def _counts_within(id_at: int | None, at: int, sample: list[list[str]]) -> bool:
    """Whether a column numbers each conversation's rows. A data frame's index numbers all of them, in any order."""
    numbered = {("" if id_at is None else row[id_at], row[at]) for row in sample}
    ids = {id_ for id_, _ in numbered}
    numbers = {number for _, number in numbered}
    return len(numbered) == len(sample) and (len(ids) == 1 or len(numbers) < len(sample))


def _are_scores(positions: list[int], sample: list[list[str]]) -> bool:
    filled = [row[at] for row in sample for at in positions if row[at].strip()]
    return 2 * sum(map(is_score, filled)) > len(filled) and " " not in filled[0].strip()


def _repeats_for_raters(at: dict[str, int], words: list[int], sample: list[list[str]]) -> bool:
    rated = [row for row in sample if row[at["rater"]].strip()] if at.keys() >= {"id", "rater"} else []
    pairs = {(tuple(row[each] for each in (at["id"], *words)), row[at["rater"]]) for row in rated}
    return len(pairs) > len({said for said, _ in pairs})


def _refuse_rivals(meaning: str, rivals: list[str], headings: list[str]) -> None:
    rivals = [heading for heading in rivals if plain(heading) != "context"]
    if len(rivals) > 1 and meaning != "speaker":
        raise MappingNeeded(f"{listed(rivals)} could each be the {meaning}; say which of them is.", columns=headings)


def unknown_columns(headings: list[str], partly_known: bool = True) -> MappingNeeded:
    return (MappingNeeded if partly_known else Unrecognised)(
        f"the columns {listed(headings)} are not understood; say which is the id, and then which are speaker and "
        "text, or user and assistant, or transcript, or for ratings rater and value or score.",
        columns=filter(None, headings),
    )
