"""What Vail does by the clock."""

import logging
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from django.conf import settings
from django.core.management import call_command
from django.db import connection
from django.utils import timezone

from audits.transfer.queueing import finish_abandoned_queues
from audits.transfer.staging import delete_abandoned_imports
from audits.transfer.uploads import discard_stale
from ratings.accounts.attempts import stale_attempts
from ratings.accounts.letters import can_mail_links
from ratings.accounts.mailed_invitations import forget_lapsed_addresses
from ratings.models import LiveReview
from vail_site.links import link_to
from vail_site.operations.backups.writing import write_backup

LAST_ROUND = settings.DATA_DIR / "last-housekeeping"
SPOOL = settings.DATA_DIR / "spool"
"""Where the site holds a request while it arrives. The system's temporary folder may be in memory, and too small."""
SPOOLED_SECONDS = 6 * 3600
TIDY_EVERY_SECONDS = 300
log = logging.getLogger(__name__)


def tidy() -> None:
    """Files go first, because removing them works on a full disk."""
    discard_stale()
    for spooled in SPOOL.glob("*"):  # left by a site that was killed during an upload
        with suppress(OSError):
            if spooled.stat().st_mtime < time.time() - SPOOLED_SECONDS:
                spooled.unlink()
    delete_abandoned_imports()
    finish_abandoned_queues()
    call_command("clearsessions")
    stale_attempts().delete()
    forget_lapsed_addresses()
    if LiveReview.objects.exists():
        from audits.assurance.live.clock import advance_reviews  # It loads pandas and SciPy, which are slow to load.

        advance_reviews(link_to(""))
    if can_mail_links():
        from ratings.studies.reminders import send_reminders  # It loads pandas too.

        send_reminders()


def tidy_forever() -> None:
    """The site does this itself, since a laptop has no scheduler."""
    while True:
        try:
            tidy()
        except Exception:  # If this thread ended, no alert would be sent and no week deleted.
            log.exception("Tidying failed, and will be tried again")
        connection.close()
        time.sleep(TIDY_EVERY_SECONDS)


def do_round(backups: Path | None, keep: int) -> None:
    tidy()
    if backups:
        backups.mkdir(mode=0o700, parents=True, exist_ok=True)
        for half_written in backups.glob(".vail-????-??-??.zip.*"):  # by a scheduler that was stopped
            half_written.unlink()
        if not (todays := backups / f"vail-{timezone.now():%Y-%m-%d}.zip").exists():
            write_backup(todays)
        for old in sorted(backups.glob("vail-????-??-??.zip"))[:-keep]:
            old.unlink()
    LAST_ROUND.touch()


def last_round() -> datetime | None:
    return datetime.fromtimestamp(LAST_ROUND.stat().st_mtime, UTC) if LAST_ROUND.exists() else None
