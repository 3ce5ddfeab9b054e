"""From compact rows to the first layer's input, a batch at a time, and the gradient's way back to the embeddings.

The input is: the numbers; an embedding of each embedded number; each category, one-hot or embedded. All of it may then
be multiplied by a learned scale.

A number's embedding is piecewise linear between knots (Gorishniy, Rubachev and Babenko 2022, arXiv 2203.05556). Its
parameters are the rise over each piece, so that an update moves neighbouring knots together. Summing the rises once a
step makes the cost per cell independent of the number of pieces.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.encoder import Rows
from bpsearch.model.kernels.jit import inlined, kernel, stage
from bpsearch.model.kernels.matrices import copy, fill, view
from bpsearch.model.kernels.records import ONE, ZERO, Inputs, Net
from bpsearch.model.layout import D_EMBEDDING, Floats


@stage
def sum_rises(inputs: Inputs, parameters: Floats) -> None:
    """Bring `inputs.at_knots` up to date with `parameters`."""
    size = inputs.knots.shape[1] * D_EMBEDDING
    for column in range(len(inputs.embedded)):
        rises = view(parameters, inputs.pieces + column * size, (size // D_EMBEDDING, D_EMBEDDING))
        values = view(inputs.at_knots, column * size, rises.shape)
        for e in range(D_EMBEDDING):
            total = ZERO
            for knot in range(len(rises)):
                total += rises[knot, e]
                values[knot, e] = total


@stage
def embed(net: Net, inputs: Inputs, parameters: Floats, rows: Rows, batch: NDArray[np.intp]) -> None:
    n, d_in, n_numbers, n_knots = len(batch), net.layers[0].d_in, rows.numbers.shape[1], inputs.knots.shape[1]
    x = view(net.scratch, 0, (n, d_in))
    if len(inputs.categories):
        fill(view(x, 0, (n * d_in,)), ZERO)
    for i in range(n):
        copy(view(rows.numbers, batch[i] * n_numbers, (n_numbers,)), view(x, i * d_in, (n_numbers,)))
        for column in range(len(inputs.categories)):
            category, level = inputs.categories[column], rows.codes[batch[i], column]
            if level >= 0 and category.table < 0:
                x[i, category.position + level] = ONE
            elif level >= 0:
                table = view(parameters, category.table + level * D_EMBEDDING, (D_EMBEDDING,))
                copy(table, view(x, i * d_in + category.position, (D_EMBEDDING,)))
    for column in range(len(inputs.embedded)):
        positions = view(inputs.positions, column * n, (n,))
        _locate(inputs, column, x, positions)
        for i in range(n):
            piece, along = _split(positions[i], n_knots)
            ends = view(inputs.at_knots, (column * n_knots + piece) * D_EMBEDDING, (2, D_EMBEDDING))
            out = view(x, i * d_in + n_numbers + column * D_EMBEDDING, (D_EMBEDDING,))
            for e in range(D_EMBEDDING):
                out[e] = ends[0, e] + along * (ends[1, e] - ends[0, e])
    if inputs.scale >= 0:
        scale, scaled = view(parameters, inputs.scale, (d_in,)), view(net.scratch, net.layers[0].x, (n, d_in))
        for i in range(n):
            for j in range(d_in):
                scaled[i, j] = x[i, j] * scale[j]


@kernel
def embed_backward(
    net: Net, inputs: Inputs, parameters: Floats, rows: Rows, batch: NDArray[np.intp], gradient: Floats
) -> None:
    """The first layer's input holds its own gradient by now."""
    n, d_in, n_numbers, n_knots = len(batch), net.layers[0].d_in, rows.numbers.shape[1], inputs.knots.shape[1]
    x, dx = view(net.scratch, 0, (n, d_in)), view(net.scratch, net.layers[0].x, (n, d_in))
    fill(gradient[inputs.scale if inputs.scale >= 0 else inputs.pieces :], ZERO)
    if inputs.scale >= 0:
        scale, d_scale = view(parameters, inputs.scale, (d_in,)), view(gradient, inputs.scale, (d_in,))
        for i in range(n):
            for j in range(d_in):
                d_scale[j] += dx[i, j] * x[i, j]
                dx[i, j] *= scale[j]
    for column in range(len(inputs.categories)):
        category = inputs.categories[column]
        for i in range(n if category.table >= 0 else 0):
            level = rows.codes[batch[i], column]
            for e in range(D_EMBEDDING if level >= 0 else 0):
                gradient[category.table + level * D_EMBEDDING + e] += dx[i, category.position + e]
    for column in range(len(inputs.embedded)):
        positions = view(inputs.positions, column * n, (n,))
        d_rises = view(gradient, inputs.pieces + column * n_knots * D_EMBEDDING, (n_knots, D_EMBEDDING))
        for i in range(n):
            piece, along = _split(positions[i], n_knots)
            d_ends = view(d_rises, piece * D_EMBEDDING, (2, D_EMBEDDING))
            d_out = view(dx, i * d_in + n_numbers + column * D_EMBEDDING, (D_EMBEDDING,))
            for e in range(D_EMBEDDING):
                d_ends[0, e] += (ONE - along) * d_out[e]
                d_ends[1, e] += along * d_out[e]
        for e in range(D_EMBEDDING):  # A rise lifts its own knot and all later ones.
            total = ZERO
            for knot in range(n_knots - 1, -1, -1):
                total += d_rises[knot, e]
                d_rises[knot, e] = total


@kernel
def _locate(inputs: Inputs, column: int, x: Floats, positions: Floats) -> None:
    """How many pieces lie below each value, with the fraction of its own. Unlike a search, this has no branches."""
    values = view(inputs.positions, len(inputs.embedded) * len(x), (len(x),))
    for i in range(len(x)):
        values[i], positions[i] = x[i, inputs.embedded[column]], ZERO
    for piece in range(inputs.knots.shape[1] - 1):
        low = inputs.knots[column, piece]
        slope = ONE / (inputs.knots[column, piece + 1] - low)
        for i in range(len(x)):
            along = (values[i] - low) * slope
            along = along if along > ZERO else ZERO
            positions[i] += along if along < ONE else ONE


@inlined
def _split(position: Any, n_knots: int) -> tuple[int, Any]:
    piece = min(int(position), n_knots - 2)
    return piece, position - np.float32(piece)
