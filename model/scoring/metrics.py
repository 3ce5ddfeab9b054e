"""Metrics. Each takes an `Outcome`, and agrees with scikit-learn's function of the same name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.inputs.schema import Task
from bpsearch.model.network.hyperparameters import Loss

SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Outcome:
    """Predictions beside the truth. A class is its position among the labels, or -1 if the model does not know it."""

    actual: NDArray[Any]
    predicted: NDArray[Any]
    outputs: Floats
    weights: Doubles
    positive: int | None
    """The class of interest, where there are two. With more, per-class figures are averaged over the classes."""

    def mean(self, values: NDArray[Any]) -> float:
        return float((values * self.weights).sum() / self.weights.sum())

    def take(self, rows: NDArray[np.intp]) -> "Outcome":
        return Outcome(self.actual[rows], self.predicted[rows], self.outputs[rows], self.weights[rows], self.positive)


def accuracy(o: Outcome) -> float:
    return o.mean(o.actual == o.predicted)


def balanced_accuracy(o: Outcome) -> float:
    hits, actual, _ = _class_totals(o)
    return float((hits[actual > 0] / actual[actual > 0]).mean())


def precision(o: Outcome) -> float:
    return _class_ratio(o, actual_share=0)


def recall(o: Outcome) -> float:
    return _class_ratio(o, actual_share=1)


def f1(o: Outcome) -> float:
    return _class_ratio(o, actual_share=0.5)


def roc_auc(o: Outcome) -> float:
    return _one_against_rest(o, lambda hits, alarms: np.trapezoid(hits / hits[-1], alarms / alarms[-1]))


def average_precision(o: Outcome) -> float:
    return _one_against_rest(o, lambda hits, alarms: (np.diff(hits) * hits[1:] / (hits + alarms)[1:]).sum() / hits[-1])


def log_loss(o: Outcome) -> float:
    given = o.outputs[np.arange(len(o.actual)), o.actual] * (o.actual >= 0)
    return o.mean(-np.log(np.maximum(given.astype(float), SMALLEST_PROBABILITY)))


def rmse(o: Outcome) -> float:
    return math.sqrt(o.mean((o.predicted - o.actual) ** 2))


def mae(o: Outcome) -> float:
    return o.mean(np.abs(o.predicted - o.actual))


def r2(o: Outcome) -> float:
    error, variance = rmse(o) ** 2, o.mean((o.actual - o.mean(o.actual)) ** 2)
    return 1 - error / variance if variance else float(error == 0)


def ranking(scores: Floats, is_positive: NDArray[np.bool_], weights: Doubles) -> tuple[Doubles, Doubles, Floats]:
    """The weights of the hits and false alarms at or above each distinct score, led by zeros; and those scores."""
    order = np.flatnonzero(weights)[np.argsort(-scores[weights > 0])]
    scores, is_positive, weights = scores[order], is_positive[order], weights[order]
    ends = np.flatnonzero(np.append(np.diff(scores), 1))
    hits, alarms = (np.append(0, np.cumsum(weights * side)[ends]) for side in (is_positive, ~is_positive))
    return hits, alarms, scores[ends]


def _class_totals(o: Outcome) -> list[Doubles]:
    """The weight of hits, of actual rows and of predicted rows for each class, led by the unknown class."""
    pairs = (o.actual, o.weights * (o.actual == o.predicted)), (o.actual, o.weights), (o.predicted, o.weights)
    return [np.bincount(classes + 1, weights, o.outputs.shape[1] + 1).astype(float) for classes, weights in pairs]


def _class_ratio(o: Outcome, actual_share: float) -> float:
    hits, actual, predicted = _class_totals(o)
    totals = actual_share * actual + (1 - actual_share) * predicted
    ratios = np.divide(hits, totals, out=np.zeros_like(hits), where=totals > 0)
    return float(ratios[actual + predicted > 0].mean() if o.positive is None else ratios[o.positive + 1])


def _one_against_rest(o: Outcome, area: Callable[[Doubles, Doubles], Any]) -> float:
    """NaN where the rows hold only one class."""
    classes = range(o.outputs.shape[1]) if o.positive is None else [o.positive]
    curves = [ranking(o.outputs[:, k], o.actual == k, o.weights) for k in classes]
    areas = [area(hits, alarms) for hits, alarms, _ in curves if hits[-1] and alarms[-1]]
    return float(np.mean(areas)) if areas else math.nan


class Metric(NamedTuple):
    measure: Callable[[Outcome], float]
    task: Task
    higher_is_better: bool
    guide: Loss
    """The smooth loss that stands in for the metric when epochs, trials and ensembles are ranked."""
    is_share: bool = False


MetricName = Literal[
    "accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision", "log_loss", "rmse", "mae", "r2"
]
METRICS: dict[MetricName, Metric] = {
    "accuracy": Metric(accuracy, "classification", True, "squared", is_share=True),
    "balanced_accuracy": Metric(balanced_accuracy, "classification", True, "log", is_share=True),
    "f1": Metric(f1, "classification", True, "log", is_share=True),
    "roc_auc": Metric(roc_auc, "classification", True, "log", is_share=True),
    "average_precision": Metric(average_precision, "classification", True, "log", is_share=True),
    "log_loss": Metric(log_loss, "classification", False, "log"),
    "rmse": Metric(rmse, "regression", False, "squared"),
    "mae": Metric(mae, "regression", False, "absolute"),
    "r2": Metric(r2, "regression", True, "squared"),
}
