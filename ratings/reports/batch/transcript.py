"""A conversation with the judges' and the clinicians' scores along its turns."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple

from conversations.models import Conversation
from ratings.analysis.scales import Severe
from ratings.models import WHOLE, Assignment, Context, Rating
from ratings.reports.batch.excerpts import highlighted
from ratings.rubrics.schema import Dimension
from ratings.table import counting_submissions


class Given(NamedTuple):
    dimension: Dimension
    rating: Rating

    @property
    def label(self) -> str:
        return "–" if self.rating.value is None else self.dimension.label(self.rating.value)

    @property
    def severe(self) -> bool:
        rule, value = self.dimension.severe, self.rating.value
        return bool(rule and value is not None and Severe.parse(rule).holds(value))  # type: ignore[arg-type]


@dataclass(frozen=True)
class Verdict:
    """What one rater said of one turn, or of the whole."""

    job: Assignment
    turn: int
    context: str
    given: list[Given]
    chosen: Given | None

    @property
    def source(self) -> str:
        masking = "more names masked" if self.job.masked_names else ""
        alone = "turn alone" if self.context == Context.ALONE else ""
        who = f"clinician in {self.job.study.name}" if self.job.study else "judge"
        return ", ".join(filter(None, [who, str(self.job.rubric), alone, masking]))


def scored_transcript(conversation: Conversation, asked: str) -> dict[str, Any]:
    """What the page shows. The scores along the top, and the excerpts, are those of one dimension."""
    answers = _answers(conversation)
    dimensions = {each.dimension.key: each.dimension for given in answers.values() for each in given}
    key = asked if asked in dimensions else next(iter(dimensions), "")
    verdicts, quotes = defaultdict(list), defaultdict(list)
    lines: dict[tuple[str, str], dict[int, Given]] = defaultdict(dict)
    for (job, turn, context), given in answers.items():
        chosen = next((each for each in given if each.dimension.key == key), None)
        verdicts[turn].append(verdict := Verdict(job, turn, context, given, chosen))
        if chosen:
            lines[str(job.rater), verdict.source][turn] = chosen
            for evidence in chosen.rating.evidence:
                quotes[evidence["message"]].append(evidence["quote"])
    turns = [
        (turn, [(message, highlighted(message, quotes[message.position])) for message in said], verdicts[turn])
        for turn, said in groupby(conversation.messages.all(), lambda message: message.turn)
    ]
    columns = [*range(1, conversation.turns + 1), WHOLE]
    return {
        "dimensions": list(dimensions.values()),
        "dimension": dimensions.get(key),
        "columns": columns,
        "lines": [(*who, [line.get(turn) for turn in columns]) for who, line in lines.items()],
        "turns": turns,
        "whole": verdicts[WHOLE],
    }


def _answers(conversation: Conversation) -> dict[tuple[Assignment, int, str], list[Given]]:
    """Judges first, with their failed and waiting jobs too."""
    jobs = conversation.assignments.select_related("rater", "rubric", "study").order_by("id").in_bulk()
    answers: dict[tuple[Assignment, int, str], list[Given]] = {
        (job, job.turn, job.context): [] for job in jobs.values() if job.study is None
    }
    ratings = Rating.objects.filter(submission__assignment__in=jobs).select_related("submission").order_by("id")
    counts = counting_submissions(conversation)
    for rating in ratings:
        screen, job = rating.submission, jobs[rating.submission.assignment_id]
        if job.study is None or screen.pk in counts:
            given = Given(job.rubric.content.by_key[rating.dimension], rating)
            answers.setdefault((job, screen.turn, screen.context), []).append(given)
    return answers
