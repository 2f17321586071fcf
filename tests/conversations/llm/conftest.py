"""Make the stand-in's fixtures available to this folder."""

from tests.conversations.llm.stand_in import no_providers, server, waits

__all__ = ["no_providers", "server", "waits"]
