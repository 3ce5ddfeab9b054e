"""The epoch loop."""

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.encoder import Rows
from bpsearch.model.kernels.inputs import embed, embed_backward, sum_rises
from bpsearch.model.kernels.jit import entry
from bpsearch.model.kernels.losses import output_deltas, total_loss
from bpsearch.model.kernels.matrices import copy, view
from bpsearch.model.kernels.optimisers import apply_gradient, rate_at
from bpsearch.model.kernels.passes import backward, forward
from bpsearch.model.kernels.records import Backward, Inputs, Net, Plan, Update
from bpsearch.model.layout import Floats


@entry
def run_epochs(
    net: Net,
    inputs: Inputs,
    back: Backward,
    update: Update,
    plan: Plan,
    parameters: Floats,
    train: Rows,
    validation: Rows,
    rng: np.random.Generator,
    stop: NDArray[np.bool_],
    in_order: NDArray[np.intp],
    order: NDArray[np.intp],
    losses: NDArray[np.float64],
    kept: Floats,
) -> tuple[int, int]:
    """Train, leave the parameters to keep in `kept`, and return the number of epochs run and the epoch kept.

    `losses[epoch]` gets the summed training and validation losses, where epoch 0 is the untrained network. The loop
    ends early on a loss that is not finite, and within one batch of another thread setting `stop[0]`.
    """
    n, n_outputs, outputs = len(order), net.layers[-1].d_out, net.layers[-1].z
    n_steps = plan.epochs * ((n + plan.batch_size - 1) // plan.batch_size)
    learns_inputs = inputs.scale >= 0 or inputs.pieces < len(parameters)
    scored = update.average if len(update.average) else parameters
    step, best, best_epoch = 0, np.inf, 0

    for epoch in range(plan.last_epoch + 1):
        if epoch > 0:
            for i in range(n - 1 if plan.shuffle else 0, 0, -1):
                j = int(rng.random() * (i + 1))
                order[i], order[j] = order[j], order[i]
            for start in range(0, n, plan.batch_size):
                if stop[0]:
                    return epoch, best_epoch
                batch = view(order, start, (min(plan.batch_size, n - start),))
                y = view(net.scratch, outputs, (len(batch), n_outputs))
                sum_rises(inputs, parameters)
                embed(net, inputs, parameters, train, batch)
                forward(net, parameters, len(batch), back.noise, step)
                losses[epoch, 0] += total_loss(net.loss, net.classifies, y, train, batch)
                output_deltas(net, back.smoothing, y, train, batch)
                backward(net, back, parameters, len(batch), learns_inputs)
                if learns_inputs:
                    embed_backward(net, inputs, parameters, train, batch, back.gradient)
                apply_gradient(
                    update, parameters, back.gradient, rate_at(plan, epoch - 1, (step + 0.5) / n_steps), step
                )
                step += 1

        # The threshold rule needs the training loss of the finished pass, not the one gathered along the way.
        guide = 0.0
        sum_rises(inputs, scored)
        for split in range(0 if plan.threshold >= 0 else 1, 2 if epoch > 0 else 1):
            rows, total = validation if split else train, 0.0
            for start in range(0, len(rows.targets), plan.capacity):
                if stop[0]:
                    return epoch, best_epoch
                batch = view(in_order, start, (min(plan.capacity, len(rows.targets) - start),))
                y = view(net.scratch, outputs, (len(batch), n_outputs))
                embed(net, inputs, scored, rows, batch)
                forward(net, scored, len(batch), view(back.noise, 0, (0,)), step)
                total += total_loss(net.loss, net.classifies, y, rows, batch)
                if split and plan.guide >= 0:
                    guide += total_loss(plan.guide, net.classifies, y, rows, batch)
            losses[epoch, split] = total

        if epoch == 0:
            continue
        if not np.isfinite(losses[epoch, 0] + losses[epoch, 1]):
            return epoch, best_epoch
        if guide <= best:
            best, best_epoch = guide, epoch
            copy(scored, kept)
        if epoch - best_epoch >= plan.patience or abs(losses[epoch, 0] - losses[epoch - 1, 0]) < plan.threshold:
            return epoch, best_epoch
    return plan.last_epoch, best_epoch
