"""What a study aims for: its metric, and how outputs become the predictions that the metric judges."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.record import Record
from bpsearch.model.scoring import metrics
from bpsearch.model.scoring.metrics import METRICS, Metric, MetricName, Outcome


class Truth(NamedTuple):
    targets: NDArray[Any]
    weights: Doubles


class Objective(Record):
    metric: MetricName
    positive: int | None = None
    threshold: float | None = None
    """The probability of the positive class from which it is predicted. None predicts the likeliest class."""
    class_weights: tuple[float, ...] | None = None
    """Weigh the classes in training."""
    class_factors: tuple[float, ...] | None = None
    """Multiply the probabilities before the largest is chosen."""
    clip: bool = True
    """Keep regression outputs within the range of the training targets."""

    @property
    def definition(self) -> Metric:
        return METRICS[self.metric]

    @property
    def sign(self) -> int:
        """Times a score, gives a number for which lower is better."""
        return -1 if self.definition.higher_is_better else 1

    def decide(self, outputs: Floats) -> NDArray[Any]:
        if self.definition.task == "regression":
            return outputs[:, 0]
        if self.threshold is not None and self.positive is not None:
            return np.where(outputs[:, self.positive] >= np.float64(self.threshold), self.positive, 1 - self.positive)
        classes: NDArray[np.intp] = (outputs * self.class_factors if self.class_factors else outputs).argmax(axis=1)
        return classes

    def outcome(self, outputs: Floats, truth: Truth) -> Outcome:
        return Outcome(truth.targets, self.decide(outputs), outputs, truth.weights, self.positive)

    def score(self, outputs: Floats, truth: Truth) -> float:
        return self.definition.measure(self.outcome(outputs, truth))

    def training_weights(self, truth: Truth) -> Doubles:
        """Row weights times class weights, with a mean of 1 so that learning rates keep their meaning."""
        weights = truth.weights * np.take(self.class_weights, truth.targets) if self.class_weights else truth.weights
        scaled: Doubles = weights / weights.mean() if weights.any() else weights
        return scaled

    def errors(self, outputs: Floats, truth: Truth) -> Floats:
        """(rows, any): the part of the outputs that the guide depends on. An average of models averages it too."""
        if self.definition.task == "regression":
            return np.asarray(outputs - truth.targets[:, None])
        if self.definition.guide == "log":
            actual = truth.targets[:, None]
            return np.where(actual >= 0, np.take_along_axis(outputs, actual, axis=1), 0)
        return np.asarray(outputs - (truth.targets[:, None] == np.arange(outputs.shape[1])))

    def guide(self, errors: Floats, weights: Doubles) -> float:
        """The mean of the metric's stand-in: log loss, absolute error, or squared error (Brier score for classes)."""
        if self.definition.guide == "log":
            values = -np.log(np.maximum(errors[:, 0], metrics.SMALLEST_PROBABILITY))
        elif self.definition.guide == "absolute":
            values = np.abs(errors[:, 0])
        else:
            values = np.einsum("ij,ij->i", errors, errors)
        return float((values * weights).mean())

    def tuned(self, outputs: Floats, truth: Truth) -> "Objective":
        """With the threshold that serves the metric best on these rows, unless one is set.

        Accuracy and log loss need none: the likeliest class of a calibrated model already serves them.
        """
        if self.positive is None or self.threshold is not None or self.metric in ("accuracy", "log_loss"):
            return self
        hits, alarms, scores = metrics.ranking(outputs[:, self.positive], truth.targets == self.positive, truth.weights)
        if not (hits[-1] and alarms[-1]):
            return self
        if self.metric in ("f1", "average_precision"):
            merit = hits / (hits + alarms + hits[-1])
        else:
            merit = hits / hits[-1] - alarms / alarms[-1]
        last = int(merit[1:].argmax())
        inside, outside = [*scores[last : last + 2].tolist(), 0.0][:2]
        # The geometric mean suits probabilities that lie orders of magnitude apart.
        threshold = math.sqrt(inside * max(outside, inside * metrics.SMALLEST_PROBABILITY))
        return self.model_copy(update={"threshold": threshold})
