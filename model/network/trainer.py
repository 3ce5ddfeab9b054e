"""Trains one network by backpropagation."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import ALIGNMENT, zeros
from bpsearch.model.network.hyperparameters import MAX_SECOND_ORDER_PARAMETERS, Hyperparameters, Loss
from bpsearch.model.network.kernels.passes import NOISE_WINDOWS
from bpsearch.model.network.kernels.records import CODES, Backward, Course, Objective, Update, Waves
from bpsearch.model.network.kernels.training import run_epochs
from bpsearch.model.network.network import Network
from bpsearch.model.network.second_order import LevenbergMarquardt
from bpsearch.model.network.workspace import CAPACITY, Workspace
from bpsearch.model.stop import Stop

RUN_RATES = np.array([1.0, 1.0, 10.0, 3.0, 3.0])
"""Times the learning rate, for weights, biases, the input scale, numbers' embeddings and tables."""
_BLOWN_UP = 1e6  # No useful network on scaled inputs has a weight, or a mean loss, this large.


class Diverged(Exception):
    """A training that gave no usable network. The message says why."""


@dataclass(frozen=True)
class Trained:
    network: Network
    kept_epoch: int
    losses: NDArray[np.float64]
    """(epochs run, 2): the mean training and validation loss of each epoch."""


def train(
    network: Network,
    params: Hyperparameters,
    rows: Rows,
    validation: Rows,
    rng: np.random.Generator,
    *,
    guide: Loss = "squared",
    last_epoch: int | None = None,
    stop: Stop | None = None,
) -> Trained:
    """Train a copy of `network`. The loss named by `guide` finds the best epoch, if there are validation rows.

    `last_epoch` cuts the run short without changing its rate schedule.
    """
    if network.architecture.classifies and params.loss == "squared":
        guide = "squared"  # Its outputs do not sum to 1, so the right class's alone says too little.
    stop, n = stop or Stop(), len(rows.targets)
    course = _course(params, n, guide if len(validation.targets) else None, last_epoch, rng, stop)
    kept, losses = zeros(len(network.parameters), network.parameters.dtype), np.zeros((course.last_epoch + 1, 2))
    with np.errstate(all="ignore"):  # NumPy would warn of the overflow that is reported below.
        if params.is_second_order:
            optimiser = _second_order(network)
            parameters = optimiser.parameters
            epochs, kept_epoch = optimiser.run_epochs(course, rows, validation, losses, kept)
        else:
            net, inputs = Workspace(network.architecture, network.knots).open(course.capacity, params.precision)
            objective = _objective(network, params, rows)
            back, update, parameters = _state(network, params, objective, course.batch_size, n, rng)
            waves, order = _waves(network, update), np.empty((2, max(n, len(validation.targets))), np.intp)
            epochs, kept_epoch = run_epochs(
                net, inputs, back, update, waves, course, parameters, rows, validation, order, losses, kept
            )
    stop.check()
    losses = losses[1 : epochs + 1] / [float(split.weights.sum()) or 1 for split in (rows, validation)]
    if not (losses[-1, 0] < _BLOWN_UP and math.isfinite(losses[-1, 1]) and np.abs(parameters).max() < _BLOWN_UP):
        raise Diverged(f"diverged by epoch {epochs} at learning rate {params.learning_rate:.3g}")
    return Trained(replace(network, parameters=kept, waves=None), kept_epoch, losses)


def _second_order(network: Network) -> LevenbergMarquardt:
    a, size = network.architecture, network.architecture.layout.n_parameters
    if a.classifies or a.loss != "squared":
        raise Diverged('levenberg_marquardt is only for regression with loss = "squared"')
    if size > MAX_SECOND_ORDER_PARAMETERS:
        raise Diverged(
            f"has {size:,} parameters, and levenberg_marquardt takes up to {MAX_SECOND_ORDER_PARAMETERS:,}: "
            'use fewer units, or embedding = "none"'
        )
    return LevenbergMarquardt(network)


def _course(
    params: Hyperparameters, n: int, guide: Loss | None, last_epoch: int | None, rng: np.random.Generator, stop: Stop
) -> Course:
    batch_size = min(params.batch_size, n)
    return Course(
        batch_size=batch_size,
        capacity=max(batch_size, CAPACITY),
        epochs=params.epochs,
        last_epoch=last_epoch or params.epochs,
        shuffle=params.shuffle,
        seed=int(rng.integers(1, 2**31 - 1)),
        rate=params.learning_rate,
        schedule=CODES[params.schedule],
        rate_decay=params.rate_decay,
        guide=CODES[guide] if guide and params.stopping == "validation" else -1,
        patience=max(math.ceil(params.patience * params.epochs), 5),
        least_change=params.threshold if params.stopping == "threshold" else -1.0,
        stop=stop.flag,
    )


def _objective(network: Network, params: Hyperparameters, rows: Rows) -> Objective:
    """Labels are smoothed towards the classes' shares. Smoothing towards equal shares would inflate a rare class."""
    a = network.architecture
    smoothing = params.label_smoothing if a.classifies else 0.0
    floors = smoothing * rows.class_shares(a.n_outputs) if smoothing else np.zeros(a.n_outputs)
    return Objective(1 - smoothing, floors.astype(network.parameters.dtype), params.power)


def _state(
    network: Network, params: Hyperparameters, objective: Objective, batch_size: int, n: int, rng: np.random.Generator
) -> tuple[Backward, Update, Floats]:
    """The buffers of one training, and the parameters for it to change."""
    a, size, dtype = network.architecture, len(network.parameters), network.parameters.dtype
    parameters, gradient, transposed, sums, square_sums, average = zeros(6 * size, dtype).reshape(6, size)
    parameters[:] = network.parameters
    noise = parameters[:0]
    if params.dropout and a.units:
        noise = zeros(batch_size * max(a.units) + NOISE_WINDOWS * ALIGNMENT, dtype)
        np.divide(rng.random(len(noise), np.float32) >= params.dropout, dtype.type(1 - params.dropout), out=noise)
    update = Update(
        optimiser=CODES[params.optimiser],
        momentum=params.momentum,
        weight_decay=params.weight_decay,
        runs=a.layout.runs,
        run_rates=RUN_RATES,
        sums=sums,
        square_sums=square_sums,
        counts=np.zeros(2),
        average=average if params.averaging else average[:0],
        average_steps=max(1.0, params.averaging * params.epochs * math.ceil(n / batch_size)),
    )
    return Backward(gradient, transposed, noise, objective, params.level_dropout), update, parameters


def _waves(network: Network, update: Update) -> Waves:
    """They follow the same rule as the pieces that they stand for."""
    first = np.empty((0, 0, 0)) if network.waves is None else network.waves
    parameters, gradient, sums, square_sums = zeros(4 * first.size, network.parameters.dtype).reshape(4, first.size)
    parameters[:] = first.ravel()
    runs = np.array([0, 0, 0, 0, first.size], np.intp)
    own = update._replace(runs=runs, sums=sums, square_sums=square_sums, counts=np.zeros(2))
    return Waves(parameters.reshape(first.shape), gradient.reshape(first.shape), own)
