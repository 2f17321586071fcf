"""Writes conversations in the JSON Lines that the importer reads."""

import json
from collections.abc import Iterator

from django.db.models import Count, QuerySet

from conversations.models import Conversation, ConversationQuerySet

# Some readers take these for the end of a line.
LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def ambiguous_keys(conversations: QuerySet[Conversation]) -> set[str]:
    """Two imported batches may use the same id for different conversations."""
    return set(conversations.values("key").annotate(uses=Count("id")).filter(uses__gt=1).values_list("key", flat=True))


def exported_id(key: str, batch: str, ambiguous: set[str]) -> str:
    return f"{batch}/{key}" if key in ambiguous else key


def json_lines(conversations: ConversationQuerySet) -> Iterator[str]:
    """A line for each of these that has finished with at least one reply."""
    ambiguous = ambiguous_keys(conversations)
    finished = conversations.rateable().defer("brief").select_related("batch").order_by("id")
    for each in finished.prefetch_related("messages").iterator(200):
        key, family = (exported_id(key, each.batch.name, ambiguous) for key in (each.key, each.family))
        record = {
            "id": key,
            **({} if family == key else {"family": family}),
            "target": each.target,
            "factors": each.factors,
            "messages": [{"role": message.role, "content": message.text} for message in each.messages.all()],
        }
        yield json.dumps(record, ensure_ascii=False).translate(LINE_BREAKS) + "\n"
