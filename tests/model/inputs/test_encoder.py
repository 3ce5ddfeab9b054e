import numpy as np
import pytest
import untrained

from bpsearch.model.inputs.encoder import DAY, Encoder
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import Column, Schema
from bpsearch.model.network.hyperparameters import Encoding


def numbers(values):
    return Features(np.array(values, float)[:, None], np.empty((len(values), 0), np.int32), ())


def categories(names):
    levels = {name: code for code, name in enumerate(dict.fromkeys(name for name in names if name))}
    codes = np.array([[levels.get(name, -1)] for name in names], np.int32)
    return Features(np.empty((len(names), 0)), codes, (tuple(levels),))


def fit(features, role="numeric", scaling="standard", n=None):
    """On the first `n` rows. The target is the row's number."""
    schema = Schema(columns=(Column(name="x", role=role), Column(name="y", role="target")), task="regression")
    return Encoder.fit(schema, features, np.arange(n or len(features)), Encoding(scaling), ())


def test_threads_encode_a_large_table_alike(monkeypatch):
    features = numbers(np.arange(200_000))
    encoder, rows = fit(features), np.arange(len(features))[::-1]
    alone = encoder.encode(features, rows).numbers
    monkeypatch.setattr("bpsearch.model.inputs.encoder._THREADED", 1)
    np.testing.assert_array_equal(encoder.encode(features, rows).numbers, alone)


@pytest.mark.parametrize(
    ("scaling", "expected"), [("standard", 6 / 8**0.5), ("robust", 1.5 / 1.25**0.5), ("max", 1.25), ("none", 10)]
)
def test_scaling_follows_the_training_rows_alone(scaling, expected):
    encoder = fit(numbers([0, 2, 4, 6, 8, 1e6, np.nan]), scaling=scaling, n=5)
    assert encoder == fit(numbers([0, 2, 4, 6, 8]), scaling=scaling)
    assert encoder.encode(numbers([10])).numbers.item() == pytest.approx(expected)


def test_a_missing_number_is_the_median_and_is_flagged_if_training_had_one():
    gap = numbers([np.nan, 9])
    assert fit(numbers([1, 2, 9, np.nan]), scaling="none").encode(gap).numbers.tolist() == [[2, 1], [9, 0]]
    assert fit(numbers([1, 2, 9]), scaling="none").encode(gap).numbers.tolist() == [[2], [9]]


def test_small_differences_between_large_numbers_survive():
    features = numbers([1e12 - 1, 1e12 + 1])
    assert fit(features).encode(features).numbers[:, 0] == pytest.approx([-1, 1], abs=1e-3)


@pytest.mark.parametrize("scaling", ["robust", "standard", "max", "none"])
@pytest.mark.parametrize("training", [[1, 2, 3], [5, 5], [np.nan, np.nan], [-1e300, 0, 1e300], [0, 1e-300]])
def test_any_value_encodes_to_a_finite_number(training, scaling):
    encoded = fit(numbers(training), scaling=scaling).encode(numbers([-1e300, 0, 1e300, np.nan]))
    assert np.isfinite(encoded.numbers).all()


def test_categories_are_matched_by_name_and_an_unseen_one_adds_nothing():
    encoder = fit(categories(["red", "blue", "blue", None, "green"]), "categorical", n=4)
    assert encoder.categories[0].names == ("blue", "", "red")
    assert encoder.encode(categories(["green", "red", None, "blue"])).codes[:, 0].tolist() == [-1, 2, 1, 0]


def test_50_000_postcodes_are_all_kept_and_only_rare_ones_are_pooled():
    names = [f"p{k}" for k in range(50_000)] * 3 + ["p49999", "rare", "rare"]
    encoder = fit(categories(names), "categorical")
    assert encoder.categories[0].count == 50_001
    assert encoder.encode(categories(["p49999", "rare", "new"])).codes[:, 0].tolist() == [0, 50_000, 50_000]


def test_a_date_gives_a_bounded_trend_and_the_cycles_that_training_shows():
    encoder = fit(numbers(np.arange(70) * DAY), "date")
    last, week_on, day_on = encoder.encode(numbers(np.array([69, 76, 77]) * DAY)).numbers
    assert encoder.cycles == ((0, 7 * DAY),)
    assert week_on == pytest.approx(last, abs=1e-5)
    assert day_on == pytest.approx([last[0], 0, 1], abs=1e-5)


def test_joined_tables_keep_each_rows_category():
    joined = Features.join([categories(["a", "b"]), categories(["c", None, "a"])])
    assert (joined.levels, joined.codes[:, 0].tolist()) == ((("a", "b", "c"),), [0, 1, 2, -1, 0])


def test_the_latest_dates_share_the_end_of_their_embedding():
    days = np.random.default_rng(0).permutation(200)
    columns = {"when": np.datetime64("2024-01-01") + days, "a": days + 0.5, "y": np.sin(days)}
    (member,) = untrained.model(columns, embedding="piecewise", scaling="standard").members
    encoded = member.encoder.encode(Features(np.array(member.encoder.ranges).T, np.empty((2, 0), np.int32), ()))
    (first, last), last_knots = encoded.numbers[:, :2], member.network.knots[:2, -1]
    assert (last_knots - first) / (last - first) == pytest.approx([0.95, 1], abs=0.005)
