"""From compact rows to the first layer's input, a batch at a time, and the gradient's way back to the embeddings.

The input is: the numbers; an embedding of each embedded number; each category; each bag. All of it may then be
multiplied by a learned scale.

A number's embedding is piecewise linear between knots (Gorishniy, Rubachev and Babenko 2022, arXiv 2203.05556). Its
parameters are the rise over each piece, so that an update moves neighbouring knots together. Summing the rises once a
step makes the cost per cell independent of the number of pieces.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import D_EMBEDDING
from bpsearch.model.network.kernels.jit import inlined, kernel, stage
from bpsearch.model.network.kernels.matrices import clear, copy, view
from bpsearch.model.network.kernels.records import Inputs, Net
from bpsearch.model.network.kernels.simd import four_from, spans
from bpsearch.model.network.kernels.tables import look_up, look_up_backward


@stage
def sum_rises(inputs: Inputs, parameters: Floats) -> None:
    """Bring `inputs.at_knots` up to date with `parameters`."""
    size = inputs.knots.shape[1] * D_EMBEDDING
    for column in range(len(inputs.embedded)):
        rises, values = view(parameters, inputs.pieces + column * size, (size,)), inputs.at_knots[column * size :]
        total = values[four_from(0)] = rises[four_from(0)]
        for knot in range(D_EMBEDDING, size, D_EMBEDDING):
            total = values[four_from(knot)] = total + rises[four_from(knot)]


@stage
def embed(
    net: Net, inputs: Inputs, parameters: Floats, rows: Rows, batch: NDArray[np.intp], level_dropout: float, step: int
) -> None:
    n, d_in, n_numbers, n_knots = len(batch), net.layers[0].d_in, rows.numbers.shape[1], inputs.knots.shape[1]
    x = view(net.scratch, 0, (n, d_in))
    if len(inputs.lookups.sources):
        clear(view(x, 0, (n * d_in,)))
        look_up(inputs.lookups, parameters, rows, batch, level_dropout, step, x)
    for i in range(n):
        copy(rows.numbers[batch[i]], view(x, i * d_in, (n_numbers,)))
    for column in range(len(inputs.embedded)):
        positions = view(inputs.positions, column * n, (n,))
        _locate(inputs.knots[column][: inputs.knots_used[column]], x, inputs.embedded[column], positions)
        for i in range(n):
            low, high, along = _ends(column, positions[i], n_knots)
            start = inputs.at_knots[low]
            x[i][four_from(n_numbers + column * D_EMBEDDING)] = start + along * (inputs.at_knots[high] - start)
    if inputs.scale >= 0:
        scale, scaled = view(parameters, inputs.scale, (d_in,)), view(net.scratch, net.layers[0].x, (n, d_in))
        for i in range(n):
            for j in spans(x):
                scaled[i][j] = x[i][j] * scale[j]


@kernel
def embed_backward(
    net: Net, inputs: Inputs, parameters: Floats, rows: Rows, batch: NDArray[np.intp], gradient: Floats
) -> None:
    """The first layer's input holds its own gradient by now."""
    n, d_in, n_numbers, n_knots = len(batch), net.layers[0].d_in, rows.numbers.shape[1], inputs.knots.shape[1]
    x, dx = view(net.scratch, 0, (n, d_in)), view(net.scratch, net.layers[0].x, (n, d_in))
    clear(gradient[inputs.scale if inputs.scale >= 0 else inputs.pieces : inputs.tables])
    if inputs.scale >= 0:
        scale, d_scale = view(parameters, inputs.scale, (d_in,)), view(gradient, inputs.scale, (d_in,))
        for j in spans(x):
            total, factor = d_scale[j], scale[j]
            for i in range(n):
                total += dx[i][j] * x[i][j]
                dx[i][j] *= factor
            d_scale[j] = total
    look_up_backward(inputs.lookups, dx, gradient)
    d_rises, size = gradient[inputs.pieces :], n_knots * D_EMBEDDING
    for column in range(len(inputs.embedded)):
        for i in range(n):
            low, high, along = _ends(column, inputs.positions[column * n + i], n_knots)
            d_out = dx[i][four_from(n_numbers + column * D_EMBEDDING)]
            d_rises[low] += d_out - along * d_out
            d_rises[high] += along * d_out
        last = (column + 1) * size - D_EMBEDDING
        later = d_rises[four_from(last)]
        for knot in range(last - D_EMBEDDING, last - size, -D_EMBEDDING):  # A rise lifts its knot and all later ones.
            later = d_rises[four_from(knot)] = later + d_rises[four_from(knot)]


@kernel
def _locate(knots: Floats, x: Floats, column: int, positions: Floats) -> None:
    """How many pieces lie below each value, with the fraction of its own. Unlike a search, this has no branches."""
    for row in range(len(x)):
        positions[row] = x[row, column]
    for i in spans(positions):
        values, below = positions[i], np.zeros_like(positions[i])
        low, high = below + knots[0], below + knots[-1]
        for k in range(1, len(knots) - 1):
            beyond = values > knots[k]
            low, below = np.where(beyond, knots[k], low), np.where(beyond, below + 1, below)
            high = np.where(values > knots[-k - 1], high, knots[-k - 1])
        along = (values - low) / (high - low)
        positions[i] = below + np.where(along > 0, np.where(along < 1, along, 1), 0)  # Never NaN, as it is an index.


@inlined
def _ends(column: int, position: Any, n_knots: int) -> tuple[Any, Any, Any]:
    """The embeddings at the two ends of a value's piece, and how far along the piece it lies."""
    piece = min(int(position), n_knots - 2)
    low = (column * n_knots + piece) * D_EMBEDDING
    return four_from(low), four_from(low + D_EMBEDDING), position - np.float32(piece)
