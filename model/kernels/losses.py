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
from bpsearch.model.kernels.jit import inlined, stage
from bpsearch.model.kernels.matrices import view
from bpsearch.model.kernels.records import ABSOLUTE, LOG, ONE, SQUARED, ZERO, Net
from bpsearch.model.layout import Floats


@stage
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


@stage
def total_loss(loss: int, classifies: bool, y: Floats, rows: Rows, batch: NDArray[np.intp]) -> float:
    """The weighted sum over the batch, added up in float64."""
    if loss == LOG:
        return _log_loss(y, rows, batch)
    total = np.float64(0)
    for i in range(len(batch)):
        target = rows.targets[batch[i]]
        if loss == ABSOLUTE:
            value = abs(y[i, 0] - target)
        elif classifies:
            value = ONE - y[i, int(target)] - y[i, int(target)]
            for k in range(y.shape[1]):
                value += y[i, k] * y[i, k]
        else:
            value = (y[i, 0] - target) * (y[i, 0] - target)
        total += np.float64(value) * rows.weights[batch[i]]
    return float(total / 2 if loss == SQUARED else total)


@inlined
def _log_loss(y: Floats, rows: Rows, batch: NDArray[np.intp]) -> float:
    """Logarithms are slow, so one is taken of the product of each run of rows with the same weight."""
    total, product, weight = np.float64(0), np.float64(1), rows.weights[batch[0]]
    for i in range(len(batch)):
        if rows.weights[batch[i]] != weight or product < 1e-200:
            total, product, weight = total - weight * np.log(product), np.float64(1), rows.weights[batch[i]]
        product *= y[i, int(rows.targets[batch[i]])]
    return float(total - weight * np.log(product))


@stage
def output_deltas(net: Net, smoothing: float, y: Floats, rows: Rows, batch: NDArray[np.intp]) -> None:
    """Overwrite `y` with the derivative of the batch's mean loss by `z`."""
    real = y.dtype.type
    floor, peak, share = real(smoothing / y.shape[1]), real(1 - smoothing), real(1 / len(batch))
    for i in range(len(batch)):
        target, weight = rows.targets[batch[i]], rows.weights[batch[i]] * share
        if net.loss == LOG:
            right = y[i, int(target)]
            for k in range(y.shape[1]):
                y[i, k] = weight * (y[i, k] - floor)
            y[i, int(target)] = weight * (right - floor - peak)
        elif net.classifies:
            for k in range(y.shape[1]):
                t = floor + (peak if k == int(target) else ZERO)
                y[i, k] = weight * (y[i, k] - t) * y[i, k] * (ONE - y[i, k])
        else:
            y[i, 0] = weight * (np.sign(y[i, 0] - target) if net.loss == ABSOLUTE else y[i, 0] - target)
