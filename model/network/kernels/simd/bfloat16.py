"""Numbers rounded to bfloat16, which has float32's range and 8 of its 24 bits, and packed two to a 32-bit word.

One instruction multiplies two such pairs and adds both products to a float32 sum. A matrix product therefore takes half
the instructions, once each factor is paired along the axis that is summed over. Of `k` terms, term `j` is paired with
term `j + k // 2`, and an odd one at the end with zero.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.network.kernels.jit import inlined, kernel, stage
from bpsearch.model.network.kernels.simd.arithmetic import paired
from bpsearch.model.network.kernels.simd.indexing import spans
from bpsearch.model.network.kernels.simd.tiles import view

Pairs = NDArray[np.uint32]
_LINE = 16  # Pairs in a cache line.


def rounded(x: Floats) -> Floats:
    """What pairing leaves of each float32."""
    bits = (x.view(np.uint32) + 0x8000) & 0xFFFF_0000
    return bits.view(np.float32)


def room_for_pairs(n_rows: int, n_columns: int) -> int:
    """Enough for a matrix of this shape, paired along either axis."""
    return (n_rows + 4 * _LINE) * (n_columns + 4 * _LINE) // 2


@stage
def padded_matrix(room: Pairs, n_rows: int, n_columns: int) -> Pairs:
    """Each row takes an odd number of whole cache lines, so that the rows do not compete for a few places in cache."""
    lines = (n_columns + _LINE - 1) // _LINE | 1
    matrix: Pairs = view(room, 0, (n_rows, lines * _LINE))
    return matrix


@stage
def paired_rows(a: Floats, room: Pairs) -> Pairs:
    out = padded_matrix(room, (len(a) + 1) // 2, a.shape[1])
    _pair_rows(a, out)
    return out


@stage
def paired_columns(a: Floats, room: Pairs) -> Pairs:
    out = padded_matrix(room, len(a), (a.shape[1] + 1) // 2)
    _pair_columns(a, out)
    return out


@kernel
def _pair_rows(a: Floats, out: Pairs) -> None:
    half = len(a) // 2
    for i in range(half):
        _pair(a[i], a[i + half], out[i])
    if len(a) % 2:
        _pair_with_zeros(a[-1], out[half])


@kernel
def _pair_columns(a: Floats, out: Pairs) -> None:
    half = a.shape[1] // 2
    for i in range(len(a)):
        _pair(view(a[i], 0, (half,)), view(a[i], half, (half,)), out[i])
        if a.shape[1] % 2:
            _pair_with_zeros(view(a[i], 2 * half, (1,)), view(out[i], half, (1,)))


@inlined
def _pair(first: Floats, second: Floats, out: Any) -> None:
    for j in spans(first):
        out[j] = paired(first[j], second[j])


@inlined
def _pair_with_zeros(first: Floats, out: Any) -> None:
    for j in spans(first):
        out[j] = paired(first[j], 0)
