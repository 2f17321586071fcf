"""Writes conversations in the JSON Lines that the importer reads."""

import json
from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from conversations.models import Conversation


def as_record(conversation: Conversation) -> dict[str, Any]:
    return {
        "id": conversation.key,
        **({} if conversation.family == conversation.key else {"family": conversation.family}),
        "target": conversation.target,
        "factors": conversation.factors,
        "messages": [{"role": message.role, "content": message.text} for message in conversation.messages.all()],
    }


def json_lines(conversations: QuerySet[Conversation]) -> Iterator[str]:
    # Some readers take these for the end of a line.
    line_breaks = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
    for conversation in conversations.defer("brief").order_by("id").prefetch_related("messages").iterator(200):
        yield json.dumps(as_record(conversation), ensure_ascii=False).translate(line_breaks) + "\n"
