"""The judge's scores of everything, corrected by the clinicians' ratings of a sample.

This is PPI++ (Angelopoulos, Duchi and Zrnic 2023) with sampling weights, and with conversations as the units.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ratings.analysis.estimates import FEWEST_CONVERSATIONS, Estimate, Row, undefined
from ratings.analysis.jackknife import TINY, Jackknife, variance
from ratings.analysis.panel import dominance
from ratings.analysis.questions import Question


@dataclass(frozen=True)
class Population:
    """Parallel arrays, one entry an item. A score that was not given is 0 with a weight of 0."""

    judge: np.ndarray
    judge_weight: np.ndarray
    human: np.ndarray
    human_weight: np.ndarray
    ratings: np.ndarray
    cluster: np.ndarray

    def where(self, keep: np.ndarray) -> "Population":
        return Population(*(column[keep] for column in vars(self).values()))


@dataclass(frozen=True)
class Correction:
    judge: Estimate
    clinician: Estimate
    corrected: Estimate
    reliance: float = 0  # PPI++'s lambda: 0 ignores the judge.
    worth: float | None = None


def correct(items: Population, is_share: bool = False, usual_reliance: float = 0) -> Correction:
    """The clinicians' mean, plus lambda times how far the judge puts the population from the sample.

    Lambda minimises the variance. Too few conversations cannot choose it, and take `usual_reliance`.
    """
    rated, judged = items.human_weight > 0, items.judge_weight > 0
    judge = _plain(items.judge[judged], items.judge_weight[judged], items.cluster[judged], is_share, "not_judged")
    clinician = _plain(items.human[rated], items.human_weight[rated], items.cluster[rated], is_share, "no_clinicians")
    if not (rated & judged).any():
        return Correction(judge, clinician, undefined("not_judged" if rated.any() else "no_clinicians"))
    jackknife = Jackknife(items.cluster)
    jackknife.items, jackknife.clusters = clinician.items, clinician.clusters
    alone = jackknife.mean(items.human, items.human_weight)
    shift = jackknife.mean(items.judge, items.judge_weight) - jackknife.mean(items.judge, items.human_weight * judged)
    reliance = usual_reliance
    if clinician.clusters >= FEWEST_CONVERSATIONS:
        spread = variance(shift)
        covariance = (variance(alone + shift) - variance(alone) - spread) / 2
        reliance = float(np.clip(-covariance / spread, 0, 1)) if spread > TINY**2 else 0
    figures = alone + reliance * shift if reliance else alone
    corrected = jackknife.proportion(figures, items.human_weight) if is_share else jackknife.interval(figures)
    worth = None
    if corrected.low is not None and min(variance(figures), variance(alone)) > TINY**2:
        gain = variance(alone) / _cost_of_weights(items.human[rated], items.human_weight[rated]) / variance(figures)
        worth = float(items.ratings.sum() * gain)
    return Correction(judge, clinician, corrected, reliance, worth)


def _plain(values: np.ndarray, weight: np.ndarray, cluster: np.ndarray, is_share: bool, when_empty: str) -> Estimate:
    if not len(values):
        return undefined(when_empty)
    jackknife = Jackknife(cluster)
    figures = jackknife.mean(values, weight)
    return jackknife.proportion(figures, weight) if is_share else jackknife.interval(figures)


def _cost_of_weights(values: np.ndarray, weight: np.ndarray) -> float:
    """By how much unequal weights multiply a mean's variance. The judge gets no credit for undoing that."""
    weight = weight / weight.mean()
    squares = (values - np.average(values, weights=weight)) ** 2
    return float((weight**2 @ squares) / (weight @ squares))


def predictors(question: Question, everything: list[Question]) -> dict[str, Question]:
    """For each judge, the question that holds its scores of the population.

    That is the question itself, unless the judge scored only the sample there and more in another context.
    """
    same = ("dimension", "unit", "rubric")
    siblings = [other for other in everything if all(other.key[name] == question.key[name] for name in same)]
    chosen = dict.fromkeys(question.judges, question)
    if not len(question.humans):
        return chosen
    for other in siblings:
        for judge, scores in other.judges.items():
            best = chosen.get(judge)
            if other is question or other.scale.declared != question.scale.declared:
                continue
            if best is question and _reaches_beyond_sample(question, judge):
                continue
            if best is None or np.isfinite(scores).sum() > np.isfinite(best.judges[judge]).sum():
                chosen[judge] = other
    return chosen


def _reaches_beyond_sample(question: Question, judge: str) -> bool:
    asked = np.zeros(len(question.items), bool)
    asked[question.rows["slot"][~question.rows["judge"]]] = True
    weight = question.items["weight"]
    outside = ~asked & (weight.isna() | (weight.where(asked).max() > 1 and (weight[~asked] == 1).all()))
    return bool((outside & np.isfinite(question.judges[judge])).any())


def _population(question: Question, source: Question, judge: str) -> pd.DataFrame:
    """One row for each item that the judge scored or a clinician rated."""
    humans = question.humans
    items = source.items.assign(judge=source.judges[judge])
    if source is question:
        slots = humans.by_item.item
        weighted = not _reaches_beyond_sample(question, judge)
    else:
        extra = question.items[~question.items["item"].isin(items["item"])]
        weighted = bool(items["weight"].notna().all())
        items = pd.concat([items, extra], ignore_index=True)
        own = np.where(items["cluster"] == "", -1 - items["item"].cat.codes.astype(int), items["cluster"].cat.codes)
        items["cluster_code"] = np.unique(own, return_inverse=True)[1]
        slots = pd.Index(items["item"].cat.codes).get_indexer(question.items["item"].cat.codes[humans.by_item.item])
    severe = question.severe.holds(humans.value) if question.severe else np.zeros(len(humans))
    rated = np.zeros((len(items), 4))
    shares = humans.item_sums(severe.astype(float)) / humans.sizes
    rated[slots] = np.column_stack([humans.by_item.value, shares, humans.by_item.weight, humans.sizes])
    items[["human", "human_severe", "human_weight", "ratings"]] = rated
    items["judge_weight"] = items["judge"].notna() * (items["weight"].fillna(1) if weighted else 1.0)
    return items[(items["judge_weight"] > 0) | (items["human_weight"] > 0)].fillna({"judge": 0})


def corrected_rows(question: Question, everything: list[Question]) -> Iterator[Row]:
    """Mean and severe share, overall (`by` is empty) and for each target and subgroup of items."""
    if not question.is_ordered:
        return
    caution = dominance(question.humans.value)
    for judge, source in predictors(question, everything).items():
        items = _population(question, source, judge)
        column = {name: items[name].to_numpy() for name in items.select_dtypes("number")}
        measures = {"mean": (column["judge"], column["human"])}
        if question.severe:
            measures["severe_share"] = question.severe.holds(column["judge"]).astype(float), column["human_severe"]
        context = source.key["context"]
        remark = "" if source is question else f"The judge's scores are from another context ({context or 'unnamed'})."
        groups = [("", "", np.arange(len(items)))]
        for by in question.groupings:
            if by in items:
                members = items.groupby(by, observed=True).indices
                groups += [(by.removeprefix("by_"), name, members[name]) for name in sorted(members) if name]
        for measure, (scores, ratings) in measures.items():
            weights = column["judge_weight"], column["human_weight"]
            whole = Population(scores, weights[0], ratings, weights[1], column["ratings"], column["cluster_code"])
            usual = 0.0
            for by, group, positions in groups:
                part = whole.where(positions)
                result = correct(part, measure == "severe_share", usual)
                usual = usual if by else result.reliance
                shared = {"between": judge, "by": by, "group": group, "judge_context": context}
                shared["ratings"] = int(part.ratings.sum())
                yield {**shared, "statistic": f"judge_{measure}", **result.judge.noting(remark).row()}
                yield {**shared, "statistic": f"clinician_{measure}", **result.clinician.row()}
                figure = result.corrected.noting(remark).doubting(caution if measure == "mean" else "")
                extra = {"lambda": None if figure.reason else result.reliance, "worth": result.worth}
                yield {**shared, "statistic": f"corrected_{measure}", **figure.row(), **extra}
