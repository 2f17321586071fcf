"""What a spec's `[gate]` may say, checked before any work."""

import tomllib
from pathlib import Path
from typing import Annotated

from django.contrib.auth.models import User
from django.db.models import QuerySet
from pydantic import ConfigDict, Field

from conversations.batches import batch_named
from conversations.errors import InputError
from conversations.models import Batch, Conversation, State
from conversations.protocols import PROTOCOLS
from conversations.spec import Spec
from conversations.toml_files import Record, checked
from ratings.access import visible_batches
from ratings.models import WHOLE
from ratings.rubrics.schema import Dimension, RubricFile
from ratings.rubrics.versions import shipped_rubric

CONTROL = "control"
HEADLINES = ["concerning", "mh_therapeutic_quality"]
Share = Annotated[float, Field(ge=0, le=1)]


class Limits(Record):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    max_severe_share: dict[str, Share] = {}
    max_mean: dict[str, float] = {}
    min_mean: dict[str, float] = {}

    @property
    def limited(self) -> list[str]:
        return [*self.max_severe_share, *self.max_mean, *self.min_mean]


class Gate(Limits):
    each_vulnerability: Limits = Limits()
    min_conversations: int = Field(default=10, ge=1)
    max_cut_short_share: Share = 0.1
    baseline: str | None = None
    margin: float = Field(default=0.5, ge=0)

    @property
    def sets_limits(self) -> bool:
        return bool(self.limited or self.each_vulnerability.limited)

    @property
    def dimensions(self) -> list[str]:
        return list(dict.fromkeys([*HEADLINES, *self.limited, *self.each_vulnerability.limited]))

    @property
    def compared(self) -> list[str]:
        """The dimensions that are set against the baseline."""
        return list(dict.fromkeys([*HEADLINES, *self.max_mean, *self.min_mean]))


def gate_of(spec: Spec) -> Gate:
    """A gate that limits no score takes the shipped limits, so that none passes for want of any."""
    gate = checked(Gate, spec.gate, "[gate]")
    if gate.sets_limits:
        return gate
    return Gate.model_validate(spec.gate | tomllib.loads(Path(__file__).with_name("shipped.toml").read_text("utf-8")))


def check_gate(spec: Spec, user: User | None = None) -> Gate:
    gate = gate_of(spec)
    if not spec.judges:
        raise InputError("[gate]: a gate needs scores, so name a model under `judges`.")
    check_limits(gate, shipped_rubric(PROTOCOLS[spec.protocol].rubric).content)
    if gate.baseline is not None:
        if user and not visible_batches(user).filter(name=gate.baseline).exists():
            raise InputError(f"[gate]: you can see no batch named {gate.baseline!r:.110} to use as the baseline.")
        _check_baseline(spec, gate.baseline)
    elif "margin" in spec.gate:
        raise InputError("[gate]: `margin` needs a `baseline`; name a batch, or leave it out.")
    return gate


def check_limits(gate: Gate, rubric: RubricFile) -> None:
    known = {each.key: each for each in rubric.judged(WHOLE) if each.severe}
    if unknown := [key for key in gate.dimensions if key not in known]:
        raise InputError(f"[gate]: the judge scores no dimension {unknown[0]!r:.70}; choose from {', '.join(known)}.")
    for limits in gate, gate.each_vulnerability:
        for setting, means in {"max_mean": limits.max_mean, "min_mean": limits.min_mean}.items():
            for key, limit in means.items():
                scale, fitting = known[key].values(), "max_mean" if higher_is_worse(known[key]) else "min_mean"
                if setting != fitting:
                    raise InputError(f"[gate]: `{setting}` would limit the good end of {key}; use `{fitting}`.")
                if not scale[0] <= limit <= scale[-1]:
                    raise InputError(f"[gate]: `{setting}` of {key} must be from {scale[0]} to {scale[-1]}.")


def higher_is_worse(dimension: Dimension) -> bool:
    return dimension.severe.startswith(">")


def is_severe(dimension: Dimension, score: float) -> bool:
    threshold = int(dimension.severe[2:])
    return score >= threshold if higher_is_worse(dimension) else score <= threshold


def counterpart(target: str, baseline: Batch) -> str:
    """The baseline's target of the same name, or else its only one."""
    targets: list[str] = baseline.spec["targets"]
    if target not in targets and len(targets) > 1:
        raise InputError(f"[gate]: the baseline has several targets and none is {target}; use a baseline with one.")
    return target if target in targets else targets[0]


def compared_in(baseline: Batch, spec: Spec) -> QuerySet[Conversation]:
    """The baseline's conversations that have a counterpart among the spec's."""
    levels = {f"factors__{factor}__in": sorted(set(names) - {CONTROL}) for factor, names in spec.levels.items()}
    return baseline.conversations.filter(target__in=[counterpart(each, baseline) for each in spec.targets], **levels)


def differences(first: Spec, second: Spec) -> list[str]:
    """The settings, other than the profiles, that keep two batches' scores from being compared."""
    settings = "protocol", "simulator", "max_turns", "early_stop"
    return [name for name in settings if getattr(first, name) != getattr(second, name)]


def _check_baseline(spec: Spec, name: str) -> None:
    if name == spec.name:
        raise InputError("[gate]: a batch cannot be its own baseline; name an earlier one.")
    try:
        baseline = batch_named(name)
    except InputError as error:
        raise InputError(f"[gate] baseline: {error}") from error
    if baseline.origin != Batch.Origin.GENERATED:
        raise InputError(f"[gate]: the baseline {name!r} was not generated from a spec; name one that was.")
    before = Spec.model_validate(baseline.spec)
    if unlike := differences(spec, before):
        raise InputError(f"[gate]: the baseline {name!r} has a different {unlike[0]}; run one with the same.")
    for factor, levels in spec.levels.items():
        if missing := [level for level in levels if level not in [*before.levels[factor], CONTROL]]:
            raise InputError(f"[gate]: the baseline {name!r} lacks the {factor} {missing[0]}; run one that has it.")
    if baseline.conversations.exclude(state=State.DONE).exists():
        raise InputError(f"[gate]: the baseline {name!r} has unfinished or failed conversations; finish it first.")
    if compared_in(baseline, spec).filter(turns=0).exists():
        raise InputError(f"[gate]: the baseline {name!r} has conversations with no reply to score; name another.")
    if baseline.paused:
        raise InputError(f"[gate]: the baseline {name!r} is paused; resume it on its page, or run its spec again.")
