"""One module for each `vail` command."""
