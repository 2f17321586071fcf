"""The Celery task, and the sweep that sends it wherever work is waiting."""

import logging
import time

from celery import shared_task
from django.db import connection

from conversations.leases import requeue_expired
from conversations.models import Batch, Conversation, State
from ratings.judging.jobs import judge_jobs
from ratings.reports.tasks import sweep_analyses
from ratings.workflows.work import count_jobs, do_next_job, free_lanes

SWEEP_SECONDS = 0.5
SHIFT_SECONDS = 60
log = logging.getLogger(__name__)


@shared_task(expires=10)
def work(batch_id: int) -> None:
    """Do a batch's jobs one after another, and then go to the back of the queue so that other batches get a turn."""
    end_of_shift = time.monotonic() + SHIFT_SECONDS
    try:
        while do_next_job(batch_id):
            if time.monotonic() > end_of_shift:
                work.delay(batch_id)
                return
    finally:
        connection.close()


def sweep(only_batches: set[int] | None = None) -> None:
    requeue_expired(Conversation.objects.all())
    requeue_expired(judge_jobs())
    sweep_analyses()
    waiting = {
        batch_id
        for jobs in (Conversation.objects.all(), judge_jobs())
        for batch_id in jobs.filter(state=State.WAITING).values_list("batch", flat=True).distinct()
    }
    for batch in Batch.objects.filter(pk__in=waiting if only_batches is None else waiting & only_batches):
        for _ in range(count_jobs(batch, State.WAITING, at_most=max(0, free_lanes(batch)))):
            work.delay(batch.pk)


def sweep_forever(only_batches: set[int] | None = None) -> None:
    while True:
        try:
            sweep(only_batches)
        except Exception as error:  # The database or Redis may be restarting.
            log.warning("The sweep failed, and will try again: %s", error)
            connection.close()
            time.sleep(2)
        time.sleep(SWEEP_SECONDS)
