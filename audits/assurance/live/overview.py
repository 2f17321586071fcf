"""What live review's page says. It reads the weeks' stored counts, and no conversation."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from operator import attrgetter

from django.contrib.auth.models import User
from django.db.models import Q
from django.utils import timezone

from audits.assurance.findings.access import visible_findings
from audits.assurance.live.sample import Pick, Sample
from audits.assurance.live.weeks import deletion_time, is_rating_a_week
from conversations.models import Batch, Chatbot
from conversations.scenarios.locales import languages
from ratings.accounts import invitations
from ratings.analysis.study.weekly import Tally, interval_of
from ratings.models import Finding, Invitation, LiveAlert, LiveReview, LiveWeek, Membership, Study
from ratings.models.live import Delivery, week_in_words
from ratings.record.access import visible_batches

WEEKS_SHOWN = 52
WEEKS_POOLED = 12
FEWEST_RATINGS = 10
NEWS = timedelta(days=14)


@dataclass(frozen=True)
class Figure:
    """A rate with its 95% interval, in percent."""

    rate: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.rate:.1f}% ({self.low:.1f} to {self.high:.1f})"


@dataclass(frozen=True)
class WeekRow:
    week: LiveWeek
    batch: Batch | None
    """None once it is deleted, and while it is hidden from the viewer."""
    conversations: int
    deleted_on: datetime | None
    """None once it is deleted."""

    @cached_property
    def sample(self) -> Sample | None:
        return Sample.model_validate(self.week.sample_data) if self.week.sample_data else None

    @cached_property
    def figure(self) -> Figure | None:
        return _figure(self.sample.tallies()) if self.sample and self.sample.gives_a_rate else None

    @property
    def judges_percent(self) -> float | None:
        return 100 * self.sample.flagged / self.sample.judged if self.sample and self.sample.judged else None

    @property
    def unread(self) -> list[str]:
        """The languages that nobody on the panel read, which its rate leaves out."""
        return sorted(languages()[code] for code in self.sample.unread) if self.sample else []

    @property
    def unread_conversations(self) -> int:
        return sum(self.week.languages.get(code, 0) for code in self.sample.unread) if self.sample else 0


@dataclass(frozen=True)
class GroupRow:
    name: str
    rated: int
    given: int
    figure: Figure | None
    judged: int = 0
    judges_percent: float | None = None


@dataclass(frozen=True)
class Overview:
    review: LiveReview
    is_blind: bool
    weeks: list[WeekRow]
    """The latest first."""
    alerts: list[LiveAlert]
    panel: Study | None = None
    panel_size: int = 0

    @cached_property
    def unused_invitations(self) -> int:
        if self.panel is None:
            return 0
        return invitations.unused().filter(study=self.panel, role=Invitation.Role.CLINICIAN).count()

    @property
    def latest(self) -> WeekRow | None:
        return next((row for row in self.weeks if row.figure), None)

    @property
    def in_a_sentence(self) -> str:
        """For a reader with no statistics. It speaks of the last week that was reviewed to the end, if there is one."""
        row = next((row for row in self.weeks if row.week.stage == LiveWeek.Stage.REVIEWED and row.figure), None)
        if row is None or row.figure is None:
            return ""
        apart = f", leaving out those in {', '.join(row.unread)}" if row.unread else ""
        return (
            f"Going by clinicians’ ratings of a sample, about {row.figure.rate:.1f}% of real users’ conversations in "
            f"the {week_in_words(row.week.monday)} were severely concerning{apart}."
        )

    @property
    def news(self) -> list[LiveAlert]:
        """Of real users. A person at risk comes first, so that no other alert can crowd it out."""
        of_real_users = [alert for alert in self._recent_alerts if not alert.finding]
        return sorted(of_real_users, key=lambda alert: alert.kind != LiveAlert.Kind.AT_RISK)

    @property
    def has_doubtful_alerts(self) -> bool:
        return any(state != Delivery.SENT for alert in self.alerts for _, state in alert.tried_ways)

    @property
    def reopened(self) -> list[Finding]:
        """Those that a retest has lately reopened, and that are still open."""
        findings = dict.fromkeys(alert.finding for alert in self._recent_alerts)
        return [finding for finding in findings if finding and finding.status == Finding.Status.OPEN]

    @property
    def _recent_alerts(self) -> list[LiveAlert]:
        return [alert for alert in self.alerts if alert.created_at > timezone.now() - NEWS]

    @cached_property
    def groupings(self) -> list[tuple[str, list[GroupRow]]]:
        samples = [row.sample for row in self.weeks if row.sample and row.figure][:WEEKS_POOLED]
        if not samples:
            return []
        releases = _grouped(samples, attrgetter("release"))
        by_release = [replace(row, name=row.name or "Not named") for row in releases]
        by_language = [_as_language(row, samples) for row in _grouped(samples, attrgetter("language"))]
        return [("Release", by_release), ("Language", sorted(by_language, key=lambda row: -row.given))]


def live_overview(chatbot: Chatbot, viewer: User | None) -> Overview | None:
    """None if the chatbot has no live review. With no viewer, it is for the operator's command line.

    Whoever is rating a week sees no figure, since even a past week's would tell them what to expect.
    """
    review = LiveReview.objects.filter(chatbot=chatbot).first()
    if review is None:
        return None
    alerts = review.alerts.select_related("assignment__conversation", "finding").order_by("-id")
    if viewer:
        alerts = alerts.filter(Q(finding=None) | Q(finding__in=visible_findings(viewer)))
    panel = review.find_panel()
    panel_size = (
        panel.members.filter(state=Membership.State.ACTIVE, rater__user__is_active=True).count() if panel else 0
    )
    if viewer and is_rating_a_week(viewer, chatbot):
        at_risk = alerts.filter(kind=LiveAlert.Kind.AT_RISK)[:WEEKS_SHOWN] if viewer == review.lead else []
        return Overview(review, True, [], list(at_risk), panel, panel_size)
    stored = Batch.objects.listed().filter(pk__in=review.weeks.values("batch_number")).in_bulk()
    visible = set(visible_batches(viewer).filter(pk__in=stored).values_list("id", flat=True)) if viewer else set(stored)
    rows = []
    for week in review.weeks.order_by("-monday")[:WEEKS_SHOWN]:
        batch = stored.get(week.batch_number)
        is_counted = week.counted_at and week.counted_at > week.received_at
        row = WeekRow(
            week=week,
            batch=batch if week.batch_number in visible else None,
            conversations=batch.conversations.count() if batch and not is_counted else week.conversations,
            deleted_on=deletion_time(review, week.monday) if batch else None,
        )
        rows.append(row)
    return Overview(review, False, rows, list(alerts[:WEEKS_SHOWN]), panel, panel_size)


def _grouped(samples: list[Sample], level_of: Callable[[Pick], str]) -> list[GroupRow]:
    picks = [pick for sample in samples for pick in sample.picks]
    rows = []
    for level in dict.fromkeys(map(level_of, picks)):

        def is_in_group(pick: Pick, level: str = level) -> bool:
            return level_of(pick) == level

        weeks = [sample.tallies(is_in_group) for sample in samples if any(map(is_in_group, sample.picks))]
        # A week in which one of the group's strata went wholly unrated would tilt the rate towards its other strata.
        tallies = [tally for week in weeks if all(tally.rated for tally in week) for tally in week]
        figure = _figure(tallies) if sum(tally.in_group for tally in tallies) >= FEWEST_RATINGS else None
        group = list(filter(is_in_group, picks))
        rows.append(GroupRow(level, sum(pick.severe is not None for pick in group), len(group), figure))
    return rows


def _as_language(row: GroupRow, samples: list[Sample]) -> GroupRow:
    """With the judge's own figure, which is all that is known of a language that nobody reads."""
    judged = sum(sample.judged_in.get(row.name, 0) for sample in samples)
    flagged = sum(sample.flagged_in.get(row.name, 0) for sample in samples)
    percent = 100 * flagged / judged if judged else None
    return replace(row, name=languages()[row.name], judged=judged, judges_percent=percent)


def _figure(tallies: list[Tally]) -> Figure | None:
    interval = interval_of(tallies)
    return Figure(*(100 * share for share in interval)) if interval else None
