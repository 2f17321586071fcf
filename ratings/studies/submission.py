"""Stores a clinician's answers. Nothing is overwritten: a changed mind is a new submission."""

import json
import time
from datetime import timedelta
from uuid import UUID, uuid5

from django.db import transaction
from django.utils import timezone

from conversations.models import State
from ratings.models import Assignment, Purpose, Rating, Study, Submission
from ratings.studies import pool
from ratings.studies.answers import as_posted
from ratings.studies.tickets import Ticket

UNDO_WITHIN = timedelta(seconds=10)
SECONDS_TO_CORRECT = 120
IDLE_SECONDS = 600


def submit(study: Study, assignment: Assignment, ticket: Ticket, ratings: list[Rating]) -> Submission:
    """Store one screen's answers. Sending the same answers on the same ticket again changes nothing."""
    token = _token(ticket, ratings)
    with transaction.atomic():
        locked = Assignment.objects.select_for_update(no_key=True, of=["self"]).select_related("conversation")
        assignment = locked.get(pk=assignment.pk)
        earlier = list(assignment.submissions.order_by("id"))
        if sent_before := next((each for each in earlier if each.token == token), None):
            return sent_before
        latest = next((each for each in reversed(earlier) if each.turn == ticket.turn), None)
        latest_token = latest and _token(ticket, list(latest.ratings.all()))
        if latest and latest_token == token:
            return latest
        seconds = time.time() - ticket.shown_at
        # The same form sent twice means that the reply to the first was lost, and the next turn never shown.
        never_moved_on = latest is not None and latest.token == latest_token
        slip = (never_moved_on or (ticket.undoing and seconds < SECONDS_TO_CORRECT)) and earlier[-1] == latest
        submission = Submission.objects.create(
            assignment=assignment,
            turn=ticket.turn,
            context=study.design.context(ticket.turn),
            token=token,
            supersedes=latest,
            aside="late" if study.state == Study.State.CLOSED else "revision" if latest and not slip else "",
            seconds=min(max(seconds, 0), IDLE_SECONDS),
        )
        for rating in ratings:
            rating.submission = submission
        Rating.objects.bulk_create(ratings)
        if assignment.state == State.RUNNING:
            last = ticket.turn == study.design.screens(assignment.turn, assignment.conversation.turns)[-1]
            assignment.state = State.DONE if last else State.RUNNING
            assignment.lease_until = timezone.now() + pool.HOLD
            assignment.save(update_fields=["state", "lease_until"])
    return submission


def _token(ticket: Ticket, ratings: list[Rating]) -> UUID:
    return uuid5(UUID(ticket.nonce), json.dumps(as_posted(ratings), sort_keys=True))


def can_undo(assignment: Assignment, turn: int) -> bool:
    """A slip is the last screen saved, caught within seconds, before anything that followed could have been read."""
    submissions = list(assignment.submissions.order_by("id"))
    first = next((each for each in submissions if each.turn == turn), None)
    if first is None or timezone.now() - first.created_at > UNDO_WITHIN:
        return False
    feedback_shown = assignment.purpose == Purpose.PRACTICE and assignment.state == State.DONE
    return not feedback_shown and all(each.turn == turn for each in submissions if each.pk > first.pk)


@transaction.atomic
def skip(assignment: Assignment, reason: str) -> None:
    pool.release(Assignment.objects.filter(pk=assignment.pk, state=State.RUNNING), State.SKIPPED, reason)
