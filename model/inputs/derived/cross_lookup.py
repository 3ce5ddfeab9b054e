"""Finds each row's cell in every cross, and copies out that cell's inputs. Compiled."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats, Indices
from bpsearch.model.inputs.derived.crosses import Cells, Cross, cell_count
from bpsearch.model.inputs.features import positions_of
from bpsearch.model.network.kernels.jit import entry


class CrossLookup:
    """Crosses as arrays. They all have the same number of inputs."""

    def __init__(self, crosses: Sequence[Cross]) -> None:
        self._factors = positions_of(factor for cross in crosses for factor in cross.factors)
        self._place_values = np.zeros((len(crosses), len(self._factors)), np.int64)
        for row, cross in zip(self._place_values, crosses, strict=True):
            for k, factor in enumerate(cross.factors):
                row[self._factors[factor]] += cell_count(cross.factors[k + 1 :])
        self._bounds = np.cumsum([0, *(len(cross.cells) for cross in crosses)])
        self._cells = np.concatenate([cross.cells for cross in crosses])
        self._inputs = np.ascontiguousarray(np.hstack([cross.inputs for cross in crosses]).T)

    def encode(self, raw: Doubles, codes: NDArray[np.int32], out: Floats) -> None:
        """Fills the last columns of `out`."""
        levels = np.array([factor.levels(raw, codes) for factor in self._factors])
        _look_up(levels, self._place_values, self._bounds, self._cells, self._inputs, out)


@entry
def _look_up(levels: Cells, place_values: Cells, bounds: Indices, known: Cells, inputs: Doubles, out: Floats) -> None:
    """Cross `c` owns the entries of `known` and `inputs` from `bounds[c]` to `bounds[c + 1]`."""
    n, width = len(out), inputs.shape[1]
    cells, places = np.empty(n, np.int64), np.empty(n, np.uint64)
    for c in range(len(place_values)):
        for i in range(n):
            cells[i], places[i] = 0, bounds[c]
        for factor in range(len(levels)):
            for i in range(n if place_values[c, factor] else 0):
                cells[i] += place_values[c, factor] * levels[factor, i]
        # A binary search that takes each step for all rows together, so that no step waits for the one before.
        remaining = bounds[c + 1] - bounds[c]
        while remaining > 1:
            half = np.uint64(remaining // 2)
            for i in range(n):
                places[i] += half * np.uint64(known[places[i] + half] <= cells[i])
            remaining -= remaining // 2
        first = out.shape[1] - (len(place_values) - c) * width
        for i in range(n):
            for k in range(width):
                out[i, first + k] = inputs[places[i], k] if known[places[i]] == cells[i] else 0
