"""Periodic embeddings (Gorishniy, Rubachev and Babenko 2022, arXiv 2203.05556), as a way to train piecewise ones.

At each knot x of a number, part `p` of its embedding is

    sum over waves of  amplitude[p] * sin(2 pi (frequency * x + phase))

Training moves the waves, and redraws the pieces from them after each step. The paper evaluates the waves at every cell.
Here the trained network is an ordinary piecewise one, so prediction and exports know nothing of waves.
"""

import math

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.network.architecture import AMPLITUDES, D_EMBEDDING, FREQUENCY, NO_KNOT, PHASE
from bpsearch.model.network.kernels.jit import inlined, kernel
from bpsearch.model.network.kernels.matrices import clear, view
from bpsearch.model.network.kernels.simd import spans
from bpsearch.model.network.kernels.simd.elementary import rough_sine


@kernel
def draw_pieces(waves: Floats, knots: Floats, rises: Floats) -> None:
    """`rises` begins with the numbers' embeddings."""
    for column in range(len(waves)):
        own, n_knots = waves[column], _count(knots[column])
        values = view(rises, column * knots.shape[1] * D_EMBEDDING, (n_knots, D_EMBEDDING))
        clear(view(values, 0, (values.size,)))
        for w in spans(own):
            for k in range(n_knots):
                sine = rough_sine(own[FREQUENCY][w] * knots[column, k] + own[PHASE][w])
                for part in range(D_EMBEDDING):
                    values[k, part] += np.sum(own[AMPLITUDES + part][w] * sine)
        for k in range(n_knots - 1, 0, -1):
            for part in range(D_EMBEDDING):
                values[k, part] -= values[k - 1, part]


@kernel
def waves_backward(waves: Floats, knots: Floats, d_rises: Floats, d_waves: Floats) -> None:
    """From the gradient of the rises, which is used up, to that of the waves."""
    clear(view(d_waves, 0, (d_waves.size,)))
    for column in range(len(waves)):
        own, d_own, n_knots = waves[column], d_waves[column], _count(knots[column])
        d_values = view(d_rises, column * knots.shape[1] * D_EMBEDDING, (n_knots, D_EMBEDDING))
        for k in range(n_knots - 1):
            for part in range(D_EMBEDDING):
                d_values[k, part] -= d_values[k + 1, part]
        for w in spans(own):
            for k in range(n_knots):
                angle = own[FREQUENCY][w] * knots[column, k] + own[PHASE][w]
                sine, d_sine = rough_sine(angle), np.zeros_like(angle)
                for part in range(D_EMBEDDING):
                    d_own[AMPLITUDES + part][w] += d_values[k, part] * sine
                    d_sine += d_values[k, part] * own[AMPLITUDES + part][w]
                d_angle = d_sine * rough_sine(angle + 0.25) * (2 * math.pi)
                d_own[FREQUENCY][w] += d_angle * knots[column, k]
                d_own[PHASE][w] += d_angle


@inlined
def _count(knots: Floats) -> int:
    """Without the padding."""
    count = len(knots)
    while knots[count - 1] > NO_KNOT / 2:
        count -= 1
    return count
