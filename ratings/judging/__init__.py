"""The judge's prompt, its jobs, and the checks on its answers."""
