"""Transcript files, read into plain records. One module reads each format; none imports Django."""

from conversations.formats.reading import read_transcripts
from conversations.formats.transcript import Transcript, Utterance

__all__ = ["Transcript", "Utterance", "read_transcripts"]
