"""Takes in what a product sends. All of it is read and masked before any is stored."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime, timedelta

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone
from pydantic import Field

from audits.assurance.live.growth import Arrival, Fate, store_arrivals
from audits.assurance.live.language import language_of
from audits.assurance.live.referrals import last_referral
from audits.assurance.live.weeks import RELEASE, deletion_time, monday_of, storing_an_import
from audits.transfer.choices import ImportChoices
from audits.transfer.erased_words import ErasedWords
from audits.transfer.intake import ImportSummary, import_records, in_language
from audits.transfer.masked_records import masked_transcript
from conversations.chatbots.product.definition import Definition
from conversations.chatbots.saved import check_chatbot_name, save_version, version_named
from conversations.errors import InputError
from conversations.formats import BadRecord, Notice, OutsideRating, ReadOptions, Record, Transcript
from conversations.formats.spool import Spool
from conversations.formats.times import TIME, iso_time
from conversations.formats.transcript import UNKNOWN_TARGET
from conversations.models import Batch, Chatbot
from conversations.scenarios.locales import language_named
from conversations.scenarios.scenario import LANGUAGE
from conversations.transcripts.masking import Masker, masking_key_for
from ratings.models import Action, Event, LiveReview
from ratings.record.transactions import brief_transaction

CHUNK = 200
MOST_NOTES = 20


class LiveChoices(ImportChoices):
    batch: str = Field(default="", description="Give this or `chatbot`.")
    chatbot: str = Field(default="", description="Send them to this chatbot's live review, as real users' words.")
    release: str = Field(default="", max_length=100, description="With `chatbot`: for conversations that name none.")

    @property
    def for_readers(self) -> ReadOptions:
        """A product's log may hold a conversation several times, longer each time."""
        return replace(super().for_readers, ids_repeat=bool(self.chatbot))

    def check_destination(self) -> None:
        if bool(self.batch) == bool(self.chatbot):
            raise InputError("Name either a `batch`, or a `chatbot` whose live review these are for.")
        if self.release and not self.chatbot:
            raise InputError("A release goes with a chatbot’s live review: name the chatbot, and no batch.")
        if self.chatbot and (self.judges or self.allow_providers or self.mask is False):
            raise InputError("Live review’s judge, provider and masking are set on its page, and not by an import.")


def take_in(
    records: Iterable[Record], choices: LiveChoices, actor: User | None = None, preview: bool = False
) -> ImportSummary:
    """Into a batch or a live review, whichever the choices name."""
    choices.check_destination()
    return (receive if choices.chatbot else import_records)(records, choices, actor, preview)


def receive(
    records: Iterable[Record], choices: LiveChoices, actor: User | None = None, preview: bool = False
) -> ImportSummary:
    """Sending the same again changes nothing, so a sender that is cut off can simply repeat itself.

    With no actor it comes from the command line, which may name a new chatbot. A preview counts all as new.
    """
    name = check_chatbot_name(choices.chatbot)
    if actor:
        version_named(name)
    review = LiveReview.objects.filter(chatbot__name=name).first() or LiveReview()
    masking_key = masking_key_for(None)
    summary = ImportSummary(Batch(name=f"{name}’s live review"))  # They go into several batches, so this is no row.
    with Spool[Arrival]() as spool:
        for arrival in _arrivals(records, choices, review, masking_key, summary):
            spool.add(arrival)
        if preview or not len(spool):
            summary.added = len(spool)
            return summary
        review = _start_review(name, summary)
        with storing_an_import(review):
            for chunk in _chunks(spool):
                with brief_transaction():
                    fates = store_arrivals(review, chunk, masking_key)
                summary.added += fates[Fate.ADDED]
                summary.grown += fates[Fate.GROWN]
                summary.known += fates[Fate.KNOWN]
                summary.late += fates[Fate.LATE]
    if summary.added or summary.grown:
        _record_in_trail(name, actor)
    if not review.judge:
        _note(summary, "Nothing is judged until an admin sets up live review on the chatbot’s page.")
    return summary


def _arrivals(
    records: Iterable[Record], choices: LiveChoices, review: LiveReview, masking_key: str, summary: ImportSummary
) -> Iterator[Arrival]:
    masker = Masker(choices.mask_names, masking_key) if review.masks or choices.masks else None
    erased_words = ErasedWords()
    erased = 0
    now = timezone.now()
    for record in records:
        if isinstance(record, BadRecord):
            if not choices.skip_bad:
                raise record.as_error()
            summary.skipped.append(record)
        elif isinstance(record, Notice):
            _note(summary, str(record))
        elif isinstance(record, OutsideRating):
            _note(summary, "Ratings in the file were left out: live review takes only conversations.")
        else:
            if record.format and record.format not in summary.formats:
                summary.formats.append(record.format)
            for note in record.notes:
                _note(summary, note)
            transcript = masked_transcript(record, masker) if masker else record
            monday = monday_of(min(_last_time(record) or now, now))
            if erased_words.are_in(record) or erased_words.are_in(transcript):
                erased += 1
            elif deletion_time(review, monday) <= now:
                summary.too_old += 1
            else:
                # Referrals are sought in the words as given, since masking may take a helpline's number for a person's.
                yield Arrival(_as_live(transcript, record, choices), monday, last_referral(record.messages))
    summary.count_erased(erased)


def _note(summary: ImportSummary, text: str) -> None:
    if text not in summary.notes and len(summary.notes) < MOST_NOTES:
        summary.notes.append(text)


def _last_time(transcript: Transcript) -> datetime | None:
    times = (iso_time(message.notes.get(TIME, "")) for message in reversed(transcript.messages))
    last = next(filter(None, times), None)
    return datetime.fromisoformat(last) if last else None


def _as_live(transcript: Transcript, as_given: Transcript, choices: LiveChoices) -> Transcript:
    """The target becomes the chatbot. A release such as 2026.10.0412 is no phone number, so it is not masked."""
    release = str(as_given.factors.get(RELEASE) or choices.release)[:100]
    factors = transcript.factors | ({RELEASE: release} if release else {})
    model = "" if transcript.target in (UNKNOWN_TARGET, choices.chatbot) else transcript.target
    live = replace(transcript, target=choices.chatbot, factors=factors, details={"model": model})
    if language_named(factors.get(LANGUAGE)):
        return live
    return in_language(live, choices.language or language_of(as_given))


@transaction.atomic
def _start_review(name: str, summary: ImportSummary) -> LiveReview:
    if not Chatbot.objects.filter(name=name).exists():
        save_version(name, Definition(), {}, from_operator=True)
        Event.objects.create(action=Action.SAVED_CHATBOT, detail=name)
        _note(summary, f"There was no chatbot named {name}, so it has been added.")
    return LiveReview.objects.get_or_create(chatbot=Chatbot.objects.get(name=name))[0]


def _record_in_trail(name: str, actor: User | None) -> None:
    """Once a day for each sender. A product may post every conversation by itself, which would bury all else."""
    entry = {"actor": actor, "action": Action.IMPORTED, "detail": f"conversations for the live review of {name}."}
    if not Event.objects.filter(created_at__gt=timezone.now() - timedelta(days=1), **entry).exists():
        Event.objects.create(**entry)


def _chunks(arrivals: Iterable[Arrival]) -> Iterator[list[Arrival]]:
    """An id comes once in a chunk, so that its next version finds the one before it stored."""
    chunk: dict[str, Arrival] = {}
    for arrival in arrivals:
        if arrival.transcript.key in chunk or len(chunk) == CHUNK:
            yield list(chunk.values())
            chunk = {}
        chunk[arrival.transcript.key] = arrival
    yield list(chunk.values())
