"""Readers of transcript files. They return plain records."""
