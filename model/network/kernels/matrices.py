"""Matrix primitives. Each is one line of NumPy, with a tiled form for compiled code.

BLAS spends much of a small product on dispatch and on packing its operands. These tiles do neither, and they add each
result's terms in one fixed order, so that a row gives the same bits alone as in any batch.
"""

from math import prod
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.network.architecture import ALIGNMENT, NARROWEST_ROUNDED
from bpsearch.model.network.kernels.jit import inlined, specialised, stage
from bpsearch.model.network.kernels.simd import registers, spans, tiles
from bpsearch.model.network.kernels.simd.bfloat16 import Pairs, padded_matrix, paired_columns, paired_rows, rounded
from bpsearch.model.network.kernels.simd.tiles import TILE_ROWS, TILE_VECTORS, product_tile, transpose_tile

Factor = NDArray[Any]
"""Numbers or, in compiled code, pairs of bfloat16."""

_BLOCK = 65_536  # Numbers of the left factor that stay in cache while the columns of the right one go by.


def _uncompiled_view(buffer: NDArray[Any], offset: int, shape: tuple[int, ...]) -> NDArray[Any]:
    """The part of a contiguous array that begins at `offset`, as a vector or a matrix."""
    return buffer.reshape(-1)[offset : offset + prod(shape)].reshape(shape)


view = _uncompiled_view if numba.config.DISABLE_JIT else tiles.view


def _tiled_product(a: Any, b: Any, out: Any, start: Any) -> Any:
    lanes = registers.lanes(out.dtype)
    wide = lanes * TILE_VECTORS
    plain_numbers = a.dtype == out.dtype

    def tiled(a: Floats, b: Floats, out: Floats, start: Floats | None) -> None:
        n, d = out.shape
        if plain_numbers and start is None and len(b) == 1:  # Setting up a tile would be most of its work.
            for i in range(n):
                for k in spans(out):
                    out[i][k] = a[i, 0] * b[0][k]
            return
        # A few rows left over go one at a time; more are worth a tile that is not full.
        tall = n - n % TILE_ROWS if n % TILE_ROWS <= 2 else n
        # One last tile takes up to three vectors, since a tile of one is held back by its loads.
        full = max(d - 3 * lanes + wide - 1, 0) // wide * wide if d % wide else d
        block = max(_BLOCK // (a.shape[1] + 1) // TILE_ROWS, 2) * TILE_ROWS if a.size > _BLOCK else n + 1
        for first in range(0, tall, block):
            last = min(first + block, tall)
            for j in range(0, full, wide):
                for i in range(first, last, TILE_ROWS):
                    product_tile(a, b, out, start, i, j, TILE_ROWS, TILE_VECTORS, False)
            for i in range(first, last if full < d else 0, TILE_ROWS):
                if d - full > 2 * lanes:
                    product_tile(a, b, out, start, i, full, TILE_ROWS, 3, True)
                elif d - full > lanes:
                    product_tile(a, b, out, start, i, full, TILE_ROWS, 2, True)
                else:
                    product_tile(a, b, out, start, i, full, TILE_ROWS, 1, True)
        for i in range(tall, n):
            for j in range(0, d - d % (4 * lanes), 4 * lanes):
                product_tile(a, b, out, start, i, j, 1, 4, False)
            for j in range(d - d % (4 * lanes), d, lanes):
                product_tile(a, b, out, start, i, j, 1, 1, True)

    return tiled


@specialised(_tiled_product)
def product(a: Factor, b: Factor, out: Floats, start: Floats | None) -> None:
    """`start` is one row for all, or `out` itself. Only `a` may be a transposed view."""
    out[:] = a @ b if start is None else start + a @ b


def _tiled_transpose(a: Any, out: Any) -> Any:
    lanes = registers.lanes(out.dtype)

    def tiled(a: Floats, out: Floats) -> None:
        for i in range(0, len(a), lanes):
            for j in range(0, len(out), lanes):
                transpose_tile(a, out, i, j)

    return tiled


@specialised(_tiled_transpose)
def transpose(a: Factor, out: Factor) -> None:
    out[:] = a.T


def _product_in_pairs(a: Any, b: Any, out: Any, start: Any, room: Any) -> Any:
    if not registers.FAST_BFLOAT16 or out.dtype.bitwidth != 32:
        return lambda a, b, out, start, room: None  # Never called, as no room is given.

    def plain(a: Floats, b: Floats, out: Floats, start: Floats | None, room: Pairs) -> None:
        product(paired_columns(a, room[0]), paired_rows(b, room[1]), out, start)

    def first_transposed(a: Floats, b: Floats, out: Floats, start: Floats | None, room: Pairs) -> None:
        product(paired_rows(a.T, room[0]).T, paired_rows(b, room[1]), out, start)

    def second_transposed(a: Floats, b: Floats, out: Floats, start: Floats | None, room: Pairs) -> None:
        b_pairs = padded_matrix(room[1], (len(b) + 1) // 2, b.shape[1])
        transpose(paired_columns(b.T, room[0]), b_pairs)
        product(paired_columns(a, room[0]), b_pairs, out, start)

    return first_transposed if a.layout == "F" else second_transposed if b.layout == "F" else plain


@specialised(_product_in_pairs)
def rounded_product(a: Floats, b: Floats, out: Floats, start: Floats | None, room: Pairs) -> None:
    """With the factors rounded to bfloat16. Either may be a transposed view. `room` has a row for each."""
    product(rounded(a), rounded(b), out, start)


@inlined
def _rounds(a: Floats, out: Floats, room: Pairs) -> bool:
    return room.size > 0 and min(a.shape[0], a.shape[1], out.shape[1]) >= NARROWEST_ROUNDED


@stage
def multiply(a: Floats, b: Floats, out: Floats, start: Floats | None, room: Pairs) -> None:
    """`product`, rounded if there is `room` for that and it saves time."""
    if _rounds(a, out, room):
        rounded_product(a, b, out, start, room)
    else:
        product(a, b, out, start)


@stage
def multiply_by_transpose(a: Floats, b: Floats, out: Floats, adds: bool, spare: Floats, room: Pairs) -> None:
    """`out = a @ b.T`, or `out += a @ b.T`, transposing as little as can be. `spare` is at least as large as `b`."""
    (n, k), d = a.shape, len(b)
    if _rounds(a, out, room):
        if adds:
            rounded_product(a, b.T, out, out, room)
        else:
            rounded_product(a, b.T, out, None, room)
    elif n == 1:
        for i in range(d):
            total = out[0, i] if adds else out.dtype.type(0)
            for j in spans(a):
                total += np.sum(a[0][j] * b[i][j])
            out[0, i] = total
    elif n * (k + d) < k * d and n % ALIGNMENT == 0 and not adds:
        a_transposed, out_transposed = view(spare, 0, (k, n)), view(spare, k * n, (d, n))
        transpose(a, a_transposed)
        product(b, a_transposed, out_transposed, None)
        transpose(out_transposed, out)
    else:
        b_transposed = view(spare, 0, (k, d))
        transpose(b, b_transposed)
        if adds:
            product(a, b_transposed, out, out)
        else:
            product(a, b_transposed, out, None)


@inlined
def copy(source: Floats, out: Floats) -> None:
    for i in spans(out):
        out[i] = source[i]


@inlined
def clear(out: Floats) -> None:
    for i in spans(out):
        out[i] = 0
