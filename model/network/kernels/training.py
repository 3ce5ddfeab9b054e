"""The epoch loop."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Rows
from bpsearch.model.network.kernels.inputs import embed, embed_backward, sum_rises
from bpsearch.model.network.kernels.jit import entry, kernel
from bpsearch.model.network.kernels.losses import output_deltas, total_loss
from bpsearch.model.network.kernels.matrices import copy, view
from bpsearch.model.network.kernels.optimisers import (
    apply_gradient,
    average_tables,
    rate_at,
    update_average,
    update_tables,
)
from bpsearch.model.network.kernels.passes import backward, forward
from bpsearch.model.network.kernels.records import Backward, Course, Inputs, Net, Update, Waves
from bpsearch.model.network.kernels.waves import draw_pieces, waves_backward

Order = NDArray[np.intp]
_MODULUS = 2**31 - 1
_SCORE_ONLY: Any = np.intp(0)  # An epoch. Numba would compile a second `_pass` for a literal 0.


@entry
def run_epochs(
    net: Net,
    inputs: Inputs,
    back: Backward,
    update: Update,
    waves: Waves,
    course: Course,
    parameters: Floats,
    train: Rows,
    validation: Rows,
    order: Order,
    losses: NDArray[np.float64],
    kept: Floats,
) -> tuple[int, int]:
    """Train, leave the parameters to keep in `kept`, and return the number of epochs run and the epoch kept.

    `order` is room for two orders of the rows. `losses[epoch]` gets the summed training and validation losses, where
    epoch 0 is the untrained network. A loss that is not finite ends the loop.
    """
    shuffled, in_order = order[0, : len(train.targets)], order[1]
    for i in range(order.shape[1]):
        order[0, i] = order[1, i] = i
    scored = update.average if len(update.average) else parameters
    state, best, best_epoch = course.seed, np.inf, 0
    for epoch in range(course.last_epoch + 1):
        if epoch > 0:
            state = _shuffle(shuffled, state) if course.shuffle else state
            losses[epoch, 0], _ = _pass(net, inputs, back, update, waves, course, parameters, train, shuffled, epoch)
        if course.least_change >= 0:  # This needs the finished network's loss, not one gathered along the way.
            losses[epoch, 0], _ = _pass(net, inputs, back, update, waves, course, scored, train, in_order, _SCORE_ONLY)
        if epoch == 0:
            continue
        losses[epoch, 1], guide = _pass(
            net, inputs, back, update, waves, course, scored, validation, in_order, _SCORE_ONLY
        )
        if course.stop[0] or not np.isfinite(losses[epoch, 0] + losses[epoch, 1]):
            return epoch, best_epoch
        if guide <= best:
            best, best_epoch = guide, epoch
            copy(scored, kept)
        if epoch - best_epoch >= course.patience or abs(losses[epoch, 0] - losses[epoch - 1, 0]) < course.least_change:
            return epoch, best_epoch
    return course.last_epoch, best_epoch


@kernel
def _pass(
    net: Net,
    inputs: Inputs,
    back: Backward,
    update: Update,
    waves: Waves,
    course: Course,
    parameters: Floats,
    rows: Rows,
    order: Order,
    epoch: int,
) -> tuple[float, float]:
    """Go through the rows once, and return their summed loss and guide. Epoch 0 only scores; the others learn."""
    n_rows, size = len(rows.targets), course.batch_size if epoch else course.capacity
    n_batches = (n_rows + size - 1) // size
    learns_inputs = inputs.scale >= 0 or inputs.pieces < len(parameters)
    noise = back.noise[: len(back.noise) if epoch else 0]
    loss = guide = 0.0
    for i in range(n_batches):
        if course.stop[0]:
            break
        n, step = min(size, n_rows - i * size), max(epoch - 1, 0) * n_batches + i
        batch, y = view(order, i * size, (n,)), view(net.scratch, net.layers[-1].out, (n, net.layers[-1].d_out))
        if epoch or i == 0:
            sum_rises(inputs, parameters)
        embed(net, inputs, parameters, rows, batch, back.level_dropout if epoch else 0.0, step)
        forward(net, parameters, n, noise, step)
        loss += total_loss(net.loss, back.objective, y, rows, batch)
        if epoch:
            output_deltas(net, back.objective, y, rows, batch, view(net.scratch, net.layers[-1].z, y.shape))
            backward(net, back, parameters, n, learns_inputs)
            if learns_inputs:
                embed_backward(net, inputs, parameters, rows, batch, back.gradient)
            rate = rate_at(course, epoch - 1, (step + 0.5) / (course.epochs * n_batches))
            apply_gradient(update, parameters, back.gradient, rate)
            if len(waves.parameters):
                _follow_waves(waves, inputs.knots, parameters[inputs.pieces :], back.gradient[inputs.pieces :], rate)
            update_tables(update, inputs.lookups, n, parameters, back.gradient, rate)
            update_average(update, parameters, step)
        elif course.guide >= 0:
            guide += total_loss(course.guide, back.objective, y, rows, batch)
    if epoch:
        average_tables(update, parameters, epoch, n_batches)
    return loss, guide


@kernel
def _follow_waves(waves: Waves, knots: Floats, rises: Floats, d_rises: Floats, rate: float) -> None:
    waves_backward(waves.parameters, knots, d_rises, waves.gradient)
    apply_gradient(waves.update, waves.parameters, waves.gradient, rate)
    draw_pieces(waves.parameters, knots, rises)


@kernel
def _shuffle(order: Order, state: int) -> int:
    """Fisher and Yates's shuffle on Park and Miller's generator, which is several times faster here than NumPy's."""
    for i in range(len(order) - 1, 0, -1):
        state *= 48_271
        state = (state & _MODULUS) + (state >> 31)  # The remainder, without a division.
        j = (state & _MODULUS) * (i + 1) >> 31
        order[i], order[j] = order[j], order[i]
    return state
