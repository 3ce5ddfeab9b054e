"""What every head does, between a table's targets and a network's outputs."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats, Rows
from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.inputs.target_scale import TargetScales
from bpsearch.model.network.network import Network
from bpsearch.model.record import Record
from bpsearch.model.scoring.calibration import Calibration
from bpsearch.model.scoring.metrics import METRICS, Metric, MetricName, Outcome


class Truth(NamedTuple):
    targets: NDArray[Any]
    weights: Doubles

    def per(self, exposure: Doubles | None) -> "Truth":
        """With an exposure, what is learned and scored is the rate, and a row weighs in proportion to its exposure."""
        return self if exposure is None else Truth((self.targets.T / exposure).T, self.weights * exposure)


class Aims(NamedTuple):
    """What the user has asked of a head. None leaves a choice to it."""

    metric: MetricName | None = None
    positive: str | None = None
    threshold: float | None = None
    class_weight: str | None = None
    clip: bool | None = None
    clocks: tuple[int, ...] | None = None
    """The numbers that later rows are bound to outgrow, such as dates. None forbids all extrapolation."""
    power: float | None = None
    has_exposure: bool = False

    def check(self, schema: Schema) -> None:
        task, n_classes = schema.task, len(schema.labels)
        if self.metric and METRICS[self.metric].task != task:
            suited = ", ".join(name for name, metric in METRICS.items() if metric.task == task)
            message = f"search.metric: {self.metric} does not suit {task}. Use one of {suited}, or set data.task."
            raise InputError(message, "search.metric")
        if self.positive is not None and n_classes != 2:
            raise InputError("data.positive applies only to a target of two classes.", "data.positive")
        if self.threshold is not None and n_classes != 2 and not schema.label_pairs:
            raise InputError("search.threshold applies only to a target of two classes.", "search.threshold")
        if self.class_weight and not n_classes:
            raise InputError("data.class_weight applies only to classification, of one target.", "data.class_weight")
        if self.power is not None and self.metric != "tweedie_deviance":
            raise InputError('search.power applies only to metric = "tweedie_deviance".', "search.power")


class BaseHead(Record):
    """`outputs` are (rows, n_outputs), in the user's terms: probabilities, or values in the target's own units."""

    metric: MetricName

    @property
    def definition(self) -> Metric:
        return METRICS[self.metric]

    @property
    def sign(self) -> int:
        """Times a score, gives a number for which lower is better."""
        return -1 if self.definition.higher_is_better else 1

    @property
    def suffixes(self) -> tuple[str, ...]:
        """What each target's headings end in."""
        return ("",)

    def assess_each(self, outcome: Outcome, clusters: NDArray[Any] | None = None) -> dict[str, dict[str, Any]]:
        """Where there are several targets: each one's own metric, score and interval, by its name."""
        return {}

    @abstractmethod
    def fit_scale(self, truth: Truth, raw: RawRows, log_link: bool = False) -> TargetScales:
        """What `encode` and `decode` need to know of the training rows. The encoder carries it."""

    @abstractmethod
    def encode(self, rows: Rows, truth: Truth, scales: TargetScales, raw: RawRows) -> Rows:
        """Adds the targets and weights that the trainer reads."""

    def encode_outputs(self, rows: Rows, outputs: Floats, weights: Doubles, scales: TargetScales, raw: RawRows) -> Rows:
        """As `encode`, where the targets are another model's `outputs`. Probabilities stay soft."""
        if scales:
            outputs = np.column_stack([scale.encode(y, raw) for scale, y in zip(scales, outputs.T, strict=True)])
        return with_targets(rows, outputs, weights / weights.mean())

    @abstractmethod
    def decode(self, y: Floats, scales: TargetScales, raw: RawRows) -> Floats:
        """From what a network gives to `outputs`."""

    def calibrate(self, network: Network, rows: Rows) -> Calibration:
        return Calibration()

    def tuned(self, outputs: Floats, truth: Truth) -> Self:
        """With the decision rule that serves the metric best on these rows."""
        return self

    @abstractmethod
    def decide(self, outputs: Floats) -> NDArray[Any]:
        """The predictions that the metric judges."""

    @abstractmethod
    def outcome(self, outputs: Floats, truth: Truth) -> Outcome: ...

    def score(self, outputs: Floats, truth: Truth) -> float:
        return self.definition.measure(self.outcome(outputs, truth))

    def training_weights(self, truth: Truth) -> Doubles:
        """With a mean of 1, so that learning rates keep their meaning."""
        return truth.weights / truth.weights.mean() if truth.weights.any() else truth.weights

    @abstractmethod
    def errors(self, outputs: Floats, truth: Truth) -> Floats:
        """(rows, any): the part of the outputs that the guide depends on. An average of models averages it too."""

    def guide(self, errors: Floats, weights: Doubles) -> float:
        """The mean of the metric's smooth stand-in."""
        return float((self.row_losses(errors) * weights).mean())

    @abstractmethod
    def row_losses(self, errors: Floats) -> Floats: ...

    def loss(self, outputs: Floats, truth: Truth) -> float:
        return self.guide(self.errors(outputs, truth), self.training_weights(truth))


def with_targets(rows: Rows, targets: NDArray[Any], weights: Doubles) -> Rows:
    dtype = rows.numbers.dtype
    return rows._replace(targets=targets.reshape(len(targets), -1).astype(dtype), weights=weights.astype(dtype))
