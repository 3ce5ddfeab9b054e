"""What a hidden layer does after its matrix product.

It turns `z` into the layer's output, and overwrites `z` with the slope of that output with respect to it. The backward
pass is then the same for every activation and block: multiply by the slope.
"""

from typing import Any

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.network.kernels.jit import inlined, kernel
from bpsearch.model.network.kernels.matrices import view
from bpsearch.model.network.kernels.records import GATED, MAXOUT, RELU, SIGMOID, TANH
from bpsearch.model.network.kernels.simd import spans
from bpsearch.model.network.kernels.simd.elementary import rough_sigmoid, sigmoid, tanh


@inlined
def activate(activation: int, rough: bool, z: Any) -> tuple[Any, Any]:
    """The value and its slope."""
    if activation == RELU:
        return np.where(z < 0, 0, z), z > 0  # This way round, NaN passes through.
    if activation == TANH:
        y = tanh(z)
        return y, 1 - y * y
    s = rough_sigmoid(z) if rough else sigmoid(z)
    if activation == SIGMOID:
        return s, s * (1 - s)
    y = z * s
    return y, s + y * (1 - s)


@kernel
def hidden_units(block: int, activation: int, rough: bool, z: Floats, out: Floats, noise: Floats) -> None:
    """`z` has a row for each branch. `noise` holds dropout's factors, or nothing."""
    first, second = z[0], z[-1]
    for i in spans(out):
        if block == MAXOUT:  # The larger of two linear branches alone gets the gradient.
            second_slope = second[i] > first[i]
            y, slope = np.where(second_slope, second[i], first[i]), 1 - second_slope
        else:
            y, slope = activate(activation, rough, first[i])
            second_slope = y
        if block == GATED:  # The activated first branch times the linear second one.
            y, slope = y * second[i], slope * second[i]
        if len(noise):
            y, slope, second_slope = y * noise[i], slope * noise[i], second_slope * noise[i]
        out[i], first[i] = y, slope
        if len(z) == 2:
            second[i] = second_slope


@inlined
def add_shared_columns(source: Floats, out: Floats) -> None:
    """The skip connection, in either direction. Between layers of unequal width it joins the units that both have."""
    for i in range(len(out)):
        for j in spans(view(out, 0, (min(source.shape[1], out.shape[1]),))):
            out[i][j] += source[i][j]
