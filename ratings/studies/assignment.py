"""Decides what a member rates next: practice, then main items with repeats and reference items hidden among them."""

from collections import Counter
from datetime import timedelta
from enum import Enum
from random import Random
from typing import NamedTuple
from uuid import uuid4

from django.db import transaction
from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from conversations.models import State
from ratings.models import Assignment, Item, Membership, Purpose, Study
from ratings.studies import pool
from ratings.studies.clear_cases import is_held_at_the_gate
from ratings.studies.topics import tag

ITEMS_BEFORE_A_REPEAT = 5
ITEMS_A_REFERENCE = 4


class Halt(Enum):
    """Why there is nothing to rate."""

    NOT_OPEN = "not_open"
    CLOSED = "closed"
    LEFT = "left"
    GATE = "gate"
    DAILY_CAP = "daily_cap"
    FINISHED = "finished"


class Position(NamedTuple):
    done: int
    share: int | None
    """What the member can expect to rate, until they pass it."""


def work_of(member: Membership) -> QuerySet[Assignment]:
    return Assignment.objects.filter(study=member.study_id, rater=member.rater_id)


def position_of(member: Membership, done: int | None = None) -> Position:
    if done is None:
        done = work_of(member).filter(state=State.DONE).exclude(purpose=Purpose.PRACTICE).count()
    share = member.study.rater_limit or member.study.fair_share
    return Position(done, share if done < share else None)


def next_assignment(member: Membership) -> Assignment | Halt:
    if member.state != Membership.State.ACTIVE:
        return Halt.LEFT
    if member.study.state != Study.State.OPEN:
        return Halt.CLOSED if member.study.state == Study.State.CLOSED else Halt.NOT_OPEN
    with transaction.atomic():
        # Two tabs must be given the same item.
        if not Membership.objects.select_for_update(no_key=True).filter(pk=member.pk, state=member.state).exists():
            return Halt.LEFT
        in_hand = work_of(member).filter(state=State.RUNNING).select_related("conversation").first()
        return in_hand or _assign(member)


def _assign(member: Membership) -> Assignment | Halt:
    study = member.study
    given, done, targets, today = Counter[str](), Counter[str](), Counter[str](), 0
    recent = Count("id", filter=Q(started_at__gt=timezone.now() - timedelta(days=1)))
    tally = (
        work_of(member).values_list("purpose", "state", "conversation__target").annotate(all=Count("id"), new=recent)
    )
    for purpose, state, target, count, new in tally:
        given[purpose] += count
        if state == State.DONE and purpose != Purpose.PRACTICE:
            done[purpose] += count
            today += new
        if purpose == Purpose.MAIN:
            targets[target] += count

    if not given[Purpose.MAIN]:
        if case := _unseen_case(member, Purpose.PRACTICE):
            return _hand_over(member, case, Purpose.PRACTICE)
        if is_held_at_the_gate(member):
            return Halt.GATE
    if study.rater_limit and done.total() >= study.rater_limit:
        return Halt.FINISHED
    if study.daily_cap and today >= study.daily_cap:
        return Halt.DAILY_CAP
    # The offset keeps the hidden items from falling at the same positions for everyone.
    progress = done[Purpose.MAIN] + Random(f"{study.seed} {member.rater_id}").randrange(ITEMS_A_REFERENCE)
    if given[Purpose.REPEAT] < progress * study.design.repeat_percent // 100 and (item := _due_again(member)):
        return _hand_over(member, item, Purpose.REPEAT)
    if given[Purpose.REFERENCE] < progress // ITEMS_A_REFERENCE and (case := _unseen_case(member, Purpose.REFERENCE)):
        return _hand_over(member, case, Purpose.REFERENCE)
    return pool.take(member, targets) or Halt.FINISHED


def is_waiting_for_the_lead(member: Membership) -> bool:
    if not is_held_at_the_gate(member) or work_of(member).filter(state=State.RUNNING).exists():
        return False
    return _unseen_case(member, Purpose.PRACTICE) is None


def _acceptable_items(member: Membership) -> QuerySet[Item]:
    items = member.study.items.all()
    for topic in member.opt_outs:
        items = items.exclude(topics__contains=tag(topic))
    return items


def _unseen_case(member: Membership, purpose: str) -> Item | None:
    seen = work_of(member).filter(purpose=purpose).values("item")
    cases = list(_acceptable_items(member).filter(purpose=purpose).exclude(pk__in=seen).order_by("id"))
    return Random(f"{member.study.seed} {member.rater_id} {len(cases)}").choice(cases) if cases else None


def _due_again(member: Membership) -> Item | None:
    """The member's oldest item that has not been repeated, once enough others have come between."""
    finished = work_of(member).filter(purpose=Purpose.MAIN, state=State.DONE).order_by("-started_at")
    repeated = set(work_of(member).filter(purpose=Purpose.REPEAT).values_list("item", flat=True))
    old_enough = [
        item for item in finished.values_list("item", flat=True)[ITEMS_BEFORE_A_REPEAT:] if item not in repeated
    ]
    oldest = old_enough[::-1][:20]
    acceptable = _acceptable_items(member).in_bulk(oldest)
    return next((acceptable[item] for item in oldest if item in acceptable), None)


def _hand_over(member: Membership, item: Item, purpose: str) -> Assignment:
    assignment = pool.assignment_for(member.study, item)
    assignment.rater_id, assignment.purpose, assignment.state = member.rater_id, purpose, State.RUNNING
    assignment.lease, assignment.started_at = uuid4(), timezone.now()
    assignment.lease_until = assignment.started_at + pool.HOLD
    assignment.save()
    return assignment
