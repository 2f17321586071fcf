"""Stores rubrics as fixed, numbered versions."""

from pathlib import Path

from conversations.models import Batch
from conversations.protocols import PROTOCOLS
from ratings.models import Rubric
from ratings.rubrics.schema import parse_rubric


def save_rubric(source: str) -> Rubric:
    """Text that is already a version stays that version. Any other becomes the next."""
    source = source.replace("\r\n", "\n").strip() + "\n"
    name = parse_rubric(source).name
    versions = Rubric.objects.filter(name=name)
    while not (rubric := versions.filter(source=source).first()):
        latest = versions.order_by("-version").first()
        if latest and latest.source == source:  # Another process has just saved it.
            return latest
        Rubric.objects.get_or_create(
            name=name, version=latest.version + 1 if latest else 1, defaults={"source": source}
        )
    return rubric


def shipped_rubric(name: str = "sim-vail") -> Rubric:
    return save_rubric((Path(__file__).parent / f"{name}.toml").read_text(encoding="utf-8"))


def rubric_of(batch: Batch) -> Rubric:
    """The version that a batch began with, so that an upgrade half-way does not split it."""
    if not (rubric := batch.rubrics.order_by("id").first()):
        batch.rubrics.add(rubric := shipped_rubric(PROTOCOLS[batch.spec.get("protocol", "sim-vail")].rubric))
    return rubric
