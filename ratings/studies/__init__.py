"""Clinician studies: design, assignment and the rating screen."""
