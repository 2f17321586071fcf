"""What clinicians declined to rate, by the judge's score: skips are not random, and bias what is left."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ratings.analysis.corrected import predictors
from ratings.analysis.estimates import Row
from ratings.analysis.jackknife import share
from ratings.analysis.questions import Question
from ratings.analysis.table import HUMANS

DECLINED = ("skipped", "opted_out")
UNANSWERED = (*DECLINED, "cannot_judge", "not_applicable")


def skip_rows(question: Question, everything: list[Question]) -> Iterator[Row]:
    """Overall (`between` is humans), then by each judge's `severity` and `band`."""
    rows = question.rows
    asked = rows[~rows["judge"] & (rows["occasion"] == 1) & (rows["counts"] | rows["status"].isin(UNANSWERED))]
    if asked.empty:
        return
    slot = asked["slot"].to_numpy()
    cluster = question.items["cluster_code"].to_numpy()[slot]
    statuses = {name: (asked["status"] == name).to_numpy() for name in UNANSWERED}
    declined = asked["status"].isin(DECLINED).to_numpy()
    groups = [(HUMANS, "", "", np.ones(len(asked), bool))]
    for judge, source in predictors(question, everything).items() if question.is_ordered else ():
        position = pd.Index(source.items["item"].cat.codes).get_indexer(asked["item"].cat.codes)
        scores = np.where(position < 0, np.nan, source.judges[judge][position])
        known = np.isfinite(scores)
        if question.severe:
            severe = question.severe.holds(scores)
            groups += [(judge, "severity", "severe", severe), (judge, "severity", "not severe", known & ~severe)]
            groups.append((judge, "severity", "not judged", ~known))
        band, names = question.scale.bands(scores)
        groups += [(judge, "band", name, known & (band == index)) for index, name in enumerate(names)]
        groups.append((judge, "band", "not judged", ~known))
    for between, by, group, own in groups:
        if own.any():
            figure = share(declined[own], np.ones(own.sum()), cluster[own]).counting(len(np.unique(slot[own])))
            counts = {"asked": int(own.sum())} | {name: int(hit[own].sum()) for name, hit in statuses.items()}
            row = figure.noting("Unweighted: a share of what was asked.").row()
            yield {"between": between, "by": by, "group": group, **counts, "statistic": "declined_share", **row}
