"""Raw numbers to scaled ones. `Encoder` says what the steps are for."""

import math

import numpy as np

from bpsearch.model.arrays import Doubles, Floats, Indices
from bpsearch.model.network.kernels.jit import entry, inlined


@entry
def encode_numbers(raw: Doubles, steps: Doubles, squash: bool, extras: Doubles, out: Floats) -> None:
    """`steps` has a row each of fills, centres, scales, lows and highs. `extras` has a (column, period, phase) row for
    each further output, where a period of 0 asks for the column's missing-value flag."""
    fill, centre, scale, low, high = steps[0], steps[1], steps[2], steps[3], steps[4]
    for i in range(len(raw)):
        for j in range(raw.shape[1]):
            x = fill[j] if math.isnan(raw[i, j]) else raw[i, j]
            x = (min(max(x, low[j]), high[j]) - centre[j]) * scale[j]
            out[i, j] = x / math.sqrt(1 + x * x * (1 / 9)) if squash else x
        for j in range(len(extras)):
            x, period, phase = raw[i, int(extras[j, 0])], extras[j, 1], extras[j, 2]
            if period == 0:
                out[i, raw.shape[1] + j] = math.isnan(x)
            else:
                # Rounded, or an embedding would learn to tell sin(pi) from sin(0), which other runtimes cannot.
                wave = np.rint(math.sin(2 * math.pi * (x % period / period + phase)) * 1e12) / 1e12
                out[i, raw.shape[1] + j] = 0 if math.isnan(x) else wave


@entry
def encode_pairs(raw: Doubles, recipes: Indices, knots: Doubles, first: int, out: Floats) -> None:
    """Fills the columns of `out` from `first`. `PairTable` describes `recipes` and `knots`."""
    for j in range(len(recipes)):
        left, operation, right, n_pieces = recipes[j, 0], recipes[j, 1], recipes[j, 2], recipes[j, 3] - 1
        for i in range(len(raw)):
            x = combined(raw[i, left], operation, raw[i, right])
            passed = 0
            for k in range(knots.shape[1]):  # Counting has no branches to mispredict, unlike a search.
                passed += x > knots[j, k]
            piece = min(max(passed - 1, 0), n_pieces - 1)
            along = (x - knots[j, piece]) / (knots[j, piece + 1] - knots[j, piece])
            rank = (piece + min(max(along, 0.0), 1.0)) / n_pieces
            out[i, first + j] = 0 if math.isnan(x) else 2 * rank - 1


@inlined
def combined(left: float, operation: int, right: float) -> float:
    """`operation` is a position in `OPERATIONS`."""
    if operation == 0:
        return left - right
    if operation == 1:
        return left / right
    return left * right if operation == 2 else left + right
