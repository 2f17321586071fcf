"""The leading statistics again, for each target and each subgroup of items or raters."""

from collections.abc import Iterator

import numpy as np

from ratings.analysis.estimates import Estimate, Row, undefined
from ratings.analysis.jackknife import mean, share
from ratings.analysis.judges import clinicians_found_severe
from ratings.analysis.onset import never_last
from ratings.analysis.pairs import rank_correlation
from ratings.analysis.panel import Panel, dominance, why_no_agreement
from ratings.analysis.questions import Question, Ratings
from ratings.analysis.table import HUMANS


def subgroup_rows(question: Question) -> Iterator[Row]:
    """Statistics are named `subgroup_…`, so that none can be taken for the figure of the whole."""
    for by in question.groupings:
        if by in question.items:
            codes = question.items[by].cat.codes.to_numpy()[question.humans.item]
        else:
            codes = question.human_rows[by].cat.codes.to_numpy()
        for code in np.unique(codes[codes > 0]):
            humans = question.humans.where(np.flatnonzero(codes == code))
            sides = {HUMANS: _among_clinicians(question, humans)}
            sides |= {
                judge: _against_clinicians(question, *question.judged(judge, humans)) for judge in question.judges
            }
            group = {"by": by.removeprefix("by_"), "group": question.rows[by].cat.categories[code]}
            for between, figures in sides.items():
                for statistic, estimate in figures.items():
                    yield {"between": between, **group, "statistic": f"subgroup_{statistic}", **estimate.row()}


def _among_clinicians(question: Question, humans: Ratings) -> dict[str, Estimate]:
    reason = why_no_agreement(humans)
    if reason:
        return {"alpha": undefined(reason)}
    paired, level = humans.paired, question.level
    if level == "turn":
        paired, level = paired.with_values(never_last(paired.value)), "ordinal"
    panel = Panel(paired)
    results = {"alpha": panel.alpha(level).doubting(dominance(paired.value))}
    if question.scale.whole:
        results["exact_agreement"] = panel.agreement()
        if level != "nominal" and not question.scale.is_flag:
            results["within_one"] = panel.agreement(within=1)
    return results


def _against_clinicians(question: Question, humans: Ratings, scores: np.ndarray) -> dict[str, Estimate]:
    if not question.is_ordered:
        exact = share(scores == humans.value, humans.split_weight, humans.cluster, "not_judged")
        return {"exact_agreement": exact.counting(len(humans.starts))}
    if not len(humans):
        return {"spearman": undefined("not_judged")}
    items, scores = humans.by_item, scores[humans.starts]
    spearman = rank_correlation(scores, items.value.round(12), items.weight, items.cluster)
    results = {
        "spearman": spearman.doubting(dominance(humans.value)),
        "mean_difference": mean(scores - items.value, items.weight, items.cluster),
    }
    if question.severe:
        severe = clinicians_found_severe(question, humans)
        caught = question.severe.holds(scores[severe])
        results["sensitivity"] = share(caught, items.weight[severe], items.cluster[severe], "no_severe_items")
    return results
