"""Output units and losses, each with its derivative.

For outputs `y` and targets `t`, which for classes are one-hot or a teacher's probabilities:

loss      outputs                  value of a row                     derivative by z
log       softmax(z)               -sum(t log y)                      y - t
squared   z, or sigmoid(z) for     sum((y - t)^2) / 2                 y - t, times y (1 - y) for classes
          classes
absolute  z                        sum(|y - t|)                       sign(y - t)
logistic  sigmoid(z)               -sum(t log y + (1 - t) log(1 - y)) y - t
poisson   exp(z)                   sum(t log(t / y) - t + y)          y - t
gamma     exp(z)                   sum(log(y / t) + t / y - 1)        (y - t) / y
tweedie   exp(z)                   see `_half_deviance`               (y - t) y^(1 - power)

Where there are several targets, one that a row lacks is NaN, and adds nothing.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.kernels.jit import inlined, kernel, stage
from bpsearch.model.network.kernels.matrices import view
from bpsearch.model.network.kernels.records import (
    ABSOLUTE,
    GAMMA,
    LOG,
    LOGISTIC,
    POISSON,
    SQUARED,
    TWEEDIE,
    Net,
    Objective,
)
from bpsearch.model.network.kernels.simd import spans
from bpsearch.model.network.kernels.simd.elementary import exp, sigmoid

_NEARLY_ZERO = 1e-7  # A float32 sigmoid rounds to 1, which would leave no probability for "no".


@stage
def output_units(net: Net, z: Floats, y: Floats) -> None:
    """`z` is used up. No loop over rows works in place, where each row would wait for the last one's store."""
    flat_z, flat_y = view(z, 0, (z.size,)), view(y, 0, (y.size,))
    if net.loss == LOG:
        for i in range(len(z)):
            top = z[i, 0]
            for k in spans(z):
                top = max(top, np.max(z[i][k]))
            for k in spans(z):
                y[i][k] = z[i][k] - top
        for k in spans(flat_z):
            flat_z[k] = exp(flat_y[k])
        for i in range(len(z)):
            total = z.dtype.type(0)
            for k in spans(z):
                total += np.sum(z[i][k])
            for k in spans(z):
                y[i][k] = z[i][k] / total
    elif _is_deviance(net.loss):
        for k in spans(flat_z):
            flat_y[k] = exp(flat_z[k])
    else:
        for k in spans(flat_z):
            flat_y[k] = sigmoid(flat_z[k]) if net.classifies or net.loss == LOGISTIC else flat_z[k]


@stage
def total_loss(loss: int, objective: Objective, y: Floats, rows: Rows, batch: NDArray[np.intp]) -> float:
    """The weighted sum over the batch, added up in float64."""
    if loss == LOG:
        return _log_loss(y, rows, batch)
    if loss == LOGISTIC or _is_deviance(loss):
        return _total_deviance(loss, objective.power, y, rows, batch)
    total = np.float64(0)
    for i in range(len(batch)):
        weight = np.float64(rows.weights[batch[i]])
        if y.shape[1] == 1:  # One number is not worth a vector.
            size = abs(y[i, 0] - rows.targets[batch[i], 0])
            total += weight * (size if loss == ABSOLUTE else size * size)
            continue
        for k in spans(y):
            error = _error(y[i][k], _target(rows, batch[i], k, y))
            total += weight * np.sum(error * (_sign(error) if loss == ABSOLUTE else error))
    return float(total / 2 if loss == SQUARED else total)


@inlined
def _log_loss(y: Floats, rows: Rows, batch: NDArray[np.intp]) -> float:
    """Logarithms are slow, so one is taken of the product of each run of rows with the same weight."""
    total, product, weight = np.float64(0), np.float64(1), rows.weights[batch[0]]
    if rows.targets.shape[1] > 1:
        for i in range(len(batch)):
            for k in range(y.shape[1]):
                total -= rows.weights[batch[i]] * rows.targets[batch[i], k] * np.log(y[i, k])
        return float(total)
    for i in range(len(batch)):
        if rows.weights[batch[i]] != weight or product < 1e-200:
            total, product, weight = total - weight * np.log(product), np.float64(1), rows.weights[batch[i]]
        product *= y[i, int(rows.targets[batch[i], 0])]
    return float(total - weight * np.log(product))


@kernel
def _total_deviance(loss: int, power: float, y: Floats, rows: Rows, batch: NDArray[np.intp]) -> float:
    total = np.float64(0)
    for i in range(len(batch)):
        for k in range(y.shape[1]):
            target = np.float64(rows.targets[batch[i], k])
            if not np.isnan(target):
                total += rows.weights[batch[i]] * _half_deviance(loss, power, np.float64(y[i, k]), target)
    return float(total)


@inlined
def _half_deviance(loss: int, power: float, y: Any, t: Any) -> Any:
    if loss == LOGISTIC:
        return -t * np.log(y) - (1 - t) * np.log(max(1 - y, _NEARLY_ZERO))
    if loss == POISSON:
        return t * np.log(t / y) - t + y if t > 0 else y
    if loss == GAMMA:
        return np.log(y / t) + t / y - 1
    a, b = 1 - power, 2 - power
    return t**b / (a * b) + y**a * (y / b - t / a)


@stage
def output_deltas(net: Net, objective: Objective, y: Floats, rows: Rows, batch: NDArray[np.intp], dz: Floats) -> None:
    """The derivative of the batch's mean loss by `z`."""
    share = y.dtype.type(1 / len(batch))
    for i in range(len(batch)):
        weight = rows.weights[batch[i]] * share
        if y.shape[1] == 1:
            size = y[i, 0] - rows.targets[batch[i], 0]
            dz[i, 0] = weight * (np.sign(size) if net.loss == ABSOLUTE else size)
            continue
        for k in spans(y):
            output = y[i][k]
            error = _error(output, objective.floors[k] + objective.kept * _target(rows, batch[i], k, y))
            delta = weight * (_sign(error) if net.loss == ABSOLUTE else error)
            dz[i][k] = delta * output * (1 - output) if net.classifies and net.loss == SQUARED else delta
    if net.loss in (GAMMA, TWEEDIE):
        _divide_by_power(dz, y, 1.0 if net.loss == GAMMA else objective.power - 1)


@kernel
def _divide_by_power(dz: Floats, y: Floats, exponent: float) -> None:
    for i in range(len(y)):
        for k in range(y.shape[1]):
            dz[i, k] /= y[i, k] ** exponent


@inlined
def _target(rows: Rows, row: int, k: Any, y: Floats) -> Any:
    """A row's targets for the outputs `k`."""
    if rows.targets.shape[1] == y.shape[1]:
        return rows.targets[row][k]
    return np.zeros_like(y[0][k]) + (k == rows.targets[row, 0])


@inlined
def _error(output: Any, target: Any) -> Any:
    is_known = target == target
    return np.where(is_known, output - target, 0)


@inlined
def _is_deviance(loss: int) -> bool:
    return POISSON <= loss <= TWEEDIE


@inlined
def _sign(x: Any) -> Any:
    return np.where(x < 0, -1, x > 0)
