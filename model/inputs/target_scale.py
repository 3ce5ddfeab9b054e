"""Between a numeric target and what a network learns of it. A head fits it, and the encoder carries it."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.inputs.features import RawRows
from bpsearch.model.record import Record

Link = Literal["identity", "log", "log1p"]

LARGEST_EXPONENT = 700.0
"""A larger one would overflow a double."""
_FAR = 1e9  # Scaled targets are cut off here, well short of overflowing float32.
_LEAST_RATIO = 1e-30  # The deviances need a target above 0, which stray validation rows may lack.


class Trend(Record):
    """`slope * (clip(x, low, high) - centre)` for one of the numbers, or 0 where it is missing."""

    column: int
    slope: float
    centre: float
    low: float
    high: float

    def at(self, raw: RawRows) -> Doubles:
        held = np.clip(raw.number(self.column), self.low, self.high)
        return np.nan_to_num(self.slope * (held - self.centre))


class TargetScale(Record):
    """A network's output `y` stands for `level = clip(y / scale + centre, low, high)`, and that for the value:

    identity  level + trend
    log       level * exp(trend), where the network's own output unit is an exponential
    log1p     exp(level + trend) - 1, and at least 0
    """

    centre: float
    scale: float
    low: float
    high: float
    link: Link = "identity"
    trends: tuple[Trend, ...] = ()

    @property
    def spread(self) -> float:
        return 1 / self.scale if self.scale else 0.0

    def encode(self, values: Doubles, raw: RawRows) -> Doubles:
        scaled = (levels_of(values, self.link, self.trends, raw) - self.centre) * self.scale
        return np.clip(scaled, _LEAST_RATIO if self.link == "log" else -_FAR, _FAR)

    def decode(self, y: Floats, raw: RawRows, clip: bool) -> Doubles:
        levels: Doubles = y.astype(float) * self.spread + self.centre
        if clip:
            levels = np.minimum(np.maximum(levels, self.low), self.high)
        trend = _total(self.trends, raw)
        if self.link == "log":
            return np.asarray(levels * np.exp(trend))
        if self.link == "log1p":
            return np.asarray(np.expm1(np.clip(levels + trend, 0, LARGEST_EXPONENT)))
        return levels + trend


def levels_of(values: Doubles, link: Link, trends: tuple[Trend, ...], raw: RawRows) -> Doubles:
    """What is left of `values` for a network to learn, before scaling."""
    trend = _total(trends, raw)
    if link == "log":
        return values / np.exp(trend)
    return (np.log1p(values) if link == "log1p" else values) - trend


def _total(trends: tuple[Trend, ...], raw: RawRows) -> Doubles | float:
    return sum((trend.at(raw) for trend in trends), 0.0)


def _from_format_1(stored: Any) -> Any:
    """That format has null for classes, and for a value one scale, with an unused `fill`."""
    if isinstance(stored, dict):
        return [{key: value for key, value in stored.items() if key != "fill"}]
    return stored or ()


TargetScales = Annotated[tuple[TargetScale, ...], BeforeValidator(_from_format_1)]
"""One for each numeric target, and so none for classes."""
