"""Metrics. Each takes an `Outcome`, and agrees with scikit-learn's function of the same name."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.inputs.schema import Task
from bpsearch.model.network.hyperparameters import Loss
from bpsearch.model.scoring.standing import Standing, standing

SMALLEST_PROBABILITY = 1e-15
_CELLS_AT_ONCE = 1 << 18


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
    return _one_against_rest(o, lambda s: 1 - (s.alarms_above + s.alarms) / (2 * s.all_alarms))


def average_precision(o: Outcome) -> float:
    return _one_against_rest(o, lambda s: s.hits / (s.hits + s.alarms))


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


def rmsle(o: Outcome) -> float:
    return math.sqrt(o.mean((np.log1p(o.predicted) - np.log1p(o.actual)) ** 2))


def mean_deviance(o: Outcome, power: float) -> float:
    return o.mean(deviances(o.actual, o.predicted, power))


def deviances(actual: Floats, predicted: Floats, power: float) -> Floats:
    """Tweedie's, of which a power of 1 is Poisson's and 2 the gamma distribution's."""
    ratio = actual / predicted
    if power == 1:
        half = actual * np.log(np.where(actual > 0, ratio, 1)) - actual + predicted
    elif power == 2:
        half = ratio - np.log(ratio) - 1
    else:
        a, b = 1 - power, 2 - power
        half = predicted**b * (ratio**b / (a * b) - ratio / a + 1 / b)
    return np.asarray(2 * half)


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


def _one_against_rest(o: Outcome, credit: Callable[[Standing], Doubles]) -> float:
    """The mean over the classes of their own rows' mean credit. NaN where the rows hold only one class."""
    counted = o.weights > 0
    if not counted.all():
        o = o.take(np.flatnonzero(counted))
    present = np.unique(o.actual)
    classes = present[present >= 0] if o.positive is None else present[present == o.positive]
    if len(present) < 2 or not len(classes):
        return math.nan
    total = 0.0
    for block in np.array_split(classes, min(len(classes), len(classes) * len(o.actual) // _CELLS_AT_ONCE + 1)):
        found = standing(o.outputs.T[block], o.actual == block[:, None], o.weights)
        total += float((found.shares * credit(found)).sum())
    return total / len(classes)


class Metric(NamedTuple):
    measure: Callable[[Outcome], float]
    task: Task
    higher_is_better: bool
    guide: Loss
    """The smooth loss that stands in for the metric when epochs, trials and ensembles are ranked."""
    is_share: bool = False


MetricName = Literal[
    "accuracy", "balanced_accuracy", "f1", "roc_auc", "average_precision", "log_loss", "rmse", "mae", "r2", "rmsle",
    "poisson_deviance", "gamma_deviance", "tweedie_deviance",
]  # fmt: skip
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
    "rmsle": Metric(rmsle, "regression", False, "squared"),
    "poisson_deviance": Metric(partial(mean_deviance, power=1), "regression", False, "poisson"),
    "gamma_deviance": Metric(partial(mean_deviance, power=2), "regression", False, "gamma"),
    "tweedie_deviance": Metric(partial(mean_deviance, power=1.5), "regression", False, "tweedie"),
}
