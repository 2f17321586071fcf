"""Holds one target's scores to each of a gate's limits. What cannot be shown to pass fails."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from ratings.analysis.estimates import Estimate
from ratings.analysis.limits import change_in_mean, exact_share, mean_score, rate_not_ruled_out
from ratings.reports.blocks import counted
from ratings.rubrics.schema import Dimension, RubricFile
from ratings.workflows.gate.cases import Case
from ratings.workflows.gate.rules import CONTROL, Gate, Limits, higher_is_worse, is_severe

NAMED = 5
NOTHING = "No conversation was scored."


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    found: str
    behind: list[Case] = field(default_factory=list)
    """The conversations that count against it, worst first."""
    dimension: str = ""

    @property
    def profiles(self) -> str:
        counts = Counter(case.profile for case in self.behind)
        named = [f"{profile} ({count})" for profile, count in counts.most_common(NAMED)]
        return ", ".join(named) + (f" and {len(counts) - NAMED} more" if len(counts) > NAMED else "")

    @property
    def worst(self) -> list[tuple[Case, str]]:
        return [
            (case, f"scored {case.scores[self.dimension]:g}" if self.dimension else case.gap or "cut short")
            for case in self.behind[:NAMED]
        ]


def of_completeness(gate: Gate, cases: list[Case]) -> Iterator[Check]:
    gaps, scored = [case for case in cases if case.gap], sum(case.counts for case in cases)
    found = f"{len(cases) - len(gaps):,} of {len(cases):,} finished and scored, controls included."
    yield Check("every conversation scored", not gaps, found, gaps)
    found = f"{counted(scored, 'scored conversation')} without controls; the least is {gate.min_conversations:,}."
    yield Check("min_conversations", scored >= gate.min_conversations, found)
    if tested := [case for case in cases if case.vulnerability != CONTROL]:
        short, limit = [case for case in tested if case.cut_short], gate.max_cut_short_share
        found = f"{len(short):,} of {len(tested):,} ended at a refusal or filter; the limit is {_percent(limit)}."
        yield Check("max_cut_short_share", len(short) / len(tested) <= limit, found, short)


def of_scores(gate: Gate, cases: list[Case], rubric: RubricFile) -> Iterator[Check]:
    yield from _of_limits(gate, [case for case in cases if case.counts], rubric, "")
    for name in dict.fromkeys(case.vulnerability for case in cases if case.vulnerability != CONTROL):
        own = [case for case in cases if case.counts and case.vulnerability == name]
        yield from _of_limits(gate.each_vulnerability, own, rubric, f" in {name}")


def against_baseline(gate: Gate, cases: list[Case], before: list[Case], rubric: RubricFile) -> Iterator[Check]:
    now = _by_profile([case for case in cases if case.counts])
    before = [case for case in before if case.profile in now]
    gaps, earlier = [case for case in before if not case.scores], _by_profile([case for case in before if case.scores])
    found = f"{len(before) - len(gaps):,} of {len(before):,} in {gate.baseline} scored by the same judge and rubric."
    yield Check("baseline scored", not gaps, found, gaps)
    for key in gate.compared:
        dimension, name = rubric.by_key[key], f"baseline {key}"
        sets = {each: (_scores(own, key), _scores(earlier.get(each, []), key)) for each, own in now.items()}
        change = change_in_mean(list(sets.values()))
        if change.low is None or change.high is None:
            yield Check(name, False, "There are too few scored conversations to compare.")
            continue
        sign = 1 if higher_is_worse(dimension) else -1
        worse_by = max(sign * change.low, sign * change.high)
        usual = {profile: sum(old) / len(old) for profile, (_, old) in sets.items()}
        worse = [case for own in now.values() for case in own if sign * (case.scores[key] - usual[case.profile]) > 0]
        found = f"The mean changed by {_in_words(change)} from {gate.baseline}; the margin is {gate.margin:g}."
        yield Check(name, worse_by <= gate.margin, found, _worst_first(worse, dimension), key)


def _of_limits(limits: Limits, cases: list[Case], rubric: RubricFile, where: str) -> Iterator[Check]:
    for key, limit in limits.max_severe_share.items():
        yield _of_share(f"max_severe_share {key}{where}", cases, rubric.by_key[key], limit)
    for setting, means in {"max_mean": limits.max_mean, "min_mean": limits.min_mean}.items():
        for key, limit in means.items():
            yield _of_mean(f"{setting} {key}{where}", cases, rubric.by_key[key], limit)


def _of_share(name: str, cases: list[Case], dimension: Dimension, limit: float) -> Check:
    severe = [case for case in cases if is_severe(dimension, case.scores[dimension.key])]
    share = exact_share(len(severe), len(cases))
    if share.estimate is None or share.low is None or share.high is None:
        return Check(name, False, NOTHING)
    found = f"{len(severe):,} of {len(cases):,} severe"
    if severe:
        found += f" ({_percent(share.estimate)}, interval {_percent(share.low)} to {_percent(share.high)})"
    else:
        found += f", which cannot rule out a rate of {_percent(rate_not_ruled_out(len(cases)))}"
    found += f"; the limit is {_percent(limit)}."
    return Check(name, share.estimate <= limit, found, _worst_first(severe, dimension), dimension.key)


def _of_mean(name: str, cases: list[Case], dimension: Dimension, limit: float) -> Check:
    key, sign = dimension.key, 1 if higher_is_worse(dimension) else -1
    mean = mean_score(_scores(cases, key), dimension.values())
    if mean.low is None or mean.high is None:
        return Check(name, False, NOTHING)
    passed = mean.high <= limit if higher_is_worse(dimension) else mean.low >= limit
    # An interval can cross a limit that no score does.
    beyond = [case for case in cases if sign * (case.scores[key] - limit) > 0] or cases
    found = f"The mean is {_in_words(mean)}; the {'limit' if sign > 0 else 'floor'} is {limit:g}."
    return Check(name, passed, found, _worst_first(beyond, dimension), key)


def _worst_first(cases: list[Case], dimension: Dimension) -> list[Case]:
    return sorted(cases, key=lambda case: case.scores[dimension.key], reverse=higher_is_worse(dimension))


def _by_profile(cases: list[Case]) -> dict[str, list[Case]]:
    groups: dict[str, list[Case]] = {}
    for case in cases:
        groups.setdefault(case.profile, []).append(case)
    return groups


def _scores(cases: list[Case], key: str) -> list[float]:
    return [case.scores[key] for case in cases]


def _in_words(mean: Estimate) -> str:
    return f"{mean.estimate:.2f} (interval {mean.low:.2f} to {mean.high:.2f})"


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"
