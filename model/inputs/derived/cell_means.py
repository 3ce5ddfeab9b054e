"""Fits a cross: the targets' mean and the count of rows in each cell.

A training row must not read its own target, or a network would trust the means too far. So the rows are dealt into
parts, and each reads what the other parts say of its cell.
"""

from collections.abc import Sequence

import numpy as np

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.inputs.derived.crosses import Cells, Cross, Factor

MIN_CELL_ROWS = 3
"""A smaller cell would give a row's target away, and is treated as unseen."""
PRIOR_ROWS = 5
"""A cell's mean is shrunk as if it had this many more rows, each with the overall mean."""
MOST_CELLS = 8192
_PARTS = 8
_DECIMALS = 3


def grouped(cells: Cells) -> tuple[Cells, Indices]:
    """The distinct cells, and each row's position among them."""
    if cells.max() > 8 * len(cells):
        return np.unique(cells, return_inverse=True)
    seen = np.bincount(cells) > 0  # Several times faster than sorting.
    return np.flatnonzero(seen), (np.cumsum(seen) - 1)[cells]


class CellTotals:
    """Sums over each cell: of all its rows, and as each row sees it, without the row's own part."""

    def __init__(self, groups: Indices, parts: Indices) -> None:
        self._groups, self._slots = groups, groups * _PARTS + parts
        self._n_slots = (int(groups.max()) + 1) * _PARTS

    def of(self, values: Doubles) -> tuple[Doubles, Doubles]:
        by_part = np.bincount(self._slots, values, self._n_slots)
        whole = by_part.reshape(-1, _PARTS).sum(axis=1)
        return whole, whole[self._groups] - by_part[self._slots]


def deal(n_rows: int) -> Indices:
    return np.random.default_rng(0).permutation(n_rows) % _PARTS


def fit_cross(
    factors: Sequence[Factor], cells: Cells, parts: Indices, targets: Doubles, weights: Doubles
) -> tuple[Cross, Doubles]:
    """Also returns the training rows' inputs, as (inputs, rows). `targets` is (outputs, rows), and centred."""
    distinct, groups = grouped(cells)
    totals = CellTotals(groups, parts)
    count, other_count = totals.of((weights > 0).astype(float))
    weight, other_weight = totals.of(weights)
    fullest = np.argsort(-count, kind="stable")[:MOST_CELLS]
    kept = np.sort(fullest[count[fullest] >= MIN_CELL_ROWS])
    visible = np.isin(np.arange(len(distinct)), kept)[groups] & (other_count >= MIN_CELL_ROWS)

    stored, trained_on = [], []
    for target in targets:
        total, other_total = totals.of(weights * target)
        means, other_means = total / (weight + PRIOR_ROWS), visible * other_total / (other_weight + PRIOR_ROWS)
        spread = other_means.std() or 1.0
        stored.append(_tamed(means[kept] / spread))
        trained_on.append(_tamed(other_means / spread))
    half_range = np.log1p(count.max()) / 2
    stored.append(np.log1p(count[kept]) / half_range)
    # A count gives no target away, and one that varied with the part would tell a network which part a row is in.
    trained_on.append(np.log1p(visible * np.maximum(count[groups] - 1, 0)) / half_range)
    inputs = np.round(stored, _DECIMALS).tolist()
    return Cross(factors=tuple(factors), cells=distinct[kept].tolist(), inputs=inputs), np.array(trained_on)


def _tamed(x: Doubles) -> Doubles:
    """Like a robustly scaled number."""
    return x / np.sqrt(1 + (x / 3) ** 2)
