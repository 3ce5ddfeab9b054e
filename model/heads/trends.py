"""Finds the straight-line trends that go on beyond the rows in hand.

A network's outputs level off outside its training range. So such a trend is taken out of the target before training,
and added back to each prediction. A column earns one by a rehearsal: a line through its inner rows must predict the
outer rows better than levelling off would.
"""

from collections.abc import Collection, Iterator

import numpy as np

from bpsearch.model.arrays import Doubles
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.target_scale import Trend

_DAY = 86_400.0
_SEASONS = (_DAY, 7 * _DAY, 365.2425 * _DAY)

_MAX_COLUMNS = 32
_MIN_OUTER_ROWS = 4
_ROWS_PER_TERM = 10  # With fewer for each slope, or for each level of a category, a fit would be good by chance.
_SIGNIFICANT = 3.0  # Standard errors.
_DECISIVE = 0.25  # Of the squared error that levelling off gives.
_NEARLY_LINEAR = 0.1  # Of the target's variance, left unexplained.
_REACH = (2.0, 1000.0)  # In spans of the training range.


def find_trends(features: Features, values: Doubles, clocks: Collection[int], clocks_only: bool) -> tuple[Trend, ...]:
    """`clocks` are the numbers that later rows are bound to outgrow, such as dates. They need only fair evidence.

    A far value of any other number may be a mistake, which a trend would turn into a wild prediction. So its evidence
    must be decisive, at both ends, in a table that is nearly linear.
    """
    size = float(np.abs(values).max())
    if not (size and features.numbers.size) or (clocks_only and not clocks):
        return ()
    values = values / size  # So that no square overflows.
    with np.errstate(all="ignore"):  # A column that is empty, constant or near overflowing drops out as NaN.
        numbers = features.numbers
        centres = np.nansum(numbers, axis=0) / np.isfinite(numbers).sum(axis=0)
        centred = np.nan_to_num(numbers - centres)
        terms = np.column_stack([centred, *(wave for j in clocks for wave in _waves(centred[:, j]))])
        _, residuals = _forward_fit(terms, values)
        slopes, residuals = _forward_fit(terms, values - _category_effects(features, residuals))
    noise = float(residuals.std())
    nearly_linear = not clocks_only and noise**2 < _NEARLY_LINEAR * values.var()

    trends = []
    for j in np.flatnonzero(slopes[: len(centres)]).tolist():
        x = centred[:, j]
        own_effect = residuals + slopes[j] * x
        if j in clocks:
            goes_on = _goes_on(x, own_effect, fair_is_enough=True)
        else:
            goes_on = nearly_linear and _goes_on(x, own_effect) and _goes_on(-x, own_effect)
        if goes_on:
            reach = np.ptp(x) * _reach(abs(slopes[j]) * np.ptp(x), noise)
            low, high = centres[j] + x.min() - reach, centres[j] + x.max() + reach
            trends.append(Trend(column=j, slope=slopes[j] * size, centre=centres[j], low=low, high=high))
    return tuple(trends)


def _reach(rise: float, noise: float) -> float:
    """How many spans a trend is followed for. The more noise, the larger the bend that it could hide."""
    return float(np.clip(rise / (4 * noise), *_REACH)) if noise else _REACH[1]


def _waves(seconds: Doubles) -> Iterator[Doubles]:
    """Only of seasons that recur, since part of one wave can pass for a trend."""
    for period in _SEASONS:
        if np.ptp(seconds) > 1.5 * period:
            angles = 2 * np.pi * seconds / period
            yield from (np.sin(angles).round(9), np.cos(angles).round(9))


def _category_effects(features: Features, residuals: Doubles) -> Doubles:
    effects = np.zeros(len(residuals))
    for column in features.codes.T:
        _, levels, counts = np.unique(column, return_inverse=True, return_counts=True)
        if len(counts) * _ROWS_PER_TERM <= len(column):
            effects += (np.bincount(levels, residuals - effects) / counts)[levels]
    return effects


def _forward_fit(terms: Doubles, values: Doubles) -> tuple[Doubles, Doubles]:
    """Least-squares slopes, and the residuals. Terms join one by one while they help, so twins get one slope."""
    values, sizes = values - values.mean(), terms.std(axis=0)
    units = np.nan_to_num((terms - terms.mean(axis=0)) / sizes, posinf=0, neginf=0)
    candidates = np.argsort(-np.abs(values @ units))[:_MAX_COLUMNS]
    unexplained, residuals, chosen = units[:, candidates], values, []
    for _ in range(min(len(candidates), len(values) // _ROWS_PER_TERM)):
        lengths = np.einsum("ij,ij->j", unexplained, unexplained)
        gains = np.where(lengths > 1e-6 * len(values), (residuals @ unexplained) ** 2 / lengths, 0)
        best = int(gains.argmax())
        if gains[best] <= max(_SIGNIFICANT**2 * residuals.var(), 1e-20):
            break
        chosen.append(candidates[best])
        direction = unexplained[:, best] / np.sqrt(lengths[best])
        residuals = residuals - direction * (direction @ residuals)
        unexplained = unexplained - np.outer(direction, direction @ unexplained)
    slopes = np.zeros(len(sizes))
    slopes[chosen] = np.linalg.lstsq(units[:, chosen], values)[0] / sizes[chosen]
    return slopes, residuals


def _goes_on(x: Doubles, y: Doubles, fair_is_enough: bool = False) -> bool:
    """Whether a line through the rows below the top quarter of `x` predicts that quarter better than their edge."""
    outer = x > np.sort(x)[len(x) * 3 // 4 - 1]
    inner_x, inner_y = x[~outer], y[~outer]
    if outer.sum() < _MIN_OUTER_ROWS or not np.ptp(inner_x):
        return False
    offsets = inner_x - inner_x.mean()
    slope = offsets @ inner_y / (offsets @ offsets)
    edge = inner_x >= np.sort(inner_x)[len(inner_x) * 4 // 5]
    levelled = y[outer] - inner_y[edge].mean()
    continued = levelled - slope * (x[outer] - inner_x[edge].mean())
    gains = levelled**2 - continued**2
    is_decisive = continued @ continued < _DECISIVE * (levelled @ levelled)
    is_fair = gains.mean() > _SIGNIFICANT * gains.std() / np.sqrt(len(gains))
    return bool(is_decisive or (fair_is_enough and is_fair))
