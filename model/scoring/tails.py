"""How far a model's errors reach at any level, as multiples of their expected size: split conformal prediction.

A new error falls below the k-th smallest of n held-out ones with probability k / (n + 1), whatever their distribution
(Lei et al. 2018, arXiv 1604.04173). Only a few of those quantiles are kept, evenly spaced in log odds.
"""

import math
from typing import Self

import numpy as np
from pydantic import Field

from bpsearch.model.arrays import Floats
from bpsearch.model.record import Record

_POINTS = 65
_OUTER = 12  # The points whose slope carries a tail on beyond the last held-out error.


class Tails(Record):
    reach: float = Field(gt=0)
    """The log odds of the last quantile. Those of the first are its negative."""
    quantiles: tuple[float, ...] = Field(min_length=_POINTS, max_length=_POINTS)
    never_negative: bool
    mostly_zero: bool
    """An interval then starts at 0, and all its misses are above it."""
    whole: bool
    """Whether all targets are whole numbers. The ends then move inwards to the next ones, which loses no row."""

    @classmethod
    def fit(cls, errors: Floats, targets: Floats) -> Self:
        """`errors` are at least two targets less their predictions, over the expected size of that."""
        reach = math.log(len(errors))
        shares = 1 / (1 + np.exp(-np.linspace(-reach, reach, _POINTS)))
        never_negative = bool(targets.min() >= 0)
        return cls(
            reach=reach,
            quantiles=np.quantile(errors, shares, method="weibull").tolist(),
            never_negative=never_negative,
            mostly_zero=never_negative and bool(np.mean(targets == 0) > 0.5),
            whole=bool((targets == np.rint(targets)).all()),
        )

    def ends(self, predictions: Floats, sizes: Floats, level: float) -> tuple[Floats, Floats]:
        """`sizes` are the expected errors. A prediction always lies between its ends."""
        below, above = self.multiples(level)
        low, high = predictions + below * sizes, predictions + above * sizes
        if self.never_negative:  # Unless a trend has carried the prediction itself below 0.
            low = np.where(predictions < 0, low, 0 if self.mostly_zero else np.maximum(low, 0))
        if self.whole:
            low, high = np.ceil(low), np.floor(high)
        return np.minimum(low, predictions), np.maximum(high, predictions)

    def multiples(self, level: float) -> tuple[float, float]:
        """What to add to a prediction for each end, in expected errors."""
        two_sided, one_sided = math.log((1 + level) / (1 - level)), math.log(level / (1 - level))
        return self._quantile(-two_sided), self._quantile(one_sided if self.mostly_zero else two_sided)

    def _quantile(self, log_odds: float) -> float:
        """Beyond what the held-out rows can show, the tail is taken to be exponential."""
        points, q = np.linspace(-self.reach, self.reach, _POINTS), self.quantiles
        outer_rise = q[-1] - q[-1 - _OUTER] if log_odds > 0 else q[0] - q[_OUTER]
        beyond = max(abs(log_odds) - self.reach, 0)
        return float(np.interp(log_odds, points, q) + beyond * outer_rise / (points[_OUTER] - points[0]))
