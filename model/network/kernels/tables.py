"""Categories and bags: from a row's codes to the first layer's input, and the gradient's way back to their tables.

A category of few levels is one-hot. Any other looks up a vector in its table. A bag looks up several, and gives their
sum over the root of their number. A step reads and writes only the vectors that its batch looks up, so its cost does
not grow with the number of levels.
"""

import math

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import D_EMBEDDING
from bpsearch.model.network.kernels.jit import inlined, kernel
from bpsearch.model.network.kernels.records import Lookups
from bpsearch.model.network.kernels.simd import four_from

_HASH_RANGE = 2**31


@kernel
def look_up(
    lookups: Lookups, parameters: Floats, rows: Rows, batch: NDArray[np.intp], dropout: float, step: int, x: Floats
) -> None:
    """Fill the categories' and bags' parts of `x`, which are zero so far. Leaves the levels used in `lookups.codes`."""
    codes, least_kept = lookups.codes, int(dropout * _HASH_RANGE)
    for i in range(len(batch)):
        for source in lookups.sources:
            if source.table < 0:
                level = rows.codes[batch[i], source.column]
                if level >= 0:
                    x[i, source.position + level] = 1
                continue
            count = 0
            for column in range(source.column, source.column + source.span):
                level = rows.codes[batch[i], column]
                if level >= 0 and (not least_kept or _hash(step, i * codes.shape[1] + column) >= least_kept):
                    codes[i, source.column + count] = level
                    count += 1
            lookups.counts[i, source.column] = count
            share = _share(count)
            for column in range(source.column, source.column + count):
                vector = source.table + codes[i, column] * source.width
                for k in range(0, source.width, D_EMBEDDING):
                    x[i][four_from(source.position + k)] += share * parameters[four_from(vector + k)]


@kernel
def look_up_backward(lookups: Lookups, dx: Floats, gradient: Floats) -> None:
    """Adds to the tables' gradient, which `update_tables` leaves at zero."""
    for source in lookups.sources:
        for i in range(len(dx) if source.table >= 0 else 0):
            count = lookups.counts[i, source.column]
            share = _share(count)
            for column in range(source.column, source.column + count):
                vector = source.table + lookups.codes[i, column] * source.width
                for k in range(0, source.width, D_EMBEDDING):
                    gradient[four_from(vector + k)] += share * dx[i][four_from(source.position + k)]


@inlined
def _share(count: int) -> float:
    return 1 / math.sqrt(count) if count > 1 else 1.0


@inlined
def _hash(step: int, cell: int) -> int:
    """Evenly spread below `_HASH_RANGE`. No product overflows, so it is the same uncompiled."""
    mixed = (step % _HASH_RANGE * 1_103_515_245 + cell * 747_796_405) % _HASH_RANGE
    mixed = (mixed ^ mixed >> 15) * 739_982_445 % _HASH_RANGE
    return (mixed ^ mixed >> 13) * 695_872_825 % _HASH_RANGE
