"""Backpropagation. For each layer, with input x, weights W and biases b:

forward   z = x W + b          out = f(z)
backward  dz = d_out * f'(z)   dW = x' dz   db = 1' dz   dx = dz W'

A gated or maxout layer has two branches, each with its own W, b and z. To stay in cache, buffers are reused: `z`
becomes the slope and then `dz`, and `x` becomes `dx`, which is the layer below's `d_out`.
"""

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.network.architecture import ALIGNMENT
from bpsearch.model.network.kernels.blocks import add_shared_columns, hidden_units
from bpsearch.model.network.kernels.jit import stage
from bpsearch.model.network.kernels.losses import output_units
from bpsearch.model.network.kernels.matrices import multiply, multiply_by_transpose, view
from bpsearch.model.network.kernels.records import RESIDUAL, Backward, Net
from bpsearch.model.network.kernels.simd import spans

_STRIP = 8  # Rows that the processor can stream side by side.
NOISE_WINDOWS = 1021
"""Dropout reads a window of a fixed pool, which is far cheaper than drawing numbers. Rows are shuffled against it."""


@stage
def forward(net: Net, parameters: Floats, n: int, noise: Floats, step: int) -> None:
    """From the embedded batch to the outputs, which are left in the last layer's `out`."""
    for depth in range(len(net.layers)):
        layer = net.layers[depth]
        x = view(net.scratch, layer.x, (n, layer.d_in))
        for branch in range(layer.branches):
            w = view(parameters, layer.weights + branch * layer.d_in * layer.d_out, (layer.d_in, layer.d_out))
            b = view(parameters, layer.biases + branch * layer.d_out, (1, layer.d_out))
            multiply(x, w, view(net.scratch, layer.z + branch * n * layer.d_out, (n, layer.d_out)), b, net.pairs)
        out = view(net.scratch, layer.out, (n, layer.d_out))
        if depth == len(net.layers) - 1:
            output_units(net, view(net.scratch, layer.z, out.shape), out)
        else:
            window = (step * len(net.layers) + depth) * 389 % NOISE_WINDOWS * ALIGNMENT
            z, factors = view(net.scratch, layer.z, (layer.branches, out.size)), noise[window:]
            hidden_units(net.block, net.activation, net.pairs.size > 0, z, view(out, 0, (out.size,)), factors)
            if net.block == RESIDUAL:
                add_shared_columns(x, out)


@stage
def backward(net: Net, back: Backward, parameters: Floats, n: int, to_inputs: bool) -> None:
    """From the last layer's `dz` to the gradient of every layer, and to the first layer's `dx` if `to_inputs`."""
    for depth in range(len(net.layers) - 1, -1, -1):
        layer, hidden = net.layers[depth], depth < len(net.layers) - 1
        d_in, d_out = layer.d_in, layer.d_out
        x, from_above = view(net.scratch, layer.x, (n, d_in)), view(net.scratch, layer.out, (n, d_out))
        for branch in range(layer.branches):
            dz = view(net.scratch, layer.z + branch * n * d_out, (n, d_out))
            _deltas(dz, from_above, hidden, view(back.gradient, layer.biases + branch * d_out, (d_out,)))
            dw = view(back.gradient, layer.weights + branch * d_in * d_out, (d_in, d_out))
            multiply(x.T, dz, dw, None, net.pairs)
        if depth == 0 and not to_inputs:
            return
        for branch in range(layer.branches):
            dz = view(net.scratch, layer.z + branch * n * d_out, (n, d_out))
            w = view(parameters, layer.weights + branch * d_in * d_out, (d_in, d_out))
            multiply_by_transpose(dz, w, x, branch > 0, back.transposed, net.pairs)
        if hidden and net.block == RESIDUAL:
            add_shared_columns(from_above, x)


@stage
def _deltas(dz: Floats, from_above: Floats, hidden: bool, db: Floats) -> None:
    """Turn a hidden layer's slopes into `dz`, and add up its rows while they are at hand."""
    for first in range(0, len(dz), _STRIP):
        for j in spans(db):
            total = db[j] if first else np.zeros_like(db[j])
            for i in range(first, min(first + _STRIP, len(dz))):
                delta = dz[i][j]
                if hidden:
                    delta = dz[i][j] = delta * from_above[i][j]
                total += delta
            db[j] = total
