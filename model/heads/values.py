"""The head for one number."""

from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.heads.base import Aims, BaseHead, Truth, with_targets
from bpsearch.model.inputs.encoder import FAR, NumberScale, fit_scale
from bpsearch.model.network.hyperparameters import Loss
from bpsearch.model.scoring.metrics import Outcome


class Values(BaseHead):
    """A network learns the standardised value."""

    task: Literal["regression"] = "regression"
    clip: bool = True
    """Keep outputs within the range of the training targets."""

    classifies: ClassVar[bool] = False
    losses: ClassVar[tuple[Loss, ...]] = ("squared", "absolute")
    n_outputs: ClassVar[int] = 1
    description: ClassVar[str] = "regression"
    labels: ClassVar[tuple[str, ...]] = ()
    positive: ClassVar[None] = None
    threshold: ClassVar[None] = None

    @classmethod
    def settle(cls, labels: tuple[str, ...], aims: Aims, truth: Truth) -> Self:
        return cls(metric=aims.metric or "rmse", clip=aims.clip is not False)

    @property
    def default_loss(self) -> Loss:
        return self.definition.guide

    def fit_scale(self, truth: Truth) -> NumberScale:
        return fit_scale(truth.targets.astype(float), "standard", bounded=True)

    def encode(self, rows: Rows, truth: Truth, scale: NumberScale | None) -> Rows:
        assert scale
        standardised = (truth.targets - scale.centre) * scale.scale
        return with_targets(rows, np.clip(standardised, -FAR, FAR), self.training_weights(truth))

    def decode(self, raw: Floats, scale: NumberScale | None) -> Floats:
        assert scale
        spread = 1 / scale.scale if scale.scale else 0
        values: Floats = raw.astype(float) * spread + scale.centre
        return np.minimum(np.maximum(values, scale.low), scale.high) if self.clip else values

    def at_threshold(self, threshold: float | None) -> Self:
        return self

    def decide(self, outputs: Floats) -> NDArray[Any]:
        return outputs[:, 0]

    def columns(self, outputs: Floats) -> dict[str, NDArray[Any]]:
        return {"prediction": self.decide(outputs)}

    def outcome(self, outputs: Floats, truth: Truth) -> Outcome:
        return Outcome(truth.targets, self.decide(outputs), outputs, truth.weights, None)

    def scorable(self, truth: Truth) -> NDArray[np.bool_]:
        return truth.weights > 0

    def lone_class(self, truth: Truth) -> None:
        return None

    def errors(self, outputs: Floats, truth: Truth) -> Floats:
        return np.asarray(outputs - truth.targets[:, None])

    def baseline(self, truth: Truth) -> tuple[Self, Floats, str]:
        targets, weights = truth
        centre = np.median(targets) if self.metric == "mae" else np.average(targets, weights=weights)
        return self, np.array([centre]), f"{centre:.4g}"
