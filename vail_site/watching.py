"""Sees a batch through from a terminal."""

import sys
import time

from conversations.models import Batch
from ratings.workflows.progress import failures, progress_of
from vail_site import celery

PING_SECONDS = 10


def work_to_the_end(batch: Batch, baseline: Batch | None = None) -> int:
    """Wait for the batch, working on it here if no other worker does. Returns the exit status."""
    working_here, pinged, shown, shown_at = False, -PING_SECONDS - 1.0, "", 0.0
    batch_ids = {each.pk for each in (batch, baseline) if each}
    while (progress := progress_of(batch)).busy or (baseline and progress_of(baseline).busy):
        now = time.monotonic()
        if not working_here and now - pinged > PING_SECONDS:
            pinged = now
            if not celery.another_worker_is_alive():
                celery.start_worker_thread(batch.concurrency, only_batches=batch_ids)
                working_here = True
        line = f"{progress.sentence} {progress.note}".strip()
        if line != shown and (sys.stderr.isatty() or now - shown_at > 5):
            print(line, end="\x1b[K\r" if sys.stderr.isatty() else "\n", file=sys.stderr, flush=True)
            shown, shown_at = line, now
        time.sleep(0.25)
    if sys.stderr.isatty():
        print(end="\x1b[K", file=sys.stderr, flush=True)
    print(f"{batch.name}: {progress.sentence}")
    causes = [f"{failure.count} failed: {failure.cause}" for failure in failures(batch)]
    if progress.paused:
        causes.append(f"Paused: {progress.paused}")
    if causes:
        print(*causes, "The same command tries these again.", sep="\n", file=sys.stderr)
    return 1 if causes else 0
