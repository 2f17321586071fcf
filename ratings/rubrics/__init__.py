"""Versioned scales and checklists."""
