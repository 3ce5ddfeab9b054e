"""The head for one number."""

from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats, Rows
from bpsearch.model.heads.base import Aims, BaseHead, Truth, with_targets
from bpsearch.model.heads.scaling import fit_target_scale
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.inputs.target_scale import Link, TargetScales
from bpsearch.model.network.hyperparameters import DEVIANCES, Loss, Power
from bpsearch.model.scoring.metrics import METRICS, Metric, Outcome, deviances, mean_deviance

Support = Literal["any", "nonnegative", "positive"]

SKEWED, VERY_SKEWED = 1.0, 3.0
"""From the first skewness, amounts are also tried with a log link. From the second, that comes first."""
_SUITED: dict[Support, tuple[Loss, ...]] = {"any": (), "nonnegative": ("poisson", "tweedie"), "positive": DEVIANCES}


class Values(BaseHead):
    """A network learns the value on the scale that `TargetScale` describes."""

    task: Literal["regression"] = "regression"
    clip: bool = True
    """Keep outputs within the range of their scale."""
    clocks: tuple[int, ...] | None = None
    """See `Aims`."""
    power: Power = 1.5
    """Of the Tweedie deviance."""
    support: Support = "any"
    searched_losses: tuple[Loss, ...] = ("squared",)
    """What a search tries unless told otherwise, the default first."""

    classifies: ClassVar[bool] = False
    n_outputs: ClassVar[int] = 1
    description: ClassVar[str] = "regression"
    labels: ClassVar[tuple[str, ...]] = ()
    positive: ClassVar[None] = None
    threshold: ClassVar[None] = None

    @classmethod
    def settle(cls, labels: tuple[str, ...], aims: Aims, truth: Truth) -> Self:
        values = truth.targets[truth.weights > 0]
        metric = aims.metric or "rmse"
        support: Support = "positive" if (values > 0).all() else "nonnegative" if (values >= 0).all() else "any"
        losses: tuple[Loss, ...] = (METRICS[metric].guide,)
        if metric in ("rmse", "r2") and support != "any":
            if aims.has_exposure:
                losses = ("poisson",)
            elif (skewness := _skewness(values)) > SKEWED:
                losses = ("tweedie", "squared") if skewness > VERY_SKEWED else ("squared", "tweedie")
        return cls(
            metric=metric,
            clip=aims.clip is not False,
            clocks=aims.clocks,
            power=aims.power or cls.model_fields["power"].default,
            support=support,
            searched_losses=losses,
        )

    @property
    def definition(self) -> Metric:
        if self.metric == "tweedie_deviance":
            return METRICS[self.metric]._replace(measure=partial(mean_deviance, power=self.power))
        return METRICS[self.metric]

    @property
    def default_loss(self) -> Loss:
        return self.searched_losses[0]

    @property
    def losses(self) -> tuple[Loss, ...]:
        """A deviance needs predictions above 0, which only a log link ensures."""
        if self.metric == "rmsle":
            return "squared", "absolute"
        if self.definition.guide in DEVIANCES:
            return _SUITED[self.support]
        return "squared", "absolute", *_SUITED[self.support]

    def fit_scale(self, truth: Truth, raw: RawRows, log_link: bool = False) -> TargetScales:
        link: Link = "log1p" if self.metric == "rmsle" else "log" if log_link else "identity"
        return (fit_target_scale(truth, raw, link, self.clocks),)

    def encode(self, rows: Rows, truth: Truth, scales: TargetScales, raw: RawRows) -> Rows:
        return with_targets(rows, scales[0].encode(truth.targets, raw), self.training_weights(truth))

    def decode(self, y: Floats, scales: TargetScales, raw: RawRows) -> Floats:
        return scales[0].decode(y[:, 0], raw, self.clip)[:, None]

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
        actual = truth.targets[:, None]
        if self.definition.guide in DEVIANCES:
            return np.hstack([outputs, actual])
        if self.metric == "rmsle":  # Models that nearly agree have nearly the mean of their logarithms.
            return np.asarray(np.log1p(outputs) - np.log1p(actual))
        return np.asarray(outputs - actual)

    def row_losses(self, errors: Floats) -> Floats:
        guide = self.definition.guide
        if guide in DEVIANCES:
            power = {"poisson": 1.0, "gamma": 2.0}.get(guide, self.power)
            return deviances(actual=errors[:, 1], predicted=errors[:, 0], power=power)
        return np.abs(errors[:, 0]) if guide == "absolute" else errors[:, 0] ** 2

    def baseline(self, truth: Truth) -> tuple[Self, Floats, str]:
        targets, weights = truth
        if self.metric == "mae":
            centre = np.quantile(targets, 0.5, weights=weights, method="inverted_cdf")
        elif self.metric == "rmsle":
            centre = np.expm1(np.average(np.log1p(targets), weights=weights))
        else:
            centre = np.average(targets, weights=weights)
        return self, np.array([centre]), f"{centre:.4g}"


def _skewness(values: Doubles) -> float:
    if not (len(values) and np.ptp(values)):
        return 0.0
    units = values / values.max()
    return float(np.mean((units - units.mean()) ** 3) / units.std() ** 3)
