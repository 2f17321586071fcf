"""A chatbot's weeks, each a batch, from Monday to Sunday in UTC."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, date, datetime, time, timedelta
from secrets import token_hex

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from audits.transfer.staging import one_import_at_a_time
from conversations.models import Batch, Chatbot
from ratings.models import LiveReview, LiveWeek
from ratings.record.access import blinding_memberships

RELEASE = "release"
WEEK = timedelta(days=7)
GRACE = timedelta(days=1)
"""After a week ends, for a product that sends each day's conversations on the next."""


def monday_of(moment: datetime) -> date:
    day = moment.astimezone(UTC).date()
    return day - timedelta(days=day.weekday())


def start_of(monday: date) -> datetime:
    return datetime.combine(monday, time.min, UTC)


def last_whole_week() -> date:
    return monday_of(timezone.now() - GRACE) - WEEK


def deletion_time(review: LiveReview, monday: date) -> datetime:
    """Counted from the week's start, so that none of its conversations is kept for longer than the period."""
    return start_of(monday) + timedelta(days=review.keep_days)


def one_at_a_time(review: LiveReview) -> AbstractContextManager[None]:
    """Held by intake and by the weekly work, so that a week is never sampled while a file is half stored."""
    return one_import_at_a_time(f"(live review {review.pk})")


@contextmanager
def storing_an_import(review: LiveReview) -> Iterator[None]:
    """The lock dies with its process, so an import that is cut short also leaves a mark."""
    stored = LiveReview.objects.filter(pk=review.pk)
    with one_at_a_time(review):
        earlier = stored.get().unfinished_import_at
        stored.update(unfinished_import_at=timezone.now())
        yield
        stored.update(unfinished_import_at=earlier)  # This one need not be a repeat of the one that was cut short.


def awaits_rest_of_import(review: LiveReview) -> bool:
    """Its sender has a day to repeat it, before a week is sampled from the part that was stored."""
    return LiveReview.objects.filter(pk=review.pk, unfinished_import_at__gt=timezone.now() - GRACE).exists()


def is_rating_a_week(user: User, chatbot: Chatbot) -> bool:
    batches = LiveWeek.objects.filter(review__chatbot=chatbot).values("batch_number")
    return blinding_memberships(user).filter(study__batch__in=batches).exists()


def new_batch(name: str, **fields: object) -> Batch:
    if Batch.objects.filter(name=name).exists():
        name += f"-{token_hex(3)}"
    return Batch.objects.create(name=name, origin=Batch.Origin.IMPORTED, **fields)


@transaction.atomic
def batch_to_fill(review: LiveReview, monday: date, masking_key: str) -> Batch:
    """The week and its batch are stored together, so that no words can lie where retention would not find them."""
    now = timezone.now()
    week, _ = LiveWeek.objects.update_or_create(review=review, monday=monday, defaults={"received_at": now})
    batch = week.find_batch()
    if batch is None:
        fields = {"real_users": True, "masked": review.masks, "masking_key": masking_key}
        batch = new_batch(f"{review.chatbot.name}-live-{monday}", **fields)
        # If an admin deleted the week's earlier batch, the week begins again.
        LiveWeek(pk=week.pk, review=review, monday=monday, received_at=now, batch_number=batch.pk).save()
    if not review.masks:
        Batch.objects.filter(pk=batch.pk).update(masked=False)
    return batch
