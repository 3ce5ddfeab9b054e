"""The head for several yes/no labels."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.heads.base import Aims, Truth, with_targets
from bpsearch.model.heads.classes import IMBALANCE, Classes
from bpsearch.model.heads.several import Several
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.inputs.target_scale import TargetScales
from bpsearch.model.network.hyperparameters import Loss
from bpsearch.model.scoring.metrics import Metric, MetricName


class SeveralLabels(Several[Classes]):
    """Each output is the probability of a yes, and each target is 0 or 1."""

    task: Literal["classification"] = "classification"

    losses: ClassVar[tuple[Loss, ...]] = ("logistic",)
    default_loss: ClassVar[Loss] = "logistic"
    searched_losses: ClassVar[tuple[Loss, ...]] = ("logistic",)

    @classmethod
    def settle(cls, pairs: dict[str, tuple[str, str]], aims: Aims, truth: Truth) -> Self:
        """`pairs` has each target's words for no and yes."""
        known = truth.weights @ ~np.isnan(truth.targets)
        shares = truth.weights @ np.nan_to_num(truth.targets) / known
        is_imbalanced = np.maximum(shares, 1 - shares).max() > IMBALANCE
        metric = aims.metric or ("balanced_accuracy" if is_imbalanced else "accuracy")
        parts = tuple(
            Classes(metric=metric, labels=pair, positive=1, threshold=aims.threshold or _threshold(metric, share))
            for pair, share in zip(pairs.values(), shares.tolist(), strict=True)
        )
        ones = (1.0,) * len(parts)
        return cls(metric=metric, names=tuple(pairs), parts=parts, units=ones, emphases=ones)

    @property
    def description(self) -> str:
        return f"classification of {len(self.names)} yes/no labels"

    @property
    def definition(self) -> Metric:
        """To the trainer, the log loss is that of a softmax."""
        mean = super().definition
        return mean._replace(guide="logistic") if mean.guide == "log" else mean

    def fit_scale(self, truth: Truth, raw: RawRows, log_link: bool = False) -> TargetScales:
        return ()

    def encode(self, rows: Rows, truth: Truth, scales: TargetScales, raw: RawRows) -> Rows:
        return with_targets(rows, truth.targets, self.training_weights(truth))

    def decode(self, y: Floats, scales: TargetScales, raw: RawRows) -> Floats:
        return y

    def _as_single(self, column: Floats) -> Floats:
        return np.column_stack([1 - column, column])

    def _single_targets(self, column: Floats) -> NDArray[Any]:
        return column.astype(np.intp)


def _threshold(metric: MetricName, share: float) -> float:
    """What serves the metric if the probabilities are right, for a label with this share of yeses."""
    if metric in ("balanced_accuracy", "roc_auc"):
        return share
    if metric in ("f1", "average_precision"):
        # The best threshold is half the best F1, which lies between that of always saying yes, and 1.
        return (share / (1 + share) + 0.5) / 2
    return 0.5
