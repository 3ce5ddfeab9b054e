import math

import numpy as np
import pytest

from bpsearch.model.heads import Classes, Truth, Values
from bpsearch.model.inputs.features import Features, RawRows

LABELS = ("no", "yes")


def head_for(metric):
    return Values(metric=metric) if metric in ("rmse", "mae") else Classes(labels=LABELS, metric=metric)


def two_classes(p):
    return np.column_stack([1 - np.array(p), p]).astype(np.float32)


def unweighted(*targets):
    return Truth(np.array(targets), np.ones(len(targets)))


@pytest.mark.parametrize("positive", [0, 1])
@pytest.mark.parametrize("metric", ["f1", "balanced_accuracy"])
def test_no_threshold_beats_the_tuned_one(metric, positive):
    rng = np.random.default_rng(0)
    p = rng.beta(1, 8, 150).round(2)
    outputs, truth = two_classes(p), Truth((rng.random(150) < p).astype(int), rng.choice([0, 1, 3.0], 150))
    rivals = [
        Classes(labels=LABELS, metric=metric, positive=positive, threshold=t) for t in outputs[:, positive].tolist()
    ]
    tuned = Classes(labels=LABELS, metric=metric, positive=positive).tuned(outputs, truth)
    assert tuned.score(outputs, truth) == pytest.approx(max(rival.score(outputs, truth) for rival in rivals))


def test_a_threshold_separates_probabilities_that_underflow():
    outputs = two_classes([0, 0, 1])
    assert Classes(labels=LABELS, metric="f1", positive=1).tuned(outputs, unweighted(0, 0, 1)).decide(
        outputs
    ).tolist() == [0, 0, 1]


def test_a_stated_threshold_is_kept_and_inclusive():
    outputs = two_classes([0.125, 0.25, 0.5])
    head = Classes(labels=LABELS, metric="f1", positive=1, threshold=0.25).tuned(outputs, unweighted(0, 0, 1))
    assert head.decide(outputs).tolist() == [0, 1, 1]


def test_class_weights_multiply_row_weights_and_average_one():
    head = Classes(labels=LABELS, metric="accuracy", class_weights=(1, 3))
    assert head.training_weights(Truth(np.array([0, 0, 1]), np.array([1, 2, 1.0]))).tolist() == [0.5, 1, 1.5]


@pytest.mark.parametrize(
    ("metric", "outputs", "targets", "expected"),
    [
        ("rmse", [[1], [5]], [2, 2], 5),
        ("mae", [[1], [5]], [2, 2], 2),
        ("accuracy", [[0.75, 0.25]], [0], 0.125),
        ("f1", [[0.75, 0.25]], [1], math.log(4)),
        ("f1", [[0.75, 0.25]], [-1], math.log(1e15)),
    ],
)
def test_each_metric_has_its_smooth_stand_in(metric, outputs, targets, expected):
    head, truth = head_for(metric), unweighted(*targets)
    assert head.guide(head.errors(np.array(outputs), truth), truth.weights) == pytest.approx(expected)


@pytest.mark.parametrize(("clip", "expected"), [(True, [[0.5], [1]]), (False, [[0.5], [2]])])
def test_outputs_return_to_the_targets_units(clip, expected):
    head = Values(metric="rmse", clip=clip)
    raw = RawRows(Features(np.zeros((2, 0)), np.zeros((2, 0), np.int32), ()))
    assert head.decode(np.float32([[0], [3]]), head.fit_scale(unweighted(0, 1), raw), raw).tolist() == expected
