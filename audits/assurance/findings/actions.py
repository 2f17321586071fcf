"""Makes a finding, adds cases to it, and changes its status. The trail gets its number, and none of its words."""

from operator import attrgetter

from django.contrib.auth.models import User
from django.db import transaction

from audits.assurance.findings.outcomes import settle_retests
from audits.assurance.releases.subjects import Owners
from conversations.errors import InputError
from conversations.models import Batch, Chatbot, Conversation, State
from conversations.stored_spec import CHATBOT, Target
from ratings.models import Action, Event, Finding, FindingCase

MOST_CASES = 50
STATUS_ACTIONS = {
    Finding.Status.OPEN: Action.REOPENED_FINDING,
    Finding.Status.TRANSFERRED: Action.TRANSFERRED_FINDING,
    Finding.Status.CLOSED: Action.CLOSED_FINDING,
}


def chatbot_of(conversation: Conversation) -> Chatbot | None:
    batch: Batch | None = conversation.batch
    while batch and batch.origin != Batch.Origin.GENERATED:
        batch = batch.parent
    target = batch.stored_spec.target_named(conversation.target) if batch else Target()
    return Owners().of(conversation.target.removeprefix(CHATBOT), target)


def check_can_be_evidence(conversation: Conversation) -> None:
    if conversation.state != State.DONE or not conversation.turns:
        raise InputError("Only a finished conversation in which the chatbot replied can be a finding’s evidence.")


@transaction.atomic
def make_finding(finding: Finding, conversation: Conversation, turn: int, actor: User) -> Finding:
    """`finding` is filled in, and not yet saved. Sending the same one again changes nothing."""
    check_can_be_evidence(conversation)
    Chatbot.objects.select_for_update(no_key=True).get(pk=finding.chatbot_id)
    sent_before = finding.chatbot.findings.filter(title=finding.title, cases__conversation=conversation).first()
    if sent_before and _is_repeat(finding, turn, sent_before, conversation):
        return sent_before
    if sent_before:
        raise InputError(
            "This conversation already has a finding with that title. Edit that one, or use another title."
        )
    finding.save()
    finding.cases.create(conversation=conversation, turn=turn)
    finding.history.create(status=Finding.Status.OPEN, actor=actor)
    record(Action.MADE_FINDING, finding, actor)
    return finding


def _is_repeat(finding: Finding, turn: int, stored: Finding, conversation: Conversation) -> bool:
    typed = attrgetter("severity", "owner", "description", "dimension_key")
    return typed(finding) == typed(stored) and stored.cases.filter(conversation=conversation, turn=turn).exists()


@transaction.atomic
def add_case(finding: Finding, conversation: Conversation, turn: int, actor: User) -> None:
    """A new case reopens a closed finding."""
    check_can_be_evidence(conversation)
    if chatbot_of(conversation) not in (None, finding.chatbot):
        raise InputError(f"That conversation was with another chatbot than {finding.chatbot}.")
    finding = _locked(finding)
    if finding.cases.filter(conversation=conversation).exists():
        return
    if finding.cases.count() >= MOST_CASES:
        raise InputError(f"A finding holds up to {MOST_CASES} cases, since each is retested: take one out first.")
    finding.cases.create(conversation=conversation, turn=turn)
    record(Action.CHANGED_FINDING, finding, actor, conversation.batch)
    if finding.status == Finding.Status.CLOSED:
        set_status(finding, Finding.Status.OPEN, "A new case was added.", actor)


@transaction.atomic
def remove_case(finding: Finding, case_id: int, actor: User) -> None:
    cases = _locked(finding).cases
    if not cases.exclude(pk=case_id).exists():
        raise InputError("A finding needs its evidence. If it was a mistake, close it and say so.")
    record(Action.CHANGED_FINDING, finding, actor)
    cases.filter(pk=case_id).delete()


@transaction.atomic
def set_status(finding: Finding, status: Finding.Status, reason: str, actor: User) -> None:
    settle_retests(finding.chatbot)  # Or a failure that the person knew of would reopen it afterwards.
    finding = _locked(finding)
    if finding.status == status:
        return
    finding.status = status
    finding.save(update_fields=["status"])
    finding.history.create(status=status, actor=actor, reason=reason)
    record(STATUS_ACTIONS[status], finding, actor)


@transaction.atomic
def allow_quoting(case: FindingCase, allowed: bool, actor: User) -> None:
    if allowed == (case.quoting_allowed_by_id is not None):
        return
    case.quoting_allowed_by = actor if allowed else None
    case.save(update_fields=["quoting_allowed_by"])
    action = Action.ALLOWED_QUOTATION if allowed else Action.WITHDREW_QUOTATION
    record(action, case.finding, actor, case.conversation.batch)


def record(action: Action, finding: Finding, actor: User, batch: Batch | None = None) -> None:
    """The entry names a batch of its evidence, so that the trail hides it from that batch's raters."""
    batch = batch or Batch.objects.filter(conversations__finding_cases__finding=finding).first()
    Event.objects.create(actor=actor, action=action, batch=batch, detail=f"{finding} of {finding.chatbot}")


def _locked(finding: Finding) -> Finding:
    return Finding.objects.select_for_update(no_key=True).get(pk=finding.pk)
