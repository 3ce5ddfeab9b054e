"""Trains one network by backpropagation."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.architecture import ALIGNMENT, zeros
from bpsearch.model.network.hyperparameters import Hyperparameters, Loss
from bpsearch.model.network.kernels.passes import NOISE_WINDOWS
from bpsearch.model.network.kernels.records import CODES, Backward, Plan, Update
from bpsearch.model.network.kernels.training import run_epochs
from bpsearch.model.network.kernels.workspace import CAPACITY, Workspace
from bpsearch.model.network.network import Network
from bpsearch.model.stop import Stop

RUN_RATES = np.array([1.0, 1.0, 10.0, 3.0, 3.0])
"""Times the learning rate, for weights, biases, the input scale, numbers' embeddings and tables."""
_BLOWN_UP = 1e6  # No useful network on scaled inputs has a weight, or a mean loss, this large.


class Diverged(Exception):
    pass


@dataclass(frozen=True)
class Trained:
    network: Network
    kept_epoch: int
    losses: NDArray[np.float64]
    """(epochs run, 2): the mean training and validation loss of each epoch."""


def train(
    network: Network,
    settings: Hyperparameters,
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
    if network.architecture.classifies and settings.loss == "squared":
        guide = "squared"  # Its outputs do not sum to 1, so the right class's alone says too little.
    stop, n = stop or Stop(), len(rows.targets)
    plan = _plan(settings, n, guide if len(validation.targets) else None, last_epoch, rng, stop)
    back, update, parameters = _state(network, settings, plan.batch_size, n, rng)
    kept, losses = zeros(len(parameters), parameters.dtype), np.zeros((plan.last_epoch + 1, 2))
    with np.errstate(all="ignore"):  # Uncompiled, NumPy would warn of the overflow that is reported below.
        epochs, kept_epoch = run_epochs(
            *Workspace(network.architecture, network.knots).open(plan.capacity),
            back,
            update,
            plan,
            parameters,
            rows,
            validation,
            np.empty((2, max(n, len(validation.targets))), np.intp),
            losses,
            kept,
        )
    stop.check()
    losses = losses[1 : epochs + 1] / [float(split.weights.sum()) or 1 for split in (rows, validation)]
    if not (losses[-1, 0] < _BLOWN_UP and math.isfinite(losses[-1, 1]) and np.abs(parameters).max() < _BLOWN_UP):
        raise Diverged(f"diverged by epoch {epochs} at learning rate {settings.learning_rate:.3g}")
    return Trained(replace(network, parameters=kept), kept_epoch, losses)


def _plan(
    settings: Hyperparameters, n: int, guide: Loss | None, last_epoch: int | None, rng: np.random.Generator, stop: Stop
) -> Plan:
    batch_size = min(settings.batch_size, n)
    return Plan(
        batch_size=batch_size,
        capacity=max(batch_size, CAPACITY),
        epochs=settings.epochs,
        last_epoch=last_epoch or settings.epochs,
        shuffle=settings.shuffle,
        seed=int(rng.integers(1, 2**31 - 1)),
        rate=settings.learning_rate,
        schedule=CODES[settings.schedule],
        rate_decay=settings.rate_decay,
        guide=CODES[guide] if guide and settings.stopping == "validation" else -1,
        patience=max(math.ceil(settings.patience * settings.epochs), 5),
        threshold=settings.threshold if settings.stopping == "threshold" else -1.0,
        stop=stop.flag,
    )


def _state(
    network: Network, settings: Hyperparameters, batch_size: int, n: int, rng: np.random.Generator
) -> tuple[Backward, Update, Floats]:
    """The buffers of one training, and the parameters for it to change."""
    a, size, dtype = network.architecture, len(network.parameters), network.parameters.dtype
    parameters, gradient, transposed, sums, square_sums, average = zeros(6 * size, dtype).reshape(6, size)
    parameters[:] = network.parameters
    noise = parameters[:0]
    if settings.dropout and a.units:
        noise = zeros(batch_size * max(a.units) + NOISE_WINDOWS * ALIGNMENT, dtype)
        np.divide(rng.random(len(noise), np.float32) >= settings.dropout, dtype.type(1 - settings.dropout), out=noise)
    update = Update(
        optimiser=CODES[settings.optimiser],
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
        runs=a.layout.runs,
        run_rates=RUN_RATES,
        sums=sums,
        square_sums=square_sums,
        counts=np.zeros(2),
        average=average if settings.averaging else average[:0],
        average_steps=max(1.0, settings.averaging * settings.epochs * math.ceil(n / batch_size)),
    )
    return Backward(gradient, transposed, noise, settings.label_smoothing, settings.level_dropout), update, parameters
