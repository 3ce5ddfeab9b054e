"""The head for one class among several."""

import math
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from bpsearch.model.arrays import Doubles, Floats, Rows
from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.heads.base import Aims, BaseHead, Truth, with_targets
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.inputs.target_scale import TargetScales
from bpsearch.model.network.hyperparameters import Loss
from bpsearch.model.network.network import Network
from bpsearch.model.scoring.calibration import Calibration, calibrate
from bpsearch.model.scoring.metrics import SMALLEST_PROBABILITY, MetricName, Outcome, ranking

IMBALANCE = 0.8
"""Where one class has more than this share of the rows, accuracy would reward always predicting it."""
_PRIOR_ROWS = 3  # Added to each class for its factor, or one of a row or two would win on a poor estimate.
_YES = ("1", "1.0", "true", "yes", "y", "t", "positive", "pos")
_NEED_NO_THRESHOLD = ("accuracy", "log_loss")  # The likeliest class of a calibrated model already serves them.


class Classes(BaseHead):
    """A target is a position among the labels, or -1 for a label that training never saw."""

    task: Literal["classification"] = "classification"
    labels: tuple[str, ...]
    positive: int | None = None
    threshold: float | None = None
    """The probability of the positive class from which it is predicted. None predicts the likeliest class."""
    class_weights: tuple[float, ...] | None = None
    """Weigh the classes in training, if the user asks for it."""
    class_factors: tuple[float, ...] | None = None
    """Multiply the probabilities before the largest is chosen."""

    classifies: ClassVar[bool] = True
    losses: ClassVar[tuple[Loss, ...]] = ("log", "squared")
    default_loss: ClassVar[Loss] = "log"
    searched_losses: ClassVar[tuple[Loss, ...]] = ("log",)

    @classmethod
    def settle(cls, labels: tuple[str, ...], aims: Aims, truth: Truth) -> Self:
        totals = np.bincount(truth.targets, truth.weights, len(labels)).astype(float)
        default: MetricName = "balanced_accuracy" if totals.max() > IMBALANCE * totals.sum() else "accuracy"
        metric = aims.metric or default
        rarity = np.divide(totals.max(), totals, out=np.ones_like(totals), where=totals > 0)
        weights = rarity if aims.class_weight else None
        factors = None
        if metric == "balanced_accuracy" and len(labels) > 2 and not aims.class_weight:
            # The likeliest class in proportion to its frequency serves this metric best. Unlike weights in
            # training, factors leave the probabilities the table's own.
            padded = totals + _PRIOR_ROWS * truth.weights.mean()
            factors = tuple(np.where(totals > 0, padded.max() / padded, 1).tolist())
        return cls(
            metric=metric,
            labels=labels,
            positive=_positive(labels, aims.positive, totals) if len(labels) == 2 else None,
            threshold=aims.threshold,
            class_weights=weights,
            class_factors=factors,
        )

    @model_validator(mode="after")
    def _rule_fits_labels(self) -> Self:
        positives = (None, 0, 1) if len(self.labels) == 2 else (None,)
        if self.positive not in positives or len(self.class_factors or self.labels) != len(self.labels):
            raise ValueError("the decision rule does not match the labels")
        return self

    @property
    def n_outputs(self) -> int:
        return len(self.labels)

    @property
    def description(self) -> str:
        return f"classification of {len(self.labels)} classes"

    def fit_scale(self, truth: Truth, raw: RawRows, log_link: bool = False) -> TargetScales:
        return ()

    def encode(self, rows: Rows, truth: Truth, scales: TargetScales, raw: RawRows) -> Rows:
        known = truth.targets >= 0  # Any other label has no output unit to be scored against.
        return with_targets(rows, np.maximum(truth.targets, 0), self.training_weights(truth) * known)

    def decode(self, y: Floats, scales: TargetScales, raw: RawRows) -> Floats:
        return y

    def calibrate(self, network: Network, rows: Rows) -> Calibration:
        return calibrate(network, rows)

    def tuned(self, outputs: Floats, truth: Truth) -> Self:
        if self.positive is None or self.threshold is not None or self.metric in _NEED_NO_THRESHOLD:
            return self
        hits, alarms, scores = ranking(outputs[:, self.positive], truth.targets == self.positive, truth.weights)
        if not (hits[-1] and alarms[-1]):
            return self
        if self.metric in ("f1", "average_precision"):
            merit = hits / (hits + alarms + hits[-1])
        else:
            merit = hits / hits[-1] - alarms / alarms[-1]
        last = int(merit[1:].argmax())
        inside = float(scores[last])
        outside = float(scores[last + 1]) if last + 1 < len(scores) else 0.0
        # The geometric mean suits probabilities that lie orders of magnitude apart.
        return self.at_threshold(math.sqrt(inside * max(outside, inside * SMALLEST_PROBABILITY)))

    def at_threshold(self, threshold: float | None) -> Self:
        return self.model_copy(update={"threshold": threshold})

    def decide(self, outputs: Floats) -> NDArray[Any]:
        if self.threshold is not None and self.positive is not None:
            reached = outputs[:, self.positive] >= np.float64(self.threshold)
            return np.where(reached, self.positive, 1 - self.positive)
        merits = outputs * self.class_factors if self.class_factors else outputs
        return np.asarray(merits.argmax(axis=1))

    def columns(self, outputs: Floats) -> dict[str, NDArray[Any]]:
        """What a user gets, by heading. Labels are as they were typed in the training table."""
        probabilities = {f"probability_{label}": outputs[:, k] for k, label in enumerate(self.labels)}
        return {"prediction": np.array(self.labels, object)[self.decide(outputs)]} | probabilities

    def outcome(self, outputs: Floats, truth: Truth) -> Outcome:
        return Outcome(truth.targets, self.decide(outputs), outputs, truth.weights, self.positive)

    def scorable(self, truth: Truth) -> NDArray[np.bool_]:
        return (truth.weights > 0) & (truth.targets >= 0)

    def lone_class(self, truth: Truth) -> str | None:
        """The label of these rows, if they have only one and the metric needs two."""
        present = np.unique(truth.targets[self.scorable(truth)])
        return self.labels[present[0]] if len(present) == 1 and self.metric not in _NEED_NO_THRESHOLD else None

    def training_weights(self, truth: Truth) -> Doubles:
        if self.class_weights:
            truth = truth._replace(weights=truth.weights * np.take(self.class_weights, truth.targets))
        return super().training_weights(truth)

    def errors(self, outputs: Floats, truth: Truth) -> Floats:
        actual = truth.targets[:, None]
        if self.definition.guide == "log":
            return np.where(actual >= 0, np.take_along_axis(outputs, actual, axis=1), 0)
        return np.asarray(outputs - (actual == np.arange(outputs.shape[1])))

    def row_losses(self, errors: Floats) -> Floats:
        """The log loss, or the Brier score."""
        if self.definition.guide == "log":
            return -np.log(np.maximum(errors[:, 0], SMALLEST_PROBABILITY))
        return np.asarray(np.einsum("ij,ij->i", errors, errors))

    def baseline(self, truth: Truth) -> tuple[Self, Floats, str]:
        """The best answer that ignores the inputs: its decision rule, its one row of outputs, and its text."""
        shares = np.bincount(truth.targets, truth.weights, len(self.labels)) / truth.weights.sum()
        plain = self.model_copy(update={"threshold": None, "class_factors": None})
        if self.metric == "f1" and self.positive is not None:  # F1 has no use for never finding the positive class.
            return plain.at_threshold(0.0), shares, self.labels[self.positive]
        return plain, shares, self.labels[shares.argmax()]


def _positive(labels: tuple[str, ...], stated: str | None, totals: Doubles) -> int:
    folded = [label.casefold() for label in labels]
    if stated is None:
        rarer = int(totals[1] <= totals[0])
        return next((k for k, label in enumerate(folded) if label in _YES), rarer)
    if stated in labels:
        return labels.index(stated)
    if stated.casefold() in folded:
        return folded.index(stated.casefold())
    raise InputError(
        f"data.positive: expected {labels[0]!r} or {labels[1]!r}, got {stated!r}.{did_you_mean(stated, labels)}",
        "data.positive",
    )
