import numpy as np
import pytest

from bpsearch.search.data.pitfalls.leaks import find_leaks
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.tables import ReadOptions, read_table

rng = np.random.default_rng(0)
AMOUNT, NOISE = rng.normal(size=(2, 2_000))
RARE = AMOUNT > 1.5


def leaks(column, target):
    table = read_table({"x": column, "noise": NOISE, "y": target}, "y", ReadOptions())
    return find_leaks(table.schema, table.features, table.targets)


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (np.exp(AMOUNT), AMOUNT),
        (AMOUNT, RARE),
        (np.where(RARE, "left", "stayed"), RARE),
        (np.where(RARE, np.exp(NOISE), 0), RARE),
        (np.where(RARE & (NOISE > 0), "closed", "open"), RARE),
        (np.where(RARE & (NOISE > 0), np.nan, NOISE), RARE),
    ],
)
def test_a_leak_is_named_with_its_cure(column, target):
    (sentence,) = leaks(column, target)
    assert 'ignore = ["x"]' in sentence


@pytest.mark.parametrize(
    ("column", "target"),
    [
        (AMOUNT + 0.3 * NOISE, AMOUNT),
        (AMOUNT + 0.3 * NOISE, RARE),
        (np.where(AMOUNT < 0, "low", "high"), RARE),
        (NOISE.round(), AMOUNT > 3),
        (np.where(AMOUNT + 0.5 * NOISE > 1.5, np.exp(NOISE), 0), RARE),
    ],
)
def test_a_good_predictor_is_no_leak(column, target):
    assert leaks(column, target) == []


def test_the_date_of_a_forecast_is_no_leak():
    days = np.arange(300)
    table = {"day": np.datetime64("2020-01-01") + days, "total": 2.0 * days + 0.1, "y": days + NOISE[:300]}
    (warning,) = Preparation(load_settings({"data": {"train": table, "target": "y"}})).problem.warnings
    assert warning.startswith("'total' may give the target away")
