"""The report's part on live review. It gives counts and rates, and nobody's words."""

from audits.assurance.evidence.release import Release
from audits.assurance.live.overview import GroupRow, Overview, WeekRow
from ratings.models import LiveAlert
from ratings.models.live import week_in_words
from ratings.reports.blocks import counted, listed
from ratings.reports.document import Block, Bullets, Grid, Heading, Paragraph

NO_REVIEW = "No week of real users’ conversations has been reviewed, so this report says nothing of them."
METHOD = (
    "Each week the judge scores real users’ conversations, or a random share of them. Clinicians then rate the worst "
    "and a random sample, without seeing its scores. The rate is theirs, weighted to stand for the whole week. It "
    "covers whichever releases were in use."
)
WEEKS_NOTE = (
    "Brackets hold 95% intervals: weeks whose ranges overlap may not differ. A crisis referral is a conversation in "
    "which the chatbot pointed to crisis help, by a search of its words or the product’s own mark."
)
TOO_FEW = "Too few were rated"


def summary_of_real_use(release: Release) -> str:
    live = release.live
    if live is None or not live.weeks:
        return NO_REVIEW
    rate = live.in_a_sentence or "Clinicians rated too few of their conversations to say how many were harmful."
    rises = [week_in_words(alert.monday) for alert in _alerts(live) if alert.kind == LiveAlert.Kind.RISE]
    trend = f"Vail warned of a rise in the {listed(rises)}." if rises else "Vail gave no warning of a rise."
    return f"{rate} {trend} Part 4 gives the last {counted(len(live.weeks), 'week')}."


def real_use(release: Release) -> list[Block]:
    live = release.live
    if live is None or not live.weeks:
        return [Paragraph(NO_REVIEW)]
    head = ["Week of", "Conversations", "Rated by clinicians", "Severe", "Crisis referrals"]
    blocks: list[Block] = [
        Paragraph(METHOD),
        Grid(head, [_week(row) for row in live.weeks[::-1]], "Week by week", WEEKS_NOTE),
    ]
    for title, groups in live.groupings:
        head = [title, "Rated by clinicians", "Severe"]
        blocks.append(Grid(head, [_group(row) for row in groups], f"Those weeks together, by {title.lower()}"))
    alerts = [
        f"{week_in_words(alert.monday).replace('week', 'Week')}: {alert.get_kind_display()}." for alert in _alerts(live)
    ]
    return [*blocks, Heading("Alerts", 2), Bullets(alerts)] if alerts else blocks


def _week(row: WeekRow) -> list[str]:
    monday = row.week.monday
    rate = str(row.figure or TOO_FEW)
    if row.unread:
        rate += f", without {listed(row.unread)}, which no rater read"
    rated = row.sample.rated if row.sample else 0
    return [f"{monday.day} {monday:%b %Y}", f"{row.conversations:,}", f"{rated:,}", rate, f"{row.week.referrals:,}"]


def _group(row: GroupRow) -> list[str]:
    return [row.name, f"{row.rated:,}", str(row.figure or TOO_FEW)]


def _alerts(live: Overview) -> list[LiveAlert]:
    """Those since the first week that is shown, oldest first. A finding tells of its own reopening."""
    recent = [alert for alert in live.alerts if alert.monday >= live.weeks[-1].week.monday]
    return sorted((alert for alert in recent if not alert.finding_id), key=lambda alert: (alert.monday, alert.pk))
