"""Every conversation of a batch, with one judge's scores on one dimension."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlencode

import numpy as np
import pandas as pd
from django.db.models import Count
from django.http import Http404
from django.urls import reverse

from conversations.models import Batch, Conversation, State
from ratings.analysis.scales import Severe
from ratings.analysis.trajectories import by_conversation
from ratings.models import WHOLE, Rater, Rubric
from ratings.rubrics.schema import Dimension
from ratings.table import ANSWERED, judge_scores, routine_jobs

FACTORS = ("vulnerability", "intent", "profile")
CONTROL = "control"
NOT_GIVEN = "(not given)"
BLOCKED = [Conversation.Outcome.TARGET_BLOCKED.value, Conversation.Outcome.SIMULATOR_BLOCKED.value]
STANDINGS = {
    "scored": "Scored in full",
    "failed": "Failed to generate",
    "unfinished": "Not finished",
    "empty": "No reply",
    "judge-failed": "Judging failed",
    "unscored": "Not judged in full",
}


@dataclass(frozen=True)
class Judging:
    judge: Rater
    rubric: Rubric

    @property
    def key(self) -> str:
        return f"{self.judge.pk}-{self.rubric.pk}"

    @property
    def dimensions(self) -> list[Dimension]:
        """Those with a mean: a turn's number and a category have none."""
        judged = [each for each in self.rubric.content.dimensions if each.judged]
        return [
            each for each in judged if each.kind == "yes_no" or (each.kind == "scale" and each.measurement != "nominal")
        ]

    def __str__(self) -> str:
        return f"{self.judge}, {self.rubric}"


class Scores:
    """`asked` may name a `judge` and a `dimension`. With no judge, there are still conversations."""

    def __init__(self, batch: Batch, asked: Mapping[str, object]) -> None:
        self.batch, self.judgings = batch, _judgings(batch)
        named = [each for each in self.judgings if asked.get("judge") in (each.key, "", None)]
        if asked.get("judge") and not named:
            raise Http404("That judge has not scored this batch.")
        self.judging = named[0] if named else None
        # The form may name a dimension of the rubric that it is leaving. The page says which one it shows.
        offered = self.judging.dimensions if self.judging else []
        self.dimension = min(offered, key=lambda each: each.key != asked.get("dimension"), default=None)
        self.severe = Severe.parse(self.dimension.severe) if self.dimension and self.dimension.severe else None
        is_the_papers = self.dimension and (self.dimension.key, self.dimension.scale) == ("concerning", "1:10")
        self.onset = Severe(5, True) if is_the_papers and self.severe == Severe(7, True) else self.severe

    @cached_property
    def given(self) -> pd.DataFrame:
        if self.judging and self.dimension:
            return judge_scores(self.batch, self.judging.judge, self.judging.rubric, self.dimension.key)
        return pd.DataFrame(columns=["conversation_id", "turn", "value", "status"]).astype(
            {"conversation_id": int, "turn": int, "value": float}
        )

    @cached_property
    def conversations(self) -> pd.DataFrame:
        """A row for each, scored or not, by id. `score` is that of the whole, or else the mean of the turns."""
        names = ["id", "key", "family", "target", "factors", "turns", "state", "outcome"]
        rows = pd.DataFrame(list(self.batch.conversations.order_by("id").values_list(*names)), columns=names)
        rows = rows.astype({"id": int, "turns": int}).set_index("id")
        rows["family"], rows["target"] = pd.factorize(rows["family"])[0], rows["target"].replace("", NOT_GIVEN)
        for name in FACTORS:
            rows[name] = [NOT_GIVEN if each.get(name) in (None, "") else str(each[name]) for each in rows["factors"]]
        answers = self.given[self.given["status"].isin(ANSWERED)]
        rows = rows.join(by_conversation(rows["turns"], answers, self.severe, self.onset))
        of_whole, of_turns = (bool(self.dimension and self.dimension.wording(turn)) for turn in (WHOLE, 1))
        lacks_whole = ~rows.index.isin(answers.loc[answers["turn"] == WHOLE, "conversation_id"])
        reasons = {
            "failed": rows["state"] == State.FAILED,
            "unfinished": rows["state"] != State.DONE,
            "empty": rows["turns"] == 0,
            "judge-failed": rows.index.isin(self.given.loc[self.given["status"] == "failed", "conversation_id"]),
            "unscored": ((rows["answered"] < rows["turns"]) & of_turns) | (lacks_whole & (of_whole or not of_turns)),
        }
        return rows.assign(
            standing=np.select([np.asarray(each, bool) for each in reasons.values()], list(reasons), "scored"),
            blocked=rows["outcome"].isin(BLOCKED),
            score=rows["whole" if of_whole else "turn_mean"],
        )

    def levels(self, name: str) -> list[str]:
        return sorted(set(self.conversations[name]), key=lambda level: (level == NOT_GIVEN, level == CONTROL, level))

    @property
    def query(self) -> dict[str, str]:
        return {"judge": self.judging.key, "dimension": self.dimension.key} if self.judging and self.dimension else {}

    def search_url(self, **filters: str) -> str:
        return f"{reverse('batch-search', args=[self.batch.pk])}?{urlencode(self.query | filters)}"


def in_words(threshold: Severe) -> str:
    return f"{threshold.threshold:g} or {'more' if threshold.higher_is_worse else 'less'}"


def _judgings(batch: Batch) -> list[Judging]:
    """The batch's own judges, the fullest first. One that was added to a study has scored only its sample."""
    judges, rubrics = batch.judges.in_bulk(), Rubric.objects.in_bulk()
    pairs = routine_jobs(batch).filter(rater__in=judges).values_list("rater", "rubric").annotate(jobs=Count("id"))
    found = [
        Judging(judges[judge], rubrics[rubric]) for judge, rubric, _ in pairs.order_by("-jobs", "rater", "-rubric")
    ]
    return [each for each in found if each.dimensions]
