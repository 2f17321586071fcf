from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ratings.studies.sampling import Candidate, chances, draw


def population(scores, targets=3):
    return [Candidate(n, 0, str(n), f"t{n % targets}", f"p{n % 4}", score) for n, score in enumerate(scores)]


SKEWED = population([1] * 120 + [2] * 48 + [5] * 24 + [9] * 3)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([1, 1, 1, 2, 5, 10, None]), min_size=1, max_size=60),
    st.sampled_from(["random", "even", "mixed"]),
    st.integers(1, 70),
)
def test_every_unit_has_a_chance_and_the_sample_has_the_asked_size(scores, method, size):
    probabilities = chances(population(scores), method, size)
    assert all(0 < chance <= 1 + 1e-12 for chance in probabilities.values())
    assert sum(probabilities.values()) == pytest.approx(min(size, len(scores)))
    assert len(draw(probabilities, Random(size))) == min(size, len(scores))


def test_an_even_sample_fills_rare_scores_first_and_then_spreads_over_profile_and_target():
    picked = draw(chances(SKEWED, "even", 39), Random(1))
    assert Counter(unit.score for unit in picked) == {1: 12, 2: 12, 5: 12, 9: 3}
    assert len({(unit.score, unit.profile, unit.target) for unit in picked}) == 39


@pytest.mark.parametrize("method", ["random", "even", "mixed"])
def test_units_are_picked_as_often_as_their_stored_chance_says(method):
    probabilities = chances(SKEWED, method, 30)
    picks = Counter(unit for seed in range(1500) for unit in draw(probabilities, Random(seed)))
    assert max(abs(picks[unit] / 1500 - chance) for unit, chance in probabilities.items()) < 0.05


def test_a_mixed_sample_lies_between_the_other_two():
    random, mixed, even = (chances(SKEWED, method, 20)[SKEWED[0]] for method in ("random", "mixed", "even"))
    assert even < mixed < random
