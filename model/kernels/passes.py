"""Backpropagation. For each layer, with input x, weights W and biases b:

forward   z = x W + b          out = f(z)
backward  dz = d_out * f'(z)   dW = x' dz   db = 1' dz   dx = dz W'

A gated or maxout layer has two branches, each with its own W, b and z. To stay in cache, buffers are reused: `z`
becomes the slope and then `dz`, and `x` becomes `dx`, which is the layer below's `d_out`.
"""

from typing import Any

from bpsearch.model.kernels.blocks import activate, add_shared_columns, gate, maxout, multiply
from bpsearch.model.kernels.jit import stage
from bpsearch.model.kernels.losses import output_units
from bpsearch.model.kernels.matrices import product, transpose, view
from bpsearch.model.kernels.records import GATED, MAXOUT, RESIDUAL, Backward, Net
from bpsearch.model.layout import ALIGNMENT, Floats

NOISE_WINDOWS = 1021
"""Dropout reads a window of a fixed pool, which is far cheaper than drawing numbers. Rows are shuffled against it."""


@stage
def forward(net: Net, parameters: Floats, n: int, noise: Floats, step: int) -> None:
    """From the embedded batch to the outputs, which are left in the last layer's `z`."""
    for depth in range(len(net.layers)):
        layer = net.layers[depth]
        x = view(net.scratch, layer.x, (n, layer.d_in))
        for branch in range(layer.branches):
            w = view(parameters, layer.weights + branch * layer.d_in * layer.d_out, (layer.d_in, layer.d_out))
            b = view(parameters, layer.biases + branch * layer.d_out, (1, layer.d_out))
            product(x, w, view(net.scratch, layer.z + branch * n * layer.d_out, (n, layer.d_out)), b)
        if depth == len(net.layers) - 1:
            output_units(net, view(net.scratch, layer.z, (n, layer.d_out)))
        else:
            window = (step * len(net.layers) + depth) * 389 % NOISE_WINDOWS * ALIGNMENT
            _hidden_units(net, layer, x, noise[window:])


@stage
def _hidden_units(net: Net, layer: Any, x: Floats, noise: Floats) -> None:
    size = len(x) * layer.d_out
    z, out = view(net.scratch, layer.z, (size,)), view(net.scratch, layer.out, (size,))
    second = view(net.scratch, layer.z + size, (size if layer.branches == 2 else 0,))
    if net.block == MAXOUT:
        maxout(z, second, out)
    else:
        activate(net.activation, z, out)
    if net.block == GATED:
        gate(z, second, out)
    if len(noise):
        multiply(out, noise)
        multiply(z, noise)
        multiply(second, noise)
    if net.block == RESIDUAL:
        add_shared_columns(x, view(out, 0, (len(x), layer.d_out)))


@stage
def backward(net: Net, back: Backward, parameters: Floats, n: int, to_inputs: bool) -> None:
    """From the last layer's `dz` to the gradient of every layer, and to the first layer's `dx` if `to_inputs`."""
    for depth in range(len(net.layers) - 1, -1, -1):
        layer, hidden = net.layers[depth], depth < len(net.layers) - 1
        d_in, d_out = layer.d_in, layer.d_out
        x, from_above = view(net.scratch, layer.x, (n, d_in)), view(net.scratch, layer.out, (n, d_out))
        ones = view(back.ones, 0, (1, n))
        for branch in range(layer.branches):
            dz = view(net.scratch, layer.z + branch * n * d_out, (n, d_out))
            if hidden:
                multiply(view(dz, 0, (n * d_out,)), view(from_above, 0, (n * d_out,)))
            product(x.T, dz, view(back.gradient, layer.weights + branch * d_in * d_out, (d_in, d_out)), None)
            product(ones, dz, view(back.gradient, layer.biases + branch * d_out, (1, d_out)), None)
        if depth == 0 and not to_inputs:
            return
        for branch in range(layer.branches):
            dz = view(net.scratch, layer.z + branch * n * d_out, (n, d_out))
            w_transposed = view(back.transposed, 0, (d_out, d_in))
            transpose(view(parameters, layer.weights + branch * d_in * d_out, (d_in, d_out)), w_transposed)
            if branch == 0:
                product(dz, w_transposed, x, None)
            else:
                product(dz, w_transposed, x, x)
        if hidden and net.block == RESIDUAL:
            add_shared_columns(from_above, x)
