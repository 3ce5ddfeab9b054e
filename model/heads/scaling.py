"""Fits the scale of a numeric target to the training rows."""

import numpy as np

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.heads.base import Truth
from bpsearch.model.heads.trends import find_trends
from bpsearch.model.inputs.encoder import fit_scale
from bpsearch.model.inputs.features import Features, RawRows
from bpsearch.model.inputs.target_scale import Link, TargetScale, Trend, levels_of

_TREND_ROWS = 2000
_TAIL_ROWS = 20
_SCORING_STEPS = 2
_MAX_GROWTH = 3.0  # The logarithm of the factor by which a trend may carry a prediction beyond the training rows.


def fit_target_scale(truth: Truth, raw: RawRows, link: Link, clocks: tuple[int, ...] | None) -> TargetScale:
    """Without `clocks`, the scale has no trends and exactly the training range."""
    values, counted = truth.targets.astype(float), np.flatnonzero(truth.weights)
    trends = () if clocks is None else _trends(values, raw, counted, link, clocks)
    levels = levels_of(values, link, trends, raw)[counted]
    plain = fit_scale(levels, "standard", bounded=True)
    low, high = (plain.low, plain.high) if clocks is None else _with_room(levels)
    if link == "log":  # The untrained network's exp(0) is then the mean.
        mean = float(np.average(levels, weights=truth.weights[counted]))
        return TargetScale(centre=0, scale=1 / (mean or 1), low=0, high=high or 1, link=link, trends=trends)
    return TargetScale(centre=plain.centre, scale=plain.scale, low=low, high=high, link=link, trends=trends)


def _trends(values: Doubles, raw: RawRows, rows: Indices, link: Link, clocks: tuple[int, ...]) -> tuple[Trend, ...]:
    if len(rows) > _TREND_ROWS:
        rows = np.random.default_rng(0).choice(rows, _TREND_ROWS, replace=False)
    sample, values = raw.subset(rows).copied(), values[rows]
    if link == "identity":
        return find_trends(sample, values, clocks, clocks_only=False)
    if link == "log1p":
        trends = find_trends(sample, np.log1p(values), clocks, clocks_only=True)
    else:
        trends = _trends_in_log_mean(sample, values, clocks)
    return tuple(_with_limited_growth(trend, sample.numbers[:, trend.column]) for trend in trends)


def _trends_in_log_mean(sample: Features, values: Doubles, clocks: tuple[int, ...]) -> tuple[Trend, ...]:
    if values.min() > 0:
        return find_trends(sample, np.log(values), clocks, clocks_only=True)
    # An offset keeps the logarithm of 0 finite, but flattens the slope. Steps of Fisher's scoring then restore it.
    trends = find_trends(sample, np.log(values + (values.mean() or 1) / 4), clocks, clocks_only=True)
    for _ in range(_SCORING_STEPS if trends else 0):
        fitted = np.sum([trend.at(RawRows(sample)) for trend in trends], axis=0)
        ratios = values / np.exp(fitted)
        trends = find_trends(sample, fitted + ratios / ratios.mean(), clocks, clocks_only=True) or trends
    return trends


def _with_limited_growth(trend: Trend, seen: Doubles) -> Trend:
    reach = _MAX_GROWTH / abs(trend.slope)
    low, high = max(trend.low, float(np.nanmin(seen)) - reach), min(trend.high, float(np.nanmax(seen)) + reach)
    return trend.model_copy(update={"low": low, "high": high})


def _with_room(levels: Doubles) -> tuple[float, float]:
    """The range, widened by what its extremes show of how far new rows will pass it.

    Each of the outermost values lies beyond the range of the rest, as a new one may. Where values pile up at a bound,
    such as 0 or a top grade, there is no gap and the bound stays. Values of one sign keep it.
    """
    depth = min(_TAIL_ROWS, len(levels) // 10)
    low, inner_low, inner_high, high = np.sort(levels)[[0, depth, -1 - depth, -1]].tolist()
    most = high / 4 - low / 4
    wider_low = low - min(3 * (inner_low - low), most)
    wider_high = high + min(3 * (high - inner_high), most)
    return max(wider_low, 0) if low >= 0 else wider_low, min(wider_high, 0) if high <= 0 else wider_high
