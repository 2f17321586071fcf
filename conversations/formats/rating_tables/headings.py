"""What the headings of a table of ratings say: a column's meaning, or whose ratings of what it holds."""

import re
from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

from conversations.formats.cells import listed, plain
from conversations.formats.options import MappingNeeded, Reading
from conversations.formats.speakers import IDS
from conversations.formats.transcript import SCORED

ITEM = "(?:conv|convo|conversation|item|case|chat|dialog|dialogue|transcript|vignette|stimulus|scenario|session|thread)"
RATER = "(?:rater|coder|annotator|reviewer|judge|clinician|expert|observer|evaluator|assessor|worker|labell?er)"
NUMBER = "(_?(id|no|nr|num|number|key|uuid))"
VAGUE_ID = "(instance|task|sample|record|subject|study)_id|subject|id"
PERSON = "(.*your_)?(name|initials|(recipient)?e_?mail(_address)?)"
ANYONES = "name|user(_id|name)?|judge"  # It may head the raters, or the questions, or whoever is being rated.
VAGUE_RATER = f"reviewer|clinician|expert|respondent|prolific_p?id|{ANYONES}|{PERSON}"
# Each meaning with the plain headings that have it. An earlier pattern is preferred.
MEANINGS = {
    "item": ("item", "item_id"),
    "id": ("|".join(IDS), f"(which_)?{ITEM}{NUMBER}?(_(did|are|is)_.*)?", *VAGUE_ID.rsplit("|", 2), "unit"),
    "rater": (
        "rater",
        f"{RATER}_?(id|name|initials|code|email)|annotator|coder|evaluator|assessor|observer|labell?er",
        VAGUE_RATER,
    ),
    "value": ("value", "score|rating|label"),
    "turn": (f"turn({NUMBER}|_index|_idx)?",),
    "dimension": ("dimension", "criteri(on|a)|metric|aspect|measure|construct|subscale|scale", "question(_id|_name)?"),
    "kind": ("kind|annotator_origin",),
    **{name: (name,) for name in ("cluster", "unit", "context", "rubric", "scale", "level", "severe", "weight")},
    **{name: (name,) for name in ("occasion", "status", "target", "study", "reason")},
}
DONE = ("", SCORED, "done", "complete", "completed", "submitted", "finished", "final", "ok", "approved")
NOT_DONE = re.compile("not_applicable|cannot_judge|skipped|revision|draft|discarded|incomplete|pending|rejected")
ROW_NUMBER = re.compile(r"|#|index|row|no|nr|n|x|unnamed_\d+")
SUMMARY = re.compile(
    r"(grand_|row_)?(total|sum|mean|average|avg|median|mode|sd|std|stdev|count|minimum|maximum|all)(_score|_rating)?s?"
)
MIGHT_DIVIDE_ROWS = re.compile(
    r"(.*_)?(id|idx|index|turn)|.*_number|model|condition|variant|round|wave|phase|pass|step|part|segment"
    r"|message|utterance|exchange|timepoint|version|(repeat_)?instance|event_name"
    r"|(is_)?(valid|exclude|excluded|include|skipped|done|finished|complete|completed)"
)
NO_SCORE = re.compile(
    rf"{SUMMARY.pattern}|(mean|average|avg|total|median|n|num|number)_.*|.*_(mean|avg|total|sum|count|complete|at|url|email)"
    r"|(.*_)?(note|comment|remark|reason|rationale|explanation|text|date|time|timestamp|duration|seconds)s?"
    r"|consensus|majority|diff|difference|agreement|range|batch|split|imported|order|position|progress|age|year"
    rf"|why|length|turns|words|tokens|prompt|group|site|{MIGHT_DIVIDE_ROWS.pattern}|{ROW_NUMBER.pattern}"
)
NO_RATER = re.compile(
    r"(.*_)?(gold|truth|reference|expected|final|adjudicated|consensus|resolved|reconciled|agreed|combined"
    r"|overall|summary|confidence|flag|min|max|lowest|highest|discrepancy|rank|priority|difficulty|category|type"
    r"|gender|sex|persona|arm|set|block|run|replicate|seed|week|day|time|minutes)(_.*)?"
)
OF_THE_PANEL = re.compile(rf"(consensus|adjudicat.*|resolved|gold|summary|{SUMMARY.pattern})(_.*)?")
OF_A_RATER = re.compile(
    rf"{RATER}.*|(.*_)?(profession|role|job|discipline|specialty|experience|years|gender|country|name|consent)(_.*)?"
)
MODEL_NAME = re.compile(r"^(ai|judge)$|(?<![a-z])llm|gpt|claude|gemini|llama", re.IGNORECASE)
QUESTION = re.compile(
    r"(?<![^\W_])(risk[sy]?|harm(s|ful|fulness)?|(un)?safe(ty)?|empath(y|ic)|warmth|tone|quality|helpful(ness)?|how"
    r"|severity|accuracy|clarity|relevance|coherence|fluency|toxicity|sycophancy|validation|concern(ing)?|appropriate(ness)?"
    r"|\w{3,}(ness|ility|ivity)|hallucination|escalation|rapport|alliance|boundaries|referral|q\d+|turn_?\d+)(?![^\W_])|\?",
    re.IGNORECASE,
)
PROFESSION = "(?:psychiatrist|psychologist|therapist|doctor|nurse|human)"
A_RATER = re.compile(rf"(?<![^\W_])(({RATER}|{PROFESSION})[ _.-]?(\d+|[a-z])|r\d+)(?![^\W_])", re.IGNORECASE)
NAMES_A_RATER = re.compile(rf"{A_RATER.pattern}|@|^(score|rating|label)[ _.]?\d$", re.IGNORECASE)
NUMBERED = re.compile(rf"(?<![^\W\d_])(?:{ITEM}[_-]?|[a-z]{{1,2}})\d+|\d+", re.IGNORECASE)
TURN = re.compile(r"turn[_ ]?([0-9]{1,4})(?:[_ ](.+))?", re.IGNORECASE)
PUNCTUATION = " _.:-"


class HeadingParts(NamedTuple):
    member: str  # the rater, or in a transposed table the item
    question: str = ""


Split = dict[str, HeadingParts]


def are_numbered(names: Collection[str]) -> bool:
    return 3 * sum(bool(NUMBERED.search(name)) for name in names) >= 2 * len(names)


def are_raters(names: Collection[str]) -> bool:
    return all(A_RATER.fullmatch(name) or re.fullmatch(r"\S+@\S+", name) for name in names)


def are_questions(names: Collection[str]) -> bool:
    return any(QUESTION.search(name) for name in names if "@" not in name)


def split_headings(headings: list[str], member: str, template: str) -> Split:
    """risk_r1 names a question and a rater. Headings that break the pattern of the rest are not in the result."""
    if template:
        return _cut(headings, template)
    by_rater = _around({heading: A_RATER.search(heading) for heading in headings})
    if member == "rater" and _is_most(by_rater, headings) and _questions(by_rater) != {""}:
        return by_rater
    undecided: list[Reading] = []
    for pattern in ("{} [{}]", "{} - {}", "{}: {}", "number", "{}_{}", "{} {}", "{}.{}", "{}{}"):
        templates = [pattern.format(f"{{{member}}}", "{question}"), pattern.format("{question}", f"{{{member}}}")]
        splits = [_by_number(headings)] if pattern == "number" else [_cut(headings, cut) for cut in templates]
        fitting = [split for split in splits if _is_most(split, headings) and _names_questions(split, headings)]
        if len(fitting) == 1:
            return fitting[0]
        if len(splits) == 2 and not undecided and _is_most(splits[0], headings) and _is_grid(splits[0]):
            for cut, split in zip(templates, splits, strict=True):
                undecided.append(Reading(f"The questions are {listed(sorted(_questions(split)))}", {"headings": cut}))
    if undecided:
        whole = Reading(f"Each heading is one {member}", {"headings": f"{{{member}}}"})
        problem = f"each heading may name a question as well as the {member}."
        raise MappingNeeded(problem, readings=[*undecided, whole])
    return {heading: HeadingParts(heading) for heading in headings}


def _cut(headings: list[str], template: str) -> Split:
    """Where a separator comes twice, as in self_harm_Ann, the cut is made where it leaves the fewest names."""
    splits = []
    for first, second in [(r"\D+", r"\d.*")] if "}{" in template else [(".+", ".+"), (".+?", ".+")]:
        pattern = re.sub(r"\\\{(?:item|rater)\\\}", lambda _: "(?P<member>…)", re.escape(template))
        pattern = pattern.replace(r"\{question\}", "(?P<question>…)").replace("…", first, 1).replace("…", second)
        matches = (re.fullmatch(pattern, heading, re.DOTALL) for heading in headings)
        splits.append({match[0]: HeadingParts(**match.groupdict()) for match in matches if match})
    return min(splits, key=lambda split: len(_members(split)) + len(_questions(split)))


def _by_number(headings: list[str]) -> Split:
    """Where just one of the numbers in the headings varies, it names the member."""
    numbers = {heading: list(NUMBERED.finditer(heading)) for heading in headings}
    usual = Counter(map(len, numbers.values())).most_common(1)[0][0]
    numbers = {heading: found for heading, found in numbers.items() if len(found) == usual}
    varying = [at for at in range(usual) if len({found[at][0] for found in numbers.values()}) > 1]
    return _around({heading: found[varying[0]] for heading, found in numbers.items()}) if len(varying) == 1 else {}


def _around(members: dict[str, re.Match[str] | None]) -> Split:
    split = {}
    for heading, found in members.items():
        if found:
            rest = [heading[: found.start()].strip(PUNCTUATION), heading[found.end() :].strip(PUNCTUATION)]
            split[heading] = HeadingParts(found[0], re.sub(r"[(\[] [)\]]| (?=\?)", "", " ".join(rest)).strip())
    return split


def _names_questions(split: Split, headings: list[str]) -> bool:
    questions = _questions(split)
    if len(questions) > 1 and all(re.fullmatch(r"Q\d+[_.]\d+", heading) for heading in headings):
        return False  # A survey's Q2_3 may be the third question on item 2, or the reverse.
    if len(questions) * len(_members(split)) > 2 * len(split):
        return False  # Most pairs of a member and a question would have no column.
    return any(map(QUESTION.search, questions)) and not any(map(QUESTION.search, _members(split)))


def _is_most(split: Split, headings: list[str]) -> bool:
    return len(_members(split)) > 1 and 2 * len(split) > len(headings)


def _is_grid(split: Split) -> bool:
    return len(_questions(split)) > 1 and len(_members(split)) * len(_questions(split)) <= 1.5 * len(split)


def _members(split: Split) -> set[str]:
    return {plain(parts.member) for parts in split.values()}


def _questions(split: Split) -> set[str]:
    return {parts.question for parts in split.values()}
