"""Moves every live review on. Each step is stored with the week's stage, so a restart repeats nothing."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db import transaction
from django.db.models import Count
from django.utils import timezone

from audits.assurance.live.alerts import raise_alert, send_unsent
from audits.assurance.live.judging import finish_judging, has_mostly_failed, start_judging
from audits.assurance.live.panel import draw_week, open_panel, read_ratings
from audits.assurance.live.pay import keep_times
from audits.assurance.live.referrals import GIVEN, REFERRAL
from audits.assurance.live.sample import Sample
from audits.assurance.live.weeks import (
    WEEK,
    awaits_rest_of_import,
    deletion_time,
    last_whole_week,
    monday_of,
    one_at_a_time,
)
from audits.batches.steering import cancel
from audits.transfer.deleting import delete_hidden_batches, empty_the_log
from audits.transfer.erasure import hide_for_deletion
from conversations.errors import InputError
from conversations.models import Batch, State
from ratings.analysis.study.weekly import has_risen
from ratings.models import Invitation, LiveAlert, LiveReview, LiveWeek, Study
from ratings.studies.lifecycle import move
from ratings.studies.standing_panel import seat_panel

QUIET = timedelta(minutes=30)
"""A past week waits this long after its last arrival, since history may come in several files."""
JUDGING_TIME = timedelta(days=3)
TIME_TO_FIND_A_READER = timedelta(days=2)
UNREAD_SHARE = 0.05
"""Of a week's conversations. The lead is alerted when more than this is in languages that nobody reads."""
UNREAD_REMINDER = timedelta(days=28)
log = logging.getLogger(__name__)


def advance_reviews(site: str) -> None:
    """`site` is the address that alerts' links begin with."""
    for review in LiveReview.objects.select_related("chatbot").order_by("id"):
        if review.judge:
            with _on_its_own(review):
                open_panel(review)
                seat_panel(review)
        for pk in list(review.weeks.exclude(batch_number=None).order_by("monday").values_list("id", flat=True)):
            with _on_its_own(review), one_at_a_time(review):
                _advance(review.weeks.get(pk=pk))
        with _on_its_own(review):
            _notice_silence(review)
            send_unsent(review, site)
    # This is the slow part of deleting a week, so no alert and no intake waits for it.
    if Batch.objects.filter(origin=Batch.Origin.DELETING).exists():
        delete_hidden_batches()
        empty_the_log()


@contextmanager
def _on_its_own(review: LiveReview) -> Iterator[None]:
    """A fault in one week must not stop deletions, alerts, other chatbots or the day's backup."""
    try:
        yield
    except Exception:
        log.exception("A step of live review %s failed, and will be tried again", review.pk)


def _advance(week: LiveWeek) -> None:
    batch = week.find_batch()
    if deletion_time(week.review, week.monday) <= timezone.now():
        _expire(week, batch)
        return
    if batch is None:
        return
    _count(week, batch)
    if week.stage in (LiveWeek.Stage.RATING, LiveWeek.Stage.REVIEWED):
        _read_panel(week)
    elif not batch.conversations.rateable().exists():
        return
    elif week.stage == LiveWeek.Stage.JUDGING:
        _watch_judging(week, batch)
    elif week.review.judge and _has_all_arrived(week):
        try:
            start_judging(week, batch)
        except InputError:
            raise_alert(week.review, LiveAlert.Kind.JUDGE_STOPPED, week.monday)


def _has_all_arrived(week: LiveWeek) -> bool:
    is_quiet = week.received_at <= timezone.now() - QUIET
    return week.monday <= last_whole_week() and is_quiet and not awaits_rest_of_import(week.review)


def _expire(week: LiveWeek, batch: Batch | None) -> None:
    """Other imports and uploads go on: unlike an erasure, this is no reason to think that they hold the same words."""
    if batch:
        with _on_its_own(week.review):  # The words go even if their last figures cannot be taken.
            _count(week, batch)
            _read_panel(week, is_last_chance=True)
    study = week.find_study()
    if study:
        with _on_its_own(week.review):
            keep_times(week, study)
    with transaction.atomic():
        if batch:
            week.review.alerts.filter(assignment__batch=batch).update(assignment=None)
            hide_for_deletion(batch, None)
        LiveWeek.objects.filter(pk=week.pk).update(batch_number=None, study_number=None)


def _watch_judging(week: LiveWeek, batch: Batch) -> None:
    has_fault = batch.pause_cause == Batch.Pause.FAULT
    is_overdue = week.stage_began_at < timezone.now() - JUDGING_TIME
    if has_fault or (
        is_overdue and not batch.paused and not finish_judging(batch)
    ):  # The second: no worker is running.
        raise_alert(week.review, LiveAlert.Kind.JUDGE_STOPPED, week.monday)
    if has_fault and is_overdue:
        cancel(batch)  # The rate rests on clinicians, so they are given a random sample rather than nothing.
    if finish_judging(batch):
        if has_mostly_failed(batch):
            raise_alert(week.review, LiveAlert.Kind.JUDGE_STOPPED, week.monday)
        draw_week(week, batch)


def _count(week: LiveWeek, batch: Batch) -> None:
    now = timezone.now()
    conversations = batch.conversations.count()
    if week.counted_at is None or week.counted_at <= week.received_at or conversations != week.conversations:
        week.conversations = conversations
        week.referrals = batch.conversations.filter(**{f"factors__{REFERRAL}": GIVEN}).count()
        week.languages = dict(batch.conversations.values_list("language").annotate(Count("id")))
        week.counted_at = now
        week.save(update_fields=["conversations", "referrals", "languages", "counted_at"])


def _read_panel(week: LiveWeek, is_last_chance: bool = False) -> None:
    study = week.find_study()
    if study is None or not week.sample_data:
        return
    sample = read_ratings(study, Sample.model_validate(week.sample_data))
    week.sample_data = sample.model_dump(mode="json")
    week.save(update_fields=["sample_data"])
    if week.stage != LiveWeek.Stage.RATING:
        return
    _notice_unread(week, sample)
    waited = timezone.now() - week.stage_began_at
    if waited >= WEEK and not sample.gives_a_rate:
        raise_alert(week.review, LiveAlert.Kind.PANEL_BEHIND, week.monday)
    if is_last_chance or study.state == Study.State.CLOSED or _has_enough(study, sample, waited):
        _conclude(week, study)


def _has_enough(study: Study, sample: Sample, waited: timedelta) -> bool:
    places = study.assignments.filter(state__in=[State.WAITING, State.RUNNING])
    left = set(places.values_list("conversation", flat=True))
    if not left:
        return True
    if not sample.gives_a_rate or places.filter(state=State.RUNNING, lease_until__gt=timezone.now()).exists():
        return False
    barred = {pick.conversation for pick in sample.picks if pick.barred}
    return waited >= (TIME_TO_FIND_A_READER if left <= barred else WEEK)


@transaction.atomic
def _conclude(week: LiveWeek, study: Study) -> None:
    """A week is tested for a rise once, here. Testing as each rating came in would raise more false alerts."""
    review = week.review
    Invitation.objects.filter(study=study, role=Invitation.Role.CLINICIAN, used_by=None).update(
        study=open_panel(review)
    )
    seat_panel(review)
    move(study, Study.State.CLOSED, None)
    keep_times(week, study)
    week.enter(LiveWeek.Stage.REVIEWED)
    reviewed = review.weeks.filter(stage=LiveWeek.Stage.REVIEWED).order_by("monday")
    samples = {other.monday: Sample.model_validate(other.sample_data) for other in reviewed}
    tallies = {monday: sample.tallies() for monday, sample in samples.items() if sample.gives_a_rate}
    # A panel with a backlog may finish a later week first, when that had nothing to be compared with.
    for position, monday in enumerate(tallies):
        if monday >= week.monday and has_risen(list(tallies.values())[: position + 1]):
            raise_alert(review, LiveAlert.Kind.RISE, monday)


def _notice_unread(week: LiveWeek, sample: Sample) -> None:
    unread = sum(week.languages.get(code, 0) for code in sample.unread)
    told = week.review.alerts.filter(kind=LiveAlert.Kind.UNREAD, created_at__gt=timezone.now() - UNREAD_REMINDER)
    if unread > UNREAD_SHARE * week.conversations and not told.exists():
        raise_alert(week.review, LiveAlert.Kind.UNREAD, week.monday)


def _notice_silence(review: LiveReview) -> None:
    monday = last_whole_week()
    is_in_use = review.judge or review.weeks.exists()  # An admin may have set it up only for findings' alerts.
    if is_in_use and monday >= monday_of(review.created_at) and not review.weeks.filter(monday=monday).exists():
        raise_alert(review, LiveAlert.Kind.SILENCE, monday)
