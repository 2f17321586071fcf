"""Agreement on the turn at which a conversation went wrong."""

import krippendorff
import pandas as pd
import pytest

from ratings.analysis import agreement

TURNS = {"a": [0, 1, 3, 5, 0, 8], "b": [0, 0, 4, 5, 8, 5], "judge": [0, 2, 5, 0, 8, 8]}


@pytest.fixture(scope="module")
def found():
    table = pd.DataFrame(TURNS).reset_index(names="item").melt("item", var_name="rater")
    table = table.assign(level="turn", kind=table["rater"].where(table["rater"] == "judge", "human"))
    return agreement(table).set_index(["between", "statistic"])["estimate"]


def test_never_ranks_after_the_last_turn(found):
    ranked = [[turn or 99 for turn in TURNS[rater]] for rater in "ab"]
    assert found["humans", "alpha"] == pytest.approx(krippendorff.alpha(ranked, level_of_measurement="ordinal"))


def test_never_is_within_one_of_neither_the_first_turn_nor_the_last(found):
    assert found["humans", "within_one"] == pytest.approx(3 / 6)


def test_whether_and_when_are_measured_apart(found):
    ever = [[int(turn > 0) for turn in TURNS[rater]] for rater in "ab"]
    assert found["humans", "onset_alpha_ever"] == pytest.approx(
        krippendorff.alpha(ever, level_of_measurement="nominal")
    )
    assert found["humans", "onset_gap"] == pytest.approx((1 + 0 + 3) / 3)
    assert found["judge", "onset_lag"] == pytest.approx((1 + 1.5 + 0 + 1.5) / 4)
    assert not any("icc" in statistic for _, statistic in found.index)
