"""Raters, human or model, and their ratings."""
