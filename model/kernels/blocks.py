"""What a hidden layer does after its matrix product.

Each function turns `z` into the layer's output, and overwrites `z` with the slope of that output with respect to it.
The backward pass is then the same for every activation and block: multiply by the slope.
"""

from bpsearch.model.kernels.functions import sigmoid, tanh
from bpsearch.model.kernels.jit import kernel
from bpsearch.model.kernels.records import ONE, RELU, SIGMOID, SILU, TANH, ZERO
from bpsearch.model.layout import Floats


@kernel
def activate(activation: int, z: Floats, out: Floats) -> None:
    if activation == SIGMOID:
        for i in range(len(z)):
            y = sigmoid(z[i])
            out[i], z[i] = y, y * (ONE - y)
    elif activation == TANH:
        for i in range(len(z)):
            y = tanh(z[i])
            out[i], z[i] = y, ONE - y * y
    elif activation == RELU:
        for i in range(len(z)):
            slope = ONE if z[i] > ZERO else ZERO
            out[i], z[i] = z[i] * slope, slope  # A product passes NaN on, where `max` would hide it.
    elif activation == SILU:
        for i in range(len(z)):
            s = sigmoid(z[i])
            y = z[i] * s
            out[i], z[i] = y, s + y * (ONE - s)


@kernel
def gate(slope: Floats, second: Floats, out: Floats) -> None:
    """Multiply the activated first branch by the linear second one."""
    for i in range(len(out)):
        first = out[i]
        out[i], slope[i], second[i] = first * second[i], slope[i] * second[i], first


@kernel
def maxout(first: Floats, second: Floats, out: Floats) -> None:
    """The larger of two linear branches, which alone gets the gradient."""
    for i in range(len(out)):
        share = ONE if first[i] >= second[i] else ZERO
        out[i], first[i], second[i] = first[i] * share + second[i] * (ONE - share), share, ONE - share


@kernel
def add_shared_columns(source: Floats, out: Floats) -> None:
    """The skip connection, in either direction. Between layers of unequal width it joins the units that both have."""
    for i in range(len(out)):
        for j in range(min(source.shape[1], out.shape[1])):
            out[i, j] += source[i, j]


@kernel
def multiply(out: Floats, factors: Floats) -> None:
    for i in range(len(out)):
        out[i] *= factors[i]
