"""What a second-order optimiser needs: each output's own gradient, and the solution of a factored system."""

import numpy as np

from bpsearch.model.arrays import Doubles, Floats, Indices, Rows
from bpsearch.model.network.kernels.inputs import embed, embed_backward, sum_rises
from bpsearch.model.network.kernels.jit import entry
from bpsearch.model.network.kernels.matrices import clear, view
from bpsearch.model.network.kernels.passes import backward, forward
from bpsearch.model.network.kernels.records import Backward, Inputs, Net
from bpsearch.model.network.kernels.simd import spans


@entry
def fill_jacobian(
    net: Net,
    inputs: Inputs,
    back: Backward,
    parameters: Floats,
    rows: Rows,
    order: Indices,
    factors: Doubles,
    learned: Indices,
    out: Doubles,
) -> None:
    """`out[i, k]` gets `factors[i, k]` times the gradient of output `k` on row `order[i]`, by the `learned` parameters.

    That is the backward pass of a batch of one row, from a `dz` of 1 at that output and 0 at the others.
    """
    last, n = net.layers[-1], min(len(order), 1)
    dz = view(net.scratch, last.z, (last.d_out,))
    learns_inputs = inputs.scale >= 0 or inputs.pieces < len(parameters)
    sum_rises(inputs, parameters)
    for i in range(len(order)):
        batch = view(order, i, (n,))
        for k in range(last.d_out):
            embed(net, inputs, parameters, rows, batch, 0.0, i)
            forward(net, parameters, n, back.noise, i)
            clear(dz)
            dz[k] = factors[i, k]
            backward(net, back, parameters, n, learns_inputs)
            if learns_inputs:
                clear(view(back.gradient, inputs.tables, (len(parameters) - inputs.tables,)))
                embed_backward(net, inputs, parameters, rows, batch, back.gradient)
            for j in range(len(learned)):
                out[i, k, j] = back.gradient[learned[j]]


@entry
def solve_factored(lower: Doubles, x: Doubles) -> None:
    """Replace `x` by the solution `s` of `lower @ lower.T @ s = x`. NumPy has no solver for triangles."""
    for i in range(len(x)):
        row, total = view(lower, i * len(x), (i,)), x[i]
        for j in spans(row):
            total -= np.sum(row[j] * x[j])
        x[i] = total / lower[i, i]
    for i in range(len(x) - 1, -1, -1):
        row, solved = view(lower, i * len(x), (i,)), x[i] / lower[i, i]
        x[i] = solved
        for j in spans(row):
            x[j] -= solved * row[j]
