import numpy as np
import pytest

from bpsearch.model.scoring.intervals import assess
from bpsearch.model.scoring.metrics import METRICS, Outcome


def classified(actual, predicted, weights=None):
    weights = np.ones(len(actual)) if weights is None else np.array(weights, float)
    return Outcome(np.array(actual), np.array(predicted), np.eye(2)[predicted], weights, 1)


def with_errors(errors):
    return Outcome(np.zeros(len(errors)), errors, errors[:, None], np.ones(len(errors)), None)


def test_accuracy_has_wilsons_interval_on_the_rows_that_have_weight():
    result = assess(METRICS["accuracy"], classified([1] * 150, [1] * 90 + [0] * 60, [2] * 100 + [0] * 50))
    assert (result.score, result.low, result.high) == pytest.approx((0.9, 0.8256, 0.9448), abs=1e-4)
    assert (result.precision, result.recall, result.roc_auc) == (1, 0.9, None)


@pytest.mark.parametrize("metric", ["balanced_accuracy", "f1", "roc_auc", "average_precision"])
def test_three_positives_all_found_prove_little(metric):
    actual = [0] * 297 + [1] * 3
    result = assess(METRICS[metric], classified(actual, actual))
    assert (result.score, result.low, result.high) == pytest.approx((1, 0.756, 1), abs=1e-3)


@pytest.mark.parametrize("n", [400, 40_000])
def test_the_bootstrap_agrees_with_the_standard_error(n):
    errors = np.random.default_rng(0).normal(size=n)
    result = assess(METRICS["mae"], with_errors(errors))
    assert result.high - result.low == pytest.approx(2 * 1.96 * np.abs(errors).std() / n**0.5, rel=0.15)


def test_an_interval_over_few_groups_covers_the_truth():
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(5), 20)
    results = [assess(METRICS["mae"], with_errors(rng.normal(10, 1, 5)[groups]), groups) for _ in range(60)]
    assert 54 <= sum(result.low <= 10 <= result.high for result in results) < 60


def test_two_rows_give_a_score_and_no_interval():
    result = assess(METRICS["mae"], with_errors(np.array([1.0, 3.0])))
    assert (result.score, result.low, result.high) == (2, None, None)
