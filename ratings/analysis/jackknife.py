"""Intervals that respect conversations: leave one out, and see how far the figure moves.

A statistic is computed on all the data and on every replicate at once. So arrays here have one row for the
whole sample, then one for each conversation left out.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtrit

from ratings.analysis.estimates import ENOUGH_CONVERSATIONS, FEWEST_CONVERSATIONS, Estimate, undefined

SEED = 0
MOST_ENTRIES = 250_000
FEWEST_GROUPS = 30
TINY = 1e-12


class Jackknife:
    """Which observations each replicate leaves out.

    Where a row for each conversation would pass MOST_ENTRIES, conversations are dealt into groups that are
    left out together (Kott 2001). That keeps time and memory linear, even for continuous scores.
    """

    def __init__(self, cluster: np.ndarray, width: int = 1, most_groups: int | None = None) -> None:
        present = np.bincount(cluster) > 0
        self.items, self.clusters = len(cluster), int(present.sum())
        self.groups = min(self.clusters, most_groups or max(FEWEST_GROUPS, MOST_ENTRIES // max(width, 1)))
        self.group = (present.cumsum() - 1)[cluster]
        if self.groups < self.clusters:
            self.group = np.random.default_rng(SEED).permutation(self.clusters)[self.group] % self.groups

    def sums(self, values: np.ndarray) -> np.ndarray:
        """The total of `values` in each replicate."""
        return leave_out(np.bincount(self.group, values, self.groups))

    def tally(self, cell: np.ndarray, weight: np.ndarray, cells: int) -> np.ndarray:
        """The weight in each cell, in each replicate."""
        totals = np.bincount(self.group * cells + cell, weight, self.groups * cells)
        return leave_out(totals.reshape(self.groups, cells))

    def mean(self, values: np.ndarray, weight: np.ndarray) -> np.ndarray:
        return divide(self.sums(weight * values), self.sums(weight), tiny=0)

    def interval(self, figures: np.ndarray, within: tuple[float, float] = (-np.inf, np.inf)) -> Estimate:
        """Student's t interval about the whole sample's figure."""
        if not np.isfinite(figures[0]):
            return undefined("no_variation", self.items)
        estimate, spread = float(figures[0]), variance(figures)
        if self.clusters < FEWEST_CONVERSATIONS or not spread > (TINY * estimate) ** 2 + TINY**2:
            caution = "too_few_conversations" if self.clusters < FEWEST_CONVERSATIONS else "unstable"
            return Estimate(float(np.clip(estimate, *within)), None, None, self.items, self.clusters, caution=caution)
        margin = self.t * spread**0.5
        low, estimate, high = (min(max(estimate + side * margin, within[0]), within[1]) for side in (-1, 0, 1))
        return Estimate(estimate, low, high, self.items, self.clusters, caution=self.caution)

    def coefficient(self, figures: np.ndarray) -> Estimate:
        """For a figure between -1 and 1: the interval is made on Fisher's z scale."""
        if not np.isfinite(figures[0]):
            return undefined("no_variation", self.items)
        inside = bool((np.abs(figures) < 1 - 1e-9).all())
        z = self.interval(np.arctanh(figures) if inside else np.zeros_like(figures))
        low, high = (None if end is None else float(np.tanh(end)) for end in (z.low, z.high))
        return replace(z, estimate=round(float(figures[0]), 14) + 0.0, low=low, high=high)

    def proportion(self, figures: np.ndarray, weight: np.ndarray) -> Estimate:
        """Wilson's interval on the effective sample size (Korn and Graubard 1998), which also serves at 0 and 1."""
        plain = self.interval(figures, within=(0, 1))
        if plain.estimate is None or self.clusters < FEWEST_CONVERSATIONS:
            return plain
        share, spread = plain.estimate, variance(figures)
        if TINY < share < 1 - TINY and spread > TINY**2:
            size = share * (1 - share) / spread
        else:  # Nothing shows how alike a conversation's turns are, so each conversation counts once.
            totals = np.bincount(self.group, weight)
            size = totals.sum() ** 2 / (totals**2).sum()
        pull = self.t**2 / size
        centre, margin = share + pull / 2, (pull * share * (1 - share) + pull**2 / 4) ** 0.5
        low, high = max((centre - margin) / (1 + pull), 0), min((centre + margin) / (1 + pull), 1)
        return replace(plain, low=float(min(low, share)), high=float(max(high, share)), caution=self.caution)

    @property
    def t(self) -> float:
        return float(stdtrit(min(self.groups, self.clusters) - 1, 0.975))

    @property
    def caution(self) -> str:
        return "few_conversations" if self.clusters < ENOUGH_CONVERSATIONS else ""


def leave_out(totals: np.ndarray) -> np.ndarray:
    """From one total for each group to the grand total, followed by the totals without each group."""
    result = np.empty((len(totals) + 1, *totals.shape[1:]))
    result[0] = totals.sum(axis=0)
    np.subtract(result[0], totals, out=result[1:])
    return result


def variance(figures: np.ndarray) -> float:
    groups = len(figures) - 1
    deviations = figures[1:] - figures[1:].sum() / groups
    return float(deviations @ deviations) * (groups - 1) / groups


def divide(top: np.ndarray, bottom: np.ndarray, tiny: float = TINY) -> np.ndarray:
    """NaN where the divisor is zero but for rounding."""
    return top / np.where(bottom > tiny, bottom, np.nan)


def distinct(columns: Sequence[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Number the distinct combinations of scores: each observation's cell, and each column's score in each cell."""
    order = np.lexsort(columns)
    ordered = [column[order] for column in columns]
    new = np.ones(len(order), bool)
    new[1:] = np.any([column[1:] != column[:-1] for column in ordered], axis=0)
    cell = np.empty(len(order), np.int64)
    cell[order] = new.cumsum() - 1
    return cell, [column[new] for column in ordered]


def crosstab(
    columns: Sequence[np.ndarray], weight: np.ndarray, cluster: np.ndarray
) -> tuple[Jackknife, np.ndarray, list[np.ndarray]]:
    """The share of the weight on each combination of scores in each replicate, and the combinations."""
    cell, scores = distinct(columns)
    jackknife = Jackknife(cluster, width=len(scores[0]))
    shares = jackknife.tally(cell, weight, len(scores[0]))
    shares /= np.where(shares.any(axis=1), shares.sum(axis=1), np.nan)[:, None]
    return jackknife, shares, scores


def mean(values: np.ndarray, weight: np.ndarray, cluster: np.ndarray, when_empty: str = "too_few_items") -> Estimate:
    if not len(values):
        return undefined(when_empty)
    jackknife = Jackknife(cluster)
    return jackknife.interval(jackknife.mean(values, weight))


def share(hits: np.ndarray, weight: np.ndarray, cluster: np.ndarray, when_empty: str = "too_few_items") -> Estimate:
    if not len(hits):
        return undefined(when_empty)
    jackknife = Jackknife(cluster)
    return jackknife.proportion(jackknife.mean(hits, weight), weight)
