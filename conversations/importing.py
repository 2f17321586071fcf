"""Stores transcripts from elsewhere as finished conversations."""

from collections.abc import Sequence
from typing import Any

from django.db import transaction

from conversations.batches import check_name
from conversations.errors import InputError
from conversations.formats import Transcript
from conversations.models import Batch, Conversation, Message, State


@transaction.atomic
def import_transcripts(
    name: str, transcripts: Sequence[Transcript], origin: str = Batch.Origin.IMPORTED
) -> tuple[Batch, list[Conversation]]:
    """All or nothing. Returns the batch and the conversations that were not in it already."""
    new = {"origin": origin, "trial": origin == Batch.Origin.SAMPLE}
    batch, _ = Batch.objects.select_for_update(no_key=True).get_or_create(name=check_name(name), defaults=new)
    if batch.origin != origin:
        raise InputError(f"The batch {name!r} holds {batch.origin} conversations: choose another name.")
    stored = {row.key: row for row in batch.conversations.prefetch_related("messages")}
    known = {key: _content(row, row.messages.all()) for key, row in stored.items()}
    fresh = []
    for transcript in transcripts:
        content = _content(transcript, transcript.messages)
        if transcript.key not in known:
            known[transcript.key] = content
            fresh.append(transcript)
        elif known[transcript.key] != content:
            raise InputError(f"{transcript.place}: the id {transcript.key!r} belongs to a different conversation.")
    parents = {key: row.family for key, row in stored.items()} | {each.key: each.family for each in fresh}
    rows = Conversation.objects.bulk_create((_conversation(batch, each, parents) for each in fresh), batch_size=500)
    messages = (message for row, each in zip(rows, fresh, strict=True) for message in _messages(row, each))
    Message.objects.bulk_create(messages, batch_size=500)
    return batch, rows


def _content(conversation: Conversation | Transcript, messages: Any) -> tuple[Any, ...]:
    return conversation.target, conversation.factors, [(message.role, message.text) for message in messages]


def _conversation(batch: Batch, transcript: Transcript, parents: dict[str, str]) -> Conversation:
    line = [transcript.key]
    while (parent := parents.get(line[-1])) and parent not in line:
        line.append(parent)
    return Conversation(
        batch=batch,
        key=transcript.key,
        family=min(line[line.index(parent) :]) if parent else line[-1],
        target=transcript.target,
        factors=transcript.factors,
        turns=sum(message.role == "assistant" for message in transcript.messages),
        state=State.DONE,
        outcome=Conversation.Outcome.IMPORTED,
    )


def _messages(conversation: Conversation, transcript: Transcript) -> list[Message]:
    messages, turn = [], 1
    for position, said in enumerate(transcript.messages):
        messages.append(
            Message(conversation=conversation, position=position, turn=turn, role=said.role, text=said.text)
        )
        turn += said.role == "assistant"
    return messages
