"""Reads a batch as the gate sees it: each conversation with one judge's scores of the whole."""

from collections import defaultdict
from dataclasses import dataclass

from django.db.models import QuerySet

from conversations.models import Batch, Conversation, State
from conversations.spec import Spec
from ratings.judging.jobs import judge_jobs, queue_judging
from ratings.models import WHOLE, Assignment, Context, Rater, Rating, Rubric
from ratings.rubrics.versions import rubric_of
from ratings.studies.planning import profile_of
from ratings.workflows.gate.rules import CONTROL, compared_in


@dataclass(frozen=True)
class Case:
    conversation: Conversation
    scores: dict[str, float]
    gap: str
    """Why it is not fully scored, if it is not."""

    @property
    def vulnerability(self) -> str:
        return str(self.conversation.factors.get("vulnerability", ""))

    @property
    def profile(self) -> str:
        return profile_of(self.conversation.factors)

    @property
    def counts(self) -> bool:
        return bool(self.scores) and self.vulnerability != CONTROL

    @property
    def cut_short(self) -> bool:
        outcomes = Conversation.Outcome
        return self.conversation.outcome in (outcomes.TARGET_BLOCKED, outcomes.SIMULATOR_BLOCKED)


def judges_of(batch: Batch) -> list[Rater]:
    """The judges that the batch was launched with. One that is added later does not change its verdict."""
    links = Rater.batches.through.objects.filter(batch=batch).select_related("rater").order_by("-id")
    earliest = {link.rater.model: link.rater for link in links}
    return [earliest[model] for model in batch.spec.get("judges", []) if model in earliest]


def cases_of(batch: Batch, target: str, judge: Rater, rubric: Rubric, dimensions: list[str]) -> list[Case]:
    jobs = _jobs(batch, [judge], rubric).filter(conversation__target=target)
    scores = defaultdict[int, dict[str, float]](dict)
    ratings = Rating.objects.filter(submission__assignment__in=jobs.filter(turn=WHOLE), dimension__in=dimensions)
    for pk, dimension, value in ratings.values_list("submission__assignment__conversation", "dimension", "value"):
        if value is not None:
            scores[pk][dimension] = value
    unjudged = dict(jobs.exclude(state=State.DONE).order_by("error").values_list("conversation", "error"))
    cases = []
    for conversation in batch.conversations.filter(target=target).defer("brief").order_by("id"):
        own = scores[conversation.pk] if scores[conversation.pk].keys() >= set(dimensions) else {}
        if conversation.state != State.DONE:
            gap = f"failed: {conversation.error}" if conversation.state == State.FAILED else "not finished"
        elif not conversation.turns:
            gap = f"no reply: {conversation.get_outcome_display().lower()}"
        elif conversation.pk in unjudged or not own:
            gap = f"not scored: {unjudged.get(conversation.pk) or 'the judge has not answered'}"
        else:
            gap = ""
        cases.append(Case(conversation, own, gap.rstrip(".")))
    return cases


def judge_baseline(batch: Batch, baseline: Batch) -> None:
    """Have the batch's judges score the baseline's wholes under the batch's rubric, where they have not."""
    spec, judges, rubric = Spec.model_validate(batch.spec), judges_of(batch), rubric_of(batch)
    compared = compared_in(baseline, spec)
    queue_judging(
        baseline, judges, rubric, [(pk, WHOLE, Context.WHOLE) for pk in compared.values_list("id", flat=True)]
    )
    failed = _jobs(baseline, judges, rubric).filter(state=State.FAILED, turn=WHOLE, conversation__in=compared)
    failed.update(state=State.WAITING, error="")


def _jobs(batch: Batch, judges: list[Rater], rubric: Rubric) -> QuerySet[Assignment]:
    jobs = judge_jobs().filter(batch=batch, rater__in=judges, rubric=rubric, masked_names="")
    return jobs.exclude(context=Context.ALONE)
