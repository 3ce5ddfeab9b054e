"""Output units and losses, each with its derivative. For outputs `y` and targets `t` (one-hot for classes):

loss      outputs for classes  value of a row         derivative by z
log       softmax(z)           -log y[class]          y - t
squared   sigmoid(z)           sum((y - t)^2) / 2     (y - t) y (1 - y); y - t for regression, where y = z
absolute  (regression only)    |y - t|                sign(y - t)
"""

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.encoder import Rows
from bpsearch.model.kernels.functions import exp, sigmoid
from bpsearch.model.kernels.jit import kernel
from bpsearch.model.kernels.matrices import view
from bpsearch.model.kernels.records import ABSOLUTE, LOG, ONE, SQUARED, ZERO, Net
from bpsearch.model.layout import Floats


@kernel
def output_units(net: Net, z: Floats) -> None:
    """Turn `z` into `y` in place."""
    flat = view(z, 0, (z.size,))
    if net.loss == LOG:
        for i in range(len(z)):
            top = z[i, 0]
            for k in range(z.shape[1]):
                top = z[i, k] if z[i, k] > top else top
            for k in range(z.shape[1]):
                z[i, k] -= top
        for i in range(len(flat)):
            flat[i] = exp(flat[i])
        for i in range(len(z)):
            total = ZERO
            for k in range(z.shape[1]):
                total += z[i, k]
            share = ONE / total
            for k in range(z.shape[1]):
                z[i, k] *= share
    elif net.classifies:
        for i in range(len(flat)):
            flat[i] = sigmoid(flat[i])


@kernel
def total_loss(loss: int, classifies: bool, y: Floats, rows: Rows, batch: NDArray[np.intp]) -> float:
    """The weighted sum over the batch, added up in float64."""
    total = np.float64(0)
    for i in range(len(batch)):
        target = rows.targets[batch[i]]
        if loss == LOG:
            value = -np.log(y[i, int(target)])
        elif loss == ABSOLUTE:
            value = abs(y[i, 0] - target)
        elif classifies:
            value = ONE - y[i, int(target)] - y[i, int(target)]
            for k in range(y.shape[1]):
                value += y[i, k] * y[i, k]
        else:
            value = (y[i, 0] - target) * (y[i, 0] - target)
        total += np.float64(value) * rows.weights[batch[i]]
    return float(total / 2 if loss == SQUARED else total)


@kernel
def output_deltas(net: Net, smoothing: float, y: Floats, rows: Rows, batch: NDArray[np.intp]) -> None:
    """Overwrite `y` with the derivative of the batch's mean loss by `z`."""
    real = y.dtype.type
    floor, peak, share = real(smoothing / y.shape[1]), real(1 - smoothing), real(1 / len(batch))
    for i in range(len(batch)):
        target, weight = rows.targets[batch[i]], rows.weights[batch[i]] * share
        if net.loss == ABSOLUTE:
            y[i, 0] = weight * np.sign(y[i, 0] - target)
        elif not net.classifies:
            y[i, 0] = weight * (y[i, 0] - target)
        else:
            right = int(target)
            for k in range(y.shape[1]):
                slope = ONE if net.loss == LOG else y[i, k] * (ONE - y[i, k])
                y[i, k] = weight * (y[i, k] - floor - (peak if k == right else ZERO)) * slope
