import numpy as np
import pytest
from samples import columns

from bpsearch.model.heads import Truth
from bpsearch.model.scoring.intervals import assess
from bpsearch.search.finishing.test_scores import Examiner
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings


def examiner(table, metric=None, **data):
    study = Preparation(load_settings({"data": {"train": table, "target": "y"} | data, "search": {"metric": metric}}))
    return Examiner(study.dataset, study.problem.head)


def test_the_baseline_is_fitted_and_scored_fold_by_fold():
    targets = np.random.default_rng(0).lognormal(0, 1.5, 240)
    judge = examiner(columns() | {"y": targets}, validation="folds")
    errors = [targets[held.rows] - targets[rest.rows].mean() for rest, held in judge.dataset.validation.folds]
    expected = np.mean([np.sqrt(np.mean(each**2)) for each in errors])
    assert judge.findings()["baseline"]["validation"] == pytest.approx(expected)
    assert judge.findings()["naive"] is None


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1", "roc_auc"])
def test_test_rows_of_one_class_give_no_score(metric):
    test = columns(n=20, seed=1) | {"y": ["no"] * 20}
    judge = examiner(columns(), metric, test=test)
    findings = judge.findings()
    assert (findings["baseline"]["test"], findings["why_no_test_score"]) == (None, "they hold only one class")
    outcome = judge.head.outcome(np.tile([0.7, 0.3], (20, 1)), Truth(np.zeros(20, int), np.ones(20)))
    found = assess(judge.head.definition, outcome)
    assert (found.score, found.low, found.precision, found.recall) == (None, None, None, None)


def panel(days, season):
    """Three shops of unlike size, whose sales repeat exactly after `season` rows."""
    pattern = np.random.default_rng(0).uniform(1, 2, season)[np.arange(len(days)) % season]
    shops = np.repeat(["a", "b", "c"], len(days))
    sales = np.concatenate([size * pattern for size in (10, 200, 3000)])
    return {"kind": np.arange(len(shops)) % 2, "shop": shops, "day": np.tile(days, 3), "y": sales}


@pytest.mark.parametrize(
    ("days", "season", "words"),
    [
        ((np.datetime64("2020-01-01") + np.arange(100)).astype(str), 7, "a week"),
        ((np.datetime64("2015-01") + np.arange(60)).astype("datetime64[D]").astype(str), 12, "a year"),
        (np.arange(60) + 0.5, 4, "4 steps"),
    ],
)
def test_the_naive_forecast_finds_the_series_and_the_season(days, season, words):
    naive = examiner(panel(days, season), order_by="day").findings()["naive"]
    assert naive == {"prediction": f"value {words} before, by shop", "validation": 0, "test": 0}


def test_the_last_value_is_the_last_before_the_held_out_rows():
    line = {"x": np.arange(100) % 3, "y": np.arange(100) + 0.5}
    naive = examiner(line, "mae", split="ordered", test=0.1, validation=0.2).findings()["naive"]
    assert naive == {"prediction": "last value", "validation": 9.5, "test": 5.5}
