import math
from functools import partial

import numpy as np
import pytest
from sklearn import metrics as reference

from bpsearch.model.heads import Truth, Values
from bpsearch.model.scoring import metrics
from bpsearch.model.scoring.metrics import Outcome

pytestmark = pytest.mark.parametrize("weighted", [False, True])


def row_weights(weighted, n=200):
    return np.random.default_rng(1).choice([0, 0.5, 1, 7], n) if weighted else np.ones(n)


def classified(n_classes, positive, weighted):
    """Small counts make the probabilities tie often."""
    rng = np.random.default_rng(0)
    actual = rng.choice(n_classes, 200, p=np.arange(1, n_classes + 1) / sum(range(n_classes + 1)))
    counts = rng.integers(1, 6, (200, n_classes)) + 2 * np.eye(n_classes)[actual]
    outputs = counts / counts.sum(axis=1, keepdims=True)
    return Outcome(actual, outputs.argmax(axis=1), outputs, row_weights(weighted), positive)


@pytest.mark.parametrize(("n_classes", "positive"), [(2, 0), (2, 1), (4, None)])
def test_classification_metrics_match_scikit_learn(n_classes, positive, weighted):
    o = classified(n_classes, positive, weighted)
    averaging = {"average": "macro"} if positive is None else {"pos_label": positive}
    columns = slice(None) if positive is None else positive
    ranked = np.eye(n_classes)[o.actual][:, columns], o.outputs[:, columns]
    expected = {
        metrics.accuracy: partial(reference.accuracy_score, o.actual, o.predicted),
        metrics.balanced_accuracy: partial(reference.balanced_accuracy_score, o.actual, o.predicted),
        metrics.precision: partial(reference.precision_score, o.actual, o.predicted, **averaging),
        metrics.recall: partial(reference.recall_score, o.actual, o.predicted, **averaging),
        metrics.f1: partial(reference.f1_score, o.actual, o.predicted, **averaging),
        metrics.roc_auc: partial(reference.roc_auc_score, *ranked),
        metrics.average_precision: partial(reference.average_precision_score, *ranked),
        metrics.log_loss: partial(reference.log_loss, o.actual, o.outputs),
    }
    for ours, theirs in expected.items():
        assert ours(o) == pytest.approx(theirs(sample_weight=o.weights), abs=1e-12), ours.__name__


@pytest.mark.parametrize("spread", [0, 3])
def test_regression_metrics_match_scikit_learn(spread, weighted):
    rng = np.random.default_rng(0)
    actual = rng.normal(4, spread, 200)
    predicted = actual + rng.normal(size=200)
    o = Outcome(actual, predicted, predicted[:, None], row_weights(weighted), None)
    expected = {
        metrics.rmse: reference.root_mean_squared_error,
        metrics.mae: reference.mean_absolute_error,
        metrics.r2: reference.r2_score,
    }
    for ours, theirs in expected.items():
        assert ours(o) == pytest.approx(theirs(actual, predicted, sample_weight=o.weights), abs=1e-12)


@pytest.mark.parametrize(
    ("name", "theirs"),
    [
        ("rmsle", reference.root_mean_squared_log_error),
        ("poisson_deviance", reference.mean_poisson_deviance),
        ("gamma_deviance", reference.mean_gamma_deviance),
        ("tweedie_deviance", partial(reference.mean_tweedie_deviance, power=1.2)),
    ],
)
def test_metrics_of_amounts_match_scikit_learn(name, theirs, weighted):
    rng, weights = np.random.default_rng(0), row_weights(weighted)
    predicted = rng.gamma(2, size=200)
    actual = rng.poisson(predicted) + 0.5 * (name == "gamma_deviance")
    ours = Values(metric=name, power=1.2).score(predicted[:, None], Truth(actual, weights))
    assert ours == pytest.approx(theirs(actual, predicted, sample_weight=weights), abs=1e-12)


def test_classes_ranked_in_blocks_have_the_same_auc(weighted, monkeypatch):
    o = classified(5, None, weighted)
    whole = metrics.roc_auc(o)
    monkeypatch.setattr(metrics, "_CELLS_AT_ONCE", 500)
    assert metrics.roc_auc(o) == pytest.approx(whole)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_classes_that_are_absent_or_unknown_count_as_in_scikit_learn(weighted):
    o = classified(4, None, weighted)
    o.actual[o.actual == 0] = -1
    for ours, theirs in {
        metrics.accuracy: reference.accuracy_score,
        metrics.balanced_accuracy: reference.balanced_accuracy_score,
        metrics.f1: partial(reference.f1_score, average="macro"),
    }.items():
        assert ours(o) == pytest.approx(theirs(o.actual, o.predicted, sample_weight=o.weights))


def test_one_class_has_no_auc(weighted):
    o = classified(2, 1, weighted)
    assert math.isnan(metrics.roc_auc(o.take(np.flatnonzero(o.actual))))
