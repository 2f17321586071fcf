"""Public data sets and reference values that are kept outside the repository."""

import os
from pathlib import Path

import pytest

ROOT = Path(os.environ.get("VAIL_TEST_DATA", Path(__file__).resolve().parents[2] / "shared"))


def shared_file(relative):
    path = ROOT / relative
    if not path.exists():
        pytest.skip(f"reference data absent: {relative} (set VAIL_TEST_DATA to its folder)")
    return path
