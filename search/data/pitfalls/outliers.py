"""Finds a lone wild target, such as 6366 typed for 6.366, and tells it from the end of a heavy tail."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.search.data.parts import Part
from bpsearch.storage.tables import Table

_MIN_ROWS = 20
_TAIL, _MIN_TAIL = 20, 10
"""The values next in line, which show how heavy the tail is."""
_MIN_LEAP = 7.0
"""A wild value is at least this many times as far from the median as any other. A slipped decimal point gives 10."""
_MIN_SURPRISE = 10.0
"""Such a leap must also have a chance of under e to the minus this, in a tail as heavy as that of the other values."""
_MAX_WILD, _ROWS_PER_WILD = 5, 300
_TELLING_LEAP = 3.0


def wild_rows(parts: Sequence[Part]) -> list[Indices]:
    """For each part, the rows whose target is wild among the targets of all the parts."""
    targets = np.concatenate([part.table.targets[part.rows] for part in parts])
    is_wild = np.zeros(len(targets), bool)
    if targets.dtype.kind == "f" and len(targets) >= _MIN_ROWS:
        for column in targets.reshape(len(targets), -1).T:
            known = np.flatnonzero(~np.isnan(column))
            places = known[_wild_places(column[known])] if len(known) >= _MIN_ROWS else known[:0]
            is_wild[places] |= ~_have_wild_inputs(parts, places)
    ends = np.cumsum([len(part) for part in parts])
    return [part.rows[marks] for part, marks in zip(parts, np.split(is_wild, ends[:-1]), strict=True)]


def describe_wild(table: Table, row: int, usual: Part) -> str:
    """Such as "train.csv, line 625, where y is 6366 and the other rows have 6.01 to 43.1"."""
    others = usual.table.targets[usual.rows].reshape(len(usual), -1)
    values, lows, highs = np.atleast_1d(table.targets[row]), np.nanmin(others, axis=0), np.nanmax(others, axis=0)
    k = int(np.nanargmax(np.maximum(values - highs, lows - values) / np.maximum(highs - lows, 1e-300)))
    name = table.schema.names("target")[k]
    return f"{table.place(row)}, where {name} is {values[k]:.10g} and other rows have {lows[k]:g} to {highs[k]:g}"


def _wild_places(values: Doubles) -> Indices:
    """In a Pareto tail, k times the log of the kth largest value over the next is exponential, with one mean for all k.

    That mean is Hill's estimate of how heavy the tail is (Hill 1975).
    """
    distances = np.abs(values - np.median(values))
    most = min(2 + len(values) // _ROWS_PER_WILD, _MAX_WILD)
    farthest = np.argpartition(-distances, min(most + _TAIL, len(values) - 1))[: most + _TAIL + 1]
    farthest = farthest[np.argsort(-distances[farthest])]
    farthest = farthest[distances[farthest] > 0]
    leaps = -np.diff(np.log(distances[farthest]))
    for count in range(min(most, len(leaps) - _MIN_TAIL), 0, -1):
        leap, tail = leaps[count - 1], leaps[count : count + _TAIL]
        heaviness = np.mean(np.arange(1, len(tail) + 1) * tail)
        if leap > max(np.log(_MIN_LEAP), _MIN_SURPRISE * heaviness):
            return farthest[:count]
    return farthest[:0]


def _have_wild_inputs(parts: Sequence[Part], places: Indices) -> NDArray[np.bool_]:
    """A row that also stands far out in an input, as a capital city does among villages, is taken to be true."""
    stand_out = np.zeros(len(places), bool)
    for at in range(parts[0].table.features.numbers.shape[1] if len(places) else 0):
        column = np.concatenate([part.table.features.numbers[part.rows, at] for part in parts])
        others = np.delete(column, places)
        others = others[~np.isnan(others)]
        if len(others) and np.ptp(others) > 0:
            centre = np.median(others)
            stand_out |= np.abs(column[places] - centre) > _TELLING_LEAP * np.abs(others - centre).max()
    return stand_out
