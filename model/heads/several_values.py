"""The head for several numbers."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.heads.base import Aims, Truth, with_targets
from bpsearch.model.heads.several import Several
from bpsearch.model.heads.values import Values
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.inputs.target_scale import TargetScales
from bpsearch.model.network.hyperparameters import Loss


class SeveralValues(Several[Values]):
    """The score is the mean R², or else the mean of each target's error over that of always giving one answer."""

    task: Literal["regression"] = "regression"

    @classmethod
    def settle(cls, names: tuple[str, ...], aims: Aims, truth: Truth) -> Self:
        metric = aims.metric or "r2"
        own_aims = aims._replace(metric="rmse" if metric == "r2" else metric)
        parts, units, emphases = [], [], []
        for column in truth.targets.T:
            own = Truth(column[~np.isnan(column)], truth.weights[~np.isnan(column)])
            part = Values.settle((), own_aims, own)
            constant = np.broadcast_to(part.baseline(own)[1], (len(own.targets), 1))
            parts.append(part)
            units.append(part.score(constant, own) or 1)
            emphases.append(1 / (part.loss(constant, own) or 1))
        units = [1.0] * len(names) if metric == "r2" else units
        return cls(metric=metric, names=names, parts=tuple(parts), units=tuple(units), emphases=tuple(emphases))

    @property
    def description(self) -> str:
        return f"regression of {len(self.names)} values"

    @property
    def clip(self) -> bool:
        return self.parts[0].clip

    @property
    def power(self) -> float:
        return self.parts[0].power

    @property
    def losses(self) -> tuple[Loss, ...]:
        return _in_all([part.losses for part in self.parts])

    @property
    def searched_losses(self) -> tuple[Loss, ...]:
        return _in_all([part.searched_losses for part in self.parts]) or self.losses[:1]

    @property
    def default_loss(self) -> Loss:
        return self.searched_losses[0]

    def fit_scale(self, truth: Truth, raw: RawRows, log_link: bool = False) -> TargetScales:
        known = [self._known(k, truth) for k in range(len(self.parts))]
        pairs = zip(self.parts, known, strict=True)
        return tuple(part.fit_scale(own, raw.subset(rows), log_link)[0] for part, (rows, own) in pairs)

    def encode(self, rows: Rows, truth: Truth, scales: TargetScales, raw: RawRows) -> Rows:
        scaled = [scale.encode(column, raw) for scale, column in zip(scales, truth.targets.T, strict=True)]
        return with_targets(rows, np.column_stack(scaled), self.training_weights(truth))

    def decode(self, y: Floats, scales: TargetScales, raw: RawRows) -> Floats:
        values = [scale.decode(column, raw, self.clip) for scale, column in zip(scales, y.T, strict=True)]
        return np.column_stack(values)

    def _as_single(self, column: Floats) -> Floats:
        return column[:, None]

    def _single_targets(self, column: Floats) -> NDArray[Any]:
        return column


def _in_all(choices: list[tuple[Loss, ...]]) -> tuple[Loss, ...]:
    return tuple(loss for loss in choices[0] if all(loss in each for each in choices))
