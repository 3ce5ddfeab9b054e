"""Trains one network by backpropagation."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.encoder import Rows
from bpsearch.model.hyperparameters import Hyperparameters, Loss, Optimiser, Schedule
from bpsearch.model.kernels.passes import NOISE_WINDOWS
from bpsearch.model.kernels.records import Backward, Plan, Update, code
from bpsearch.model.kernels.training import run_epochs
from bpsearch.model.kernels.workspace import CAPACITY, Workspace
from bpsearch.model.layout import ALIGNMENT, zeros
from bpsearch.model.network import Network
from bpsearch.model.stop import Stop

RUN_RATES = (1.0, 1.0, 10.0, 3.0)
"""Times the learning rate, for weights, biases, the input scale and embeddings."""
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
    stop, n, dtype = stop or Stop(), len(rows.targets), network.parameters.dtype
    plan = _plan(settings, n, guide if len(validation.targets) else None, last_epoch, rng, stop)
    parameters, kept = (zeros(len(network.parameters), dtype) for _ in range(2))
    parameters[:] = network.parameters
    losses = np.zeros((plan.last_epoch + 1, 2))
    with np.errstate(all="ignore"):  # Uncompiled, NumPy would warn of the overflow that is reported below.
        epochs, kept_epoch = run_epochs(
            *Workspace(network.architecture, network.knots).open(plan.capacity),
            _backward(network, settings, plan.batch_size, rng),
            _update(network, settings, n_steps=settings.epochs * math.ceil(n / plan.batch_size)),
            plan,
            parameters,
            rows,
            validation,
            np.arange(max(n, len(validation.targets)))[None].repeat(2, axis=0),
            losses,
            kept,
        )
        losses = losses[1 : epochs + 1] / [split.weights.sum(dtype=float) or 1 for split in (rows, validation)]
    stop.check()
    if not (losses[-1, 0] < _BLOWN_UP and np.isfinite(losses[-1, 1]) and np.abs(parameters).max() < _BLOWN_UP):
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
        schedule=code(settings.schedule, Schedule),
        rate_decay=settings.rate_decay,
        guide=code(guide, Loss) if guide and settings.stopping == "validation" else -1,
        patience=max(math.ceil(settings.patience * settings.epochs), 5),
        threshold=settings.threshold if settings.stopping == "threshold" else -1.0,
        stop=stop.flag,
    )


def _backward(network: Network, settings: Hyperparameters, batch_size: int, rng: np.random.Generator) -> Backward:
    a, dtype = network.architecture, network.parameters.dtype
    noise = zeros(batch_size * max(a.units) + NOISE_WINDOWS * ALIGNMENT if settings.dropout and a.units else 0, dtype)
    noise[:] = (rng.random(len(noise), np.float32) >= settings.dropout) / (1 - settings.dropout)
    return Backward(
        gradient=zeros(a.layout.size, dtype),
        transposed=zeros(max(math.prod(slot.shape) for slot in a.layout.slots.values()), dtype),
        ones=np.ones(batch_size, dtype),
        noise=noise,
        smoothing=settings.label_smoothing,
    )


def _update(network: Network, settings: Hyperparameters, n_steps: int) -> Update:
    layout, dtype = network.architecture.layout, network.parameters.dtype
    return Update(
        optimiser=code(settings.optimiser, Optimiser),
        momentum=settings.momentum,
        weight_decay=settings.weight_decay,
        runs=np.array(layout.runs, np.intp),
        run_rates=np.array(RUN_RATES),
        mean=zeros(layout.size, dtype),
        mean_square=zeros(layout.size, dtype),
        average=zeros(layout.size if settings.averaging else 0, dtype),
        average_steps=max(1.0, settings.averaging * n_steps),
    )
