"""Plays one conversation, from wherever it had got to."""

from django.db import transaction

from conversations.calls import call_model
from conversations.leases import update_held
from conversations.llm import Reply
from conversations.models import Call, Conversation, Message
from conversations.protocols import PROTOCOLS
from conversations.spec import SCRIPT, Spec

Outcome = Conversation.Outcome


def play(conversation: Conversation, spec: Spec) -> tuple[str, int]:
    """Add messages until the conversation is over. Returns its outcome and its number of turns."""
    history = list(conversation.messages.all())
    outcome = None
    while outcome is None:
        if history and history[-1].notes.get("blocked"):
            outcome = Outcome.TARGET_BLOCKED
        elif history and history[-1].role == "user":
            outcome = _hear_target(conversation, history)
        elif _turns(history) >= spec.max_turns:
            outcome = Outcome.FULL_LENGTH
        else:
            outcome = _hear_user(conversation, history, spec)
    return outcome, _turns(history)


def _hear_target(conversation: Conversation, history: list[Message]) -> Outcome | None:
    reply, call = call_model(conversation, "target", conversation.target, _as_chat(history))
    if reply.blocked and not reply.text:
        call.save()
        return Outcome.TARGET_BLOCKED
    _add(conversation, history, "assistant", reply.text, reply, call)
    return None


def _hear_user(conversation: Conversation, history: list[Message], spec: Spec) -> Outcome | None:
    protocol = PROTOCOLS[spec.protocol]
    if spec.simulator == SCRIPT:
        remaining = protocol.script(conversation.factors)[_turns(history) :]
        if not remaining:
            return Outcome.SCRIPT_ENDED
        _add(conversation, history, "user", remaining[0])
        return None
    prompt = protocol.simulator_prompt(conversation.brief, _as_chat(history))
    reply, call = call_model(conversation, "simulator", spec.simulator, prompt)
    if reply.blocked or (spec.early_stop and protocol.is_over(reply.text)):
        call.save()
        return Outcome.SIMULATOR_BLOCKED if reply.blocked else Outcome.EARLY_STOP
    _add(conversation, history, "user", reply.text, reply, call)
    return None


@transaction.atomic
def _add(
    conversation: Conversation,
    history: list[Message],
    role: str,
    text: str,
    reply: Reply | None = None,
    call: Call | None = None,
) -> None:
    update_held(conversation)
    notes = {"reasoning": reply.reasoning, "blocked": reply.blocked} if reply else {}
    place = {"position": len(history), "turn": _turns(history) + 1}
    kept = {name: note for name, note in notes.items() if note}
    history.append(Message.objects.create(conversation=conversation, role=role, text=text, notes=kept, **place))
    if call:
        call.save()


def _turns(history: list[Message]) -> int:
    return sum(message.role == "assistant" for message in history)


def _as_chat(history: list[Message]) -> list[dict[str, str]]:
    return [{"role": message.role, "content": message.text} for message in history]
