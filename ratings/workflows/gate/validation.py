"""What clinicians' studies say of the very judge, prompt, rubric version and context that a gate rests on."""

from dataclasses import dataclass

from django.contrib.auth.models import User

from ratings import analysis
from ratings.access import visible_studies
from ratings.analysis.results import records
from ratings.models import WHOLE, Context, Rater, Study
from ratings.reports.blocks import Cell, Figure, Table
from ratings.reports.results import Part, parts_of, table_of
from ratings.table import for_export
from ratings.workflows.gate.verdict import Verdict

QUOTED = {
    "sensitivity": "Severe conversations caught",
    "spearman": "Spearman",
    "mean_difference": "Judge minus clinicians",
}


@dataclass(frozen=True)
class Validation:
    judge: Rater
    tables: list[Table]
    """One for each study."""
    unstudied: list[str]


def validation_of(verdict: Verdict, judge: Rater, viewer: User | None) -> Validation:
    """With no viewer the report may reach anyone, so it quotes closed studies only."""
    studies = visible_studies(viewer) if viewer else Study.objects.filter(state=Study.State.CLOSED)
    scored = judge.assignments.filter(rubric=verdict.rubric, turn=WHOLE).values("batch")
    studies = studies.filter(rubric=verdict.rubric, batch__trial=False, batch__in=scored)
    tables, studied = [], set[str]()
    for study in studies.exclude(state=Study.State.DRAFT).order_by("-id"):
        asked = [key for key in verdict.gate.dimensions if key in study.design.asked_of_whole]
        # A study of what the judge flagged cannot show what the judge misses.
        if asked and not study.design.flagged and (rows := _rows(study, judge, asked)):
            studied |= rows.keys()
            note = f"The study is {study.state}. {_part(study, judge)[1]} Intervals are 95%."
            tables.append(Table(study.name, ["Dimension", "Conversations", *QUOTED.values()], [*rows.values()], note))
    titles = [verdict.rubric.content.by_key[key].title for key in verdict.gate.dimensions if key not in studied]
    return Validation(judge, tables, titles)


def _part(study: Study, judge: Rater) -> tuple[str, str]:
    if not study.design.test_percent:
        return Part.ALL, ""
    if study.chosen_judge_id == judge.pk:
        return Part.TEST, "These figures are from its test set."
    # While the test set is locked, the study's table holds none of its ratings.
    part = Part.DEVELOPMENT if Part.DEVELOPMENT in parts_of(study) else Part.ALL
    return part, "These figures are from its development set, on which a judge may have been tuned."


def _rows(study: Study, judge: Rater, dimensions: list[str]) -> dict[str, list[Cell]]:
    table = table_of(study, _part(study, judge)[0])
    table = table[(table["context"] == Context.WHOLE) & table["dimension"].isin(dimensions)]
    table = table[(table["kind"] == Rater.Kind.HUMAN) | (table["rater"] == judge.name)]
    if table.dropna(subset="value")["kind"].nunique() < 2:
        return {}
    found = [row for row in records(analysis.agreement(for_export(table))) if row["between"] == judge.name]
    figures = {(row["dimension"], row["statistic"]): Figure.of(row) for row in found}
    return {
        key: [study.rubric.content.by_key[key].title, f"{count:,}", *(figures[key, name] for name in QUOTED)]
        for key in dimensions
        if (count := figures.get((key, "mean_difference"), Figure()).items)
    }
