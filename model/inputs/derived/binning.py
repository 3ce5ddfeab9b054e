"""Judges a column by how far the residuals' means differ between its quantile bins. Compiled.

Shapes: `columns` is (columns, rows) and `residuals` is (outputs, rows). The rows are in a random order.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.network.kernels.encoding import combined
from bpsearch.model.network.kernels.jit import entry, kernel

BINS = 8
"""Missing values have one more."""
PRIOR_ROWS = 5
"""A bin's mean is shrunk as if it had this many more rows, with a residual of 0."""
_EDGE_ROWS = 32  # Sorting only these to find the edges is what makes a candidate cheap.

Bins = NDArray[np.uint32]


@entry
def pair_gains(columns: Doubles, candidates: Indices, residuals: NDArray[np.float32]) -> Doubles:
    """For each (left, operation, right), the sum of squares that its bins explain."""
    n = columns.shape[1]
    values, bins, ordered = np.empty(n, np.float32), np.empty(n, np.uint32), np.zeros(_EDGE_ROWS, np.float32)
    sums, counts = np.empty(BINS + 1, np.float32), np.empty(BINS + 1, np.float32)
    gains = np.zeros(len(candidates))
    for c in range(len(candidates)):
        _combine(columns[candidates[c, 0]], candidates[c, 1], columns[candidates[c, 2]], values)
        _fill_bins(values, ordered, bins)
        for output in range(len(residuals)):
            for b in range(BINS + 1):
                sums[b], counts[b] = 0, PRIOR_ROWS
            for i in range(n):
                sums[bins[i]] += residuals[output, i]
                counts[bins[i]] += np.float32(1)
            for b in range(BINS + 1):
                gains[c] += sums[b] * sums[b] / counts[b]
    return gains


def quantile_bins(values: Doubles) -> Bins:
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    bins = np.empty(len(values), np.uint32)
    _fill_bins_once(narrow, np.zeros(_EDGE_ROWS, np.float32), bins)
    return bins


@entry
def _fill_bins_once(values: NDArray[np.float32], ordered: NDArray[np.float32], bins: Bins) -> None:
    _fill_bins(values, ordered, bins)


@kernel
def _combine(left: Doubles, operation: int, right: Doubles, out: NDArray[np.float32]) -> None:
    for i in range(len(out)):
        out[i] = combined(left[i], operation, right[i])


@kernel
def _fill_bins(values: NDArray[np.float32], ordered: NDArray[np.float32], bins: Bins) -> None:
    """A value that is common enough to span two edges gets a bin of its own."""
    n_sorted = _sort_first(values, ordered)
    for i in range(len(values)):
        bins[i] = BINS if math.isnan(values[i]) else 0
    previous = np.float32(np.nan)
    for k in range(1, BINS):
        edge = ordered[k * n_sorted // BINS]
        if edge == previous:
            for i in range(len(values)):
                bins[i] += values[i] > edge
        else:
            for i in range(len(values)):
                bins[i] += values[i] >= edge
        previous = edge


@kernel
def _sort_first(values: NDArray[np.float32], ordered: NDArray[np.float32]) -> int:
    """Fills `ordered` with the first values that are present, sorted by insertion. Returns their number."""
    count = 0
    for value in values:
        if count == len(ordered):
            break
        if not math.isnan(value):
            place = count
            while place > 0 and ordered[place - 1] > value:
                ordered[place] = ordered[place - 1]
                place -= 1
            ordered[place] = value
            count += 1
    return count
