"""Short leases on rows of work, kept by a heartbeat, so that any number of workers can share them and any can die."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta
from typing import Any, TypeVar
from uuid import UUID, uuid4

from django.conf import settings
from django.db import DatabaseError, connection
from django.db.models import QuerySet
from django.utils import timezone

from conversations.models import Job, State

AnyJob = TypeVar("AnyJob", bound=Job)
log = logging.getLogger(__name__)
_held: dict[UUID | None, Job] = {}
_heartbeat_started = threading.Lock()


class LeaseLost(Exception):
    """The job was handed to another worker, and this one must drop it."""


def claim(jobs: QuerySet[AnyJob]) -> AnyJob | None:
    job = jobs.filter(state=State.WAITING).order_by("id").first()
    if job is None:
        return None
    job.state, job.lease = State.RUNNING, uuid4()
    taken = _rows(job).filter(pk=job.pk, state=State.WAITING)
    return job if taken.update(state=job.state, lease=job.lease, lease_until=_expiry()) else None


def update_held(job: Job, **changes: Any) -> None:
    """Change a job only if it is still ours. In a transaction, this fences every write beside it."""
    held = _rows(job).filter(pk=job.pk, state=State.RUNNING, lease=job.lease)
    if not held.update(lease_until=_expiry(), **changes):
        raise LeaseLost


def requeue_expired(jobs: QuerySet[AnyJob]) -> None:
    expired = jobs.filter(state=State.RUNNING, lease_until__lt=timezone.now())
    if expired.exists():  # On SQLite even an empty update takes the write lock.
        expired.update(state=State.WAITING, lease=None)


@contextmanager
def keeping(job: Job) -> Iterator[None]:
    if _heartbeat_started.acquire(blocking=False):
        threading.Thread(target=_beat_forever, daemon=True).start()
    _held[job.lease] = job
    try:
        yield
    finally:
        del _held[job.lease]


def release_connection() -> None:
    """Hand a pooled connection back before a long wait, so that hundreds of calls share ten connections."""
    if connection.vendor != "sqlite" and not connection.in_atomic_block:
        connection.close()


def _beat_forever() -> None:
    while True:
        time.sleep(settings.LEASE_SECONDS / 4)
        jobs = list(_held.copy().values())
        try:
            for example in {type(job): job for job in jobs}.values():
                ours = _rows(example).filter(state=State.RUNNING, lease__in=[job.lease for job in jobs])
                ours.update(lease_until=_expiry())
        except DatabaseError as error:
            log.warning("Leases could not be renewed: %s", error)
        release_connection()


def _rows(job: Job) -> QuerySet[Any]:
    return type(job)._default_manager.all()


def _expiry() -> datetime:
    return timezone.now() + timedelta(seconds=settings.LEASE_SECONDS)
