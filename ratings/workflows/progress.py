"""How far a batch has got, and what failed."""

from collections import Counter
from dataclasses import dataclass

from django.db.models import Count, Min, QuerySet

from conversations.models import Batch, Conversation, State
from ratings.judging.jobs import judge_jobs
from ratings.models import Assignment


@dataclass(frozen=True)
class Tally:
    states: Counter[str]

    @property
    def total(self) -> int:
        return self.states.total()

    @property
    def done(self) -> int:
        return self.states[State.DONE]

    @property
    def failed(self) -> int:
        return self.states[State.FAILED]

    def __str__(self) -> str:
        return f"{self.done:,} of {self.total:,}" + (f" ({self.failed:,} failed)" if self.failed else "")


@dataclass(frozen=True)
class Progress:
    conversations: Tally
    scoring: Tally
    paused: str
    note: str

    @property
    def busy(self) -> bool:
        states = self.conversations.states + self.scoring.states
        return bool(states[State.RUNNING] or (states[State.WAITING] and not self.paused))

    @property
    def running(self) -> int:
        return self.conversations.states[State.RUNNING] + self.scoring.states[State.RUNNING]

    @property
    def sentence(self) -> str:
        scoring = f", {self.scoring} turns and wholes judged" if self.scoring.total else ""
        return f"{self.conversations} conversations finished{scoring}."


@dataclass(frozen=True)
class Failure:
    stage: str
    cause: str
    count: int
    example_id: int


def progress_of(batch: Batch) -> Progress:
    # Conversations first: one that finishes between the two counts has by then queued its judging.
    conversations, scoring = _tally(batch.conversations.all()), _tally(judge_jobs().filter(batch=batch))
    return Progress(conversations, scoring, *Batch.objects.values_list("paused", "note").get(pk=batch.pk))


def failures(batch: Batch) -> list[Failure]:
    stages = [
        ("Generating", batch.conversations.all(), "id"),
        ("Judging", judge_jobs().filter(batch=batch), "conversation"),
    ]
    return [
        Failure(stage, *row)
        for stage, jobs, conversation in stages
        for row in jobs.filter(state=State.FAILED)
        .values_list("error")
        .annotate(count=Count("id"), example=Min(conversation))
        .order_by("-count")
    ]


def _tally(jobs: QuerySet[Conversation] | QuerySet[Assignment]) -> Tally:
    return Tally(Counter(dict(jobs.values_list("state").annotate(Count("id")))))
