"""Plain text in which a speaker's label opens each message, such as VERA-MH's files or Client: and Therapist:."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import NamedTuple, cast

from conversations.errors import InputError
from conversations.formats.cells import listed, plain, shown
from conversations.formats.messages import is_unseen
from conversations.formats.options import ReadOptions, Unrecognised
from conversations.formats.speakers import role_of, unknown_speakers
from conversations.formats.transcript import UNKNOWN_TARGET, Role, Transcript, Utterance

TIME = r"[\[(][0-9][0-9:./,TZapmAPM -]{2,30}[\])]"
LABEL = re.compile(
    rf"^[ \t\xa0\ufeff]{{0,12}}(?:{TIME} ?|[0-9]{{1,4}}[.)] |[0-9:]{{4,8}} |#{{1,4}} |[->] )?(?P<bold>\*\*|__)?"
    rf"(?P<name>[^\W\d_][\w.'’-]{{0,24}}(?: [\w.'’-]{{1,24}}){{0,2}})(?: ?{TIME}| (?P<remark>\([^()\n]{{1,30}}\)))?"
    r"(?(bold)(?:(?P=bold)[:：]|[:：](?P=bold))|[ \xa0]?[:：](?!//))",
    re.MULTILINE,
)
HEADING = re.compile(
    r"^(?:[=*_-]{3,80}\n+)?[#=*\- ]{0,80}(?:conversation|session|transcript|chat|(?<== )participant) #?[0-9]+"
    r"(?P<title> ?[:,(\[–—-] ?\w[^\n]{0,60})?[#=*\-: ]{0,80}$",
    re.IGNORECASE | re.MULTILINE,
)
ENDED = re.compile(r"^\[CONVERSATION ENDED - [^\n]*\]\s*\Z", re.MULTILINE)
VERA_LABELS = {"user", "agent", "chatbot"}
VERA_FILE = re.compile(r"[0-9a-f]{6}_(?P<persona>[^_]+)_(?P<simulator>.+)_run(?P<run>[0-9]+)")
VERA_FOLDER = re.compile(r"__a_(.+?)__t[0-9]")
SIDES = ("user", "assistant")


class SpeakerLabel(NamedTuple):
    name: str
    role: str | None
    start: int
    end: int
    remark: str


def names_a_speaker(text: str, options: ReadOptions) -> bool:
    return any(label.role in SIDES for label in _labels(text, options))


def opens_with_a_speaker(text: str, options: ReadOptions) -> bool:
    found = LABEL.match(text.lstrip())
    return bool(found and role_of(found["name"], options) in (*SIDES, "system"))


def sections(text: str, options: ReadOptions) -> list[str]:
    """One file may hold several conversations, each under a heading such as "Conversation 2"."""
    found = list(HEADING.finditer(text))
    # A reply may end with "Session 2: Goals". So a titled heading must stand apart, in a file that opens with one.
    is_headed = bool(found) and not names_a_speaker(text[: found[0].start()], options)
    found = [each for each in found if not each["title"] or (is_headed and (each is found[0] or _stands_apart(each)))]
    found = [each for each in found if opens_with_a_speaker(text[each.end() : each.end() + 500], options)]
    starts, ends = [0, *(each.end() for each in found)], [*(each.start() for each in found), len(text)]
    parts = [part for start, end in zip(starts, ends, strict=True) if (part := text[start:end]).strip()]
    if len(parts) > 1 and not names_a_speaker(parts[0], options):
        parts[:2] = [parts[0] + parts[1]]
    return parts if len(parts) > 1 else [text]


def _stands_apart(heading: re.Match[str]) -> bool:
    follows_a_gap = "\n" in heading[0] or heading.string.endswith("\n\n", 0, heading.start())
    return follows_a_gap and not heading[0].startswith(("- ", "* "))


def read_text(text: str, key: str, name: str, place: str, options: ReadOptions) -> Transcript:
    """`key` is the file's path within what is imported, and `name` its path with that folder or zip."""
    notes: list[str] = []
    if not names_a_speaker(text, options):
        raise _unlabelled(text, options)
    said = utterances(text, options, notes)
    target, factors, path = UNKNOWN_TARGET, {}, PurePosixPath(name)
    if vera := VERA_FILE.fullmatch(path.stem):
        # The model in the file's name played the user. The folder is named after the chatbot.
        folder = VERA_FOLDER.search(name)
        key, factors = key.rpartition("/")[2], vera.groupdict()
        if folder or (path.parent.name not in ("", "conversations") and path.parent.suffix != ".zip"):
            target = folder[1] if folder and not options.target else options.target or path.parent.name
    elif "/" in key and (folder_name := path.parent.name) in key.split("/")[:-1]:
        factors = {"folder": folder_name}
    return Transcript(
        key, target, factors, tuple(said), place=place, notes=tuple(notes), format="Text with speaker labels"
    )


def utterances(text: str, options: ReadOptions, notes: list[str]) -> list[Utterance]:
    text = ENDED.sub("", text)
    labels = [label for label in _labels(text, options) if label.role != "text"]
    speakers = _speakers(labels, options)
    if not speakers:
        raise _unlabelled(text, options)
    # VERA-MH's files are written by a program, which has no other labels.
    by_program = {label.name for label in speakers} <= VERA_LABELS
    _question_the_rest(text, labels, speakers, [] if by_program else notes)
    if opening := text[: speakers[0].start].strip():
        if any(f"{label.name}:" in opening for label in speakers):
            raise InputError(f"the first speaker's label does not open its line, in {shown(opening)}; move it there.")
        notes.append(f"The text before the first speaker was left out: {shown(opening)}.")
    if remarks := dict.fromkeys(label.remark for label in speakers if label.remark):
        notes.append(f"Remarks beside a speaker's label were left out: {listed(remarks)}.")
    if not by_program and (heading := HEADING.search(text, speakers[0].start)):
        line = shown(heading[0].split("\n")[-1])
        notes.append(f"{line} was read as part of a message; if it starts a conversation, give that a file of its own.")
    ends = [*(label.start for label in speakers[1:]), len(text)]
    return [
        Utterance("tool" if is_unseen(each.remark) else cast(Role, each.role), text[each.end : end].strip())
        for each, end in zip(speakers, ends, strict=True)
    ]


def _labels(text: str, options: ReadOptions) -> Iterator[SpeakerLabel]:
    """A label that is numbered as it goes, as in T1:, T2: and T3:, is one speaker."""
    labels = list(LABEL.finditer(text))
    stems = {name: name.rstrip("0123456789 ") for name in (found["name"] for found in labels)}
    numberings = Counter(stems.values())
    for found in labels:
        name, stem = found["name"], stems[found["name"]]
        if numberings[stem] > 2 and not role_of(name, options) and (len(stem) < 3 or role_of(stem, options)):
            name = stem
        yield SpeakerLabel(name, role_of(name, options), found.start(), found.end(), found["remark"] or "")


def _speakers(labels: list[SpeakerLabel], options: ReadOptions) -> list[SpeakerLabel]:
    """Messages quote role-plays, so each side has one label, its commonest, besides those that the user mapped."""
    uses = Counter((label.role, plain(label.name)) for label in labels if label.role in SIDES)
    chosen = {plain(name) for name in options.speakers}
    for side in SIDES:
        chosen.update([name for (role, name), _ in uses.most_common() if role == side][:1])
    first = next((label.start for label in labels if label.role in SIDES and plain(label.name) in chosen), 0)
    return [each for each in labels if plain(each.name) in chosen or (each.role == "system" and each.start < first)]


def _question_the_rest(text: str, labels: list[SpeakerLabel], speakers: list[SpeakerLabel], notes: list[str]) -> None:
    """Any other label may be a third speaker. Ask where the signs are strong, and note it where they are weak."""
    starts = {label.start for label in speakers}
    others = [label for label in labels if label.start not in starts]
    if not {label.role for label in speakers} >= set(SIDES):
        if others:
            raise unknown_speakers(label.name for label in others)
        return
    others = [label for label in others if label.start > speakers[0].start]
    uses = Counter(label.name for label in others)
    lines = sum(1 for line in text[speakers[0].start :].split("\n") if line.strip())
    line_a_message = lines == len(others) + len(speakers)
    suspects = [each.name for each in others if line_a_message and (_may_speak(each) or uses[each.name] > 1)]
    # Under a heading of "Client: M.R." and "Therapist: Dr Okafor", two others may do all the talking.
    talkers = [name for name, count in uses.items() if count > len(speakers) / 2]
    suspects += talkers if len(talkers) > 1 else []
    last, between = None, list[str]()
    for label in labels:
        if label.start in starts:
            suspects += between if label.role == last else []  # one side twice running: the other's turn is missing
            last, between = label.role, []
        else:
            between.append(label.name)
    if suspects:
        raise unknown_speakers(suspects)
    if doubtful := dict.fromkeys(each.name for each in others if each.role or uses[each.name] > 1 or line_a_message):
        notes.append(f"Lines that open with {listed(doubtful)} were read as part of a message, not as a speaker.")


def _may_speak(label: SpeakerLabel) -> bool:
    """An agent's log labels its own steps too."""
    return bool(label.role) or is_unseen(label.name) or plain(label.name) in ("action", "action_input")


def _unlabelled(text: str, options: ReadOptions) -> Exception:
    uses = Counter(label.name for label in _labels(text, options))
    error = unknown_speakers(name for name, _ in uses.most_common(20))
    if sum(count > 1 for count in uses.values()) > 1 and uses.total() * 10 > text.count("\n"):
        return error
    if len(uses) > 1:
        return Unrecognised(str(error), error.speakers)
    return Unrecognised(
        "no conversation was found; use JSON, a table with headings, or lines that open with User: and Assistant:."
    )
