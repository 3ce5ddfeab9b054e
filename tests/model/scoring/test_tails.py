from itertools import pairwise

import numpy as np
import pytest

from bpsearch.model.scoring.tails import Tails


def ends(tails, level, prediction=0.0):
    return [end.item() for end in tails.ends(np.array([prediction]), np.ones(1), level)]


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_a_few_skewed_errors_cover_their_level_on_average(level):
    rng, held = np.random.default_rng(0), []
    for _ in range(300):
        errors = rng.exponential(size=30) - 0.7
        low, high = ends(Tails.fit(errors, errors), level)
        held.append(np.exp(-(low + 0.7)) - np.exp(-(high + 0.7)))
    assert np.mean(held) == pytest.approx(level, abs=0.015)


def test_intervals_keep_widening_past_the_last_error():
    errors = np.random.default_rng(0).normal(size=50)
    tails = Tails.fit(errors, errors)
    for (low, high), (lower, higher) in pairwise(ends(tails, level) for level in (0.5, 0.9, 0.999, 0.999999)):
        assert lower < low < 0 < high < higher


def test_ends_keep_to_what_the_targets_can_be():
    errors = np.linspace(-2.5, 2.5, 99)
    assert ends(Tails.fit(errors, np.arange(99) + 0.5), 0.9, 1)[0] == 0
    assert ends(Tails.fit(errors, np.arange(99.0)), 0.9, 10.5) == [9, 12]
    assert ends(Tails.fit(errors, np.repeat([0, 0.5], [90, 9])), 0.9, 10) == pytest.approx([0, 12.04], abs=0.01)
