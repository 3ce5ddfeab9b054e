"""Update rules and learning-rate schedules. With gradient g, rate r, momentum b and weight decay d:

sgd    m = b m + g                              p = (1 - r d) p - r m
adamw  m = b m + g,  v = c v + g^2 + eps^2      p = (1 - r d) p - r m' / sqrt(v')

where m' and v' are the sums m and v as weighted means (Loshchilov and Hutter 2019, arXiv 1711.05101). Only weight
matrices decay, and c is 0.95 as in RealMLP (arXiv 2407.04491) where Adam has 0.999.

A vector in a table is updated only by the steps that look it up. Momentum would reach it late, so it takes the whole
effect of a gradient at once. Its numbers share one v, which ages only at those steps.
"""

import math

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.network.architecture import D_EMBEDDING
from bpsearch.model.network.kernels.jit import inlined, kernel, stage
from bpsearch.model.network.kernels.matrices import view
from bpsearch.model.network.kernels.records import ADAMW, COSINE, EXPONENTIAL, Course, Lookups, Update
from bpsearch.model.network.kernels.simd import four_from, inverse_root, spans

BETA2 = 0.95
EPSILON = 1e-8
# Added to every gradient. Values that only decay would end as denormal numbers, which are slow on many processors.
_TRICKLE = 1e-20
_FEWEST_SAMPLES, _LONGEST_STRIDE = 16, 32


@stage
def rate_at(course: Course, epoch: int, progress: float) -> float:
    """`progress` is the share of all steps done at the middle of this one."""
    if course.schedule == COSINE:
        return course.rate * (1 + math.cos(math.pi * progress)) / 2
    return course.rate * course.rate_decay**epoch if course.schedule == EXPONENTIAL else course.rate


@stage
def apply_gradient(update: Update, parameters: Floats, gradient: Floats, rate: float) -> None:
    b, counts, adaptive = update.momentum, update.counts, update.optimiser == ADAMW
    counts[0], counts[1] = b * counts[0] + 1, BETA2 * counts[1] + 1
    to_means = math.sqrt(counts[1]) / counts[0] if adaptive else 1.0
    for run in range(len(update.runs) - 1):
        start, size = update.runs[run], (update.runs[run + 1] - update.runs[run],)
        p, g = view(parameters, start, size), view(gradient, start, size)
        m, v = view(update.sums, start, size), view(update.square_sums, start, size)
        r, kept = rate * update.run_rates[run] * to_means, 1 - rate * update.weight_decay if run == 0 else 1.0
        for i in spans(p):
            slope, before = g[i], p[i]
            change = m[i] = b * m[i] + (slope + _TRICKLE)
            if adaptive:
                squares = v[i] = BETA2 * v[i] + (slope * slope + EPSILON * EPSILON)
                change = change * inverse_root(squares)
            p[i] = kept * before - r * change


@kernel
def update_tables(update: Update, lookups: Lookups, n: int, parameters: Floats, gradient: Floats, rate: float) -> None:
    """Update the vectors that a batch of `n` rows looked up, and clear their gradient."""
    adaptive = update.optimiser == ADAMW
    rate *= update.run_rates[-1] if adaptive else update.run_rates[-1] / (1 - update.momentum)
    for source in lookups.sources:
        for i in range(n if source.table >= 0 else 0):
            for column in range(source.column, source.column + lookups.counts[i, source.column]):
                start = source.table + lookups.codes[i, column] * source.width
                p, g = view(parameters, start, (source.width,)), view(gradient, start, (source.width,))
                square = _mean_square(g)
                if square == 0:  # An earlier row of the batch had the same level.
                    continue
                r = rate
                if adaptive:
                    v = view(update.square_sums, start, (2,))  # The sum, and the total weight of its terms.
                    v[0], v[1] = BETA2 * v[0] + square + EPSILON * EPSILON, BETA2 * v[1] + 1
                    r *= math.sqrt(v[1] / v[0])
                for k in range(0, source.width, D_EMBEDDING):
                    p[four_from(k)] -= r * g[four_from(k)]
                    g[four_from(k)] = 0


@inlined
def _mean_square(vector: Floats) -> float:
    squares = np.zeros_like(vector[four_from(0)])
    for k in range(0, len(vector), D_EMBEDDING):
        squares += vector[four_from(k)] * vector[four_from(k)]
    return float(np.sum(squares) / len(vector))


@stage
def update_average(update: Update, parameters: Floats, step: int) -> None:
    """Neighbouring steps differ little, so a long average takes in only some of them."""
    average = update.average[: update.runs[-1]]
    stride = min(int(update.average_steps) // _FEWEST_SAMPLES + 1, _LONGEST_STRIDE)
    if step % stride == 0:
        share = stride / min(step + stride, update.average_steps)
        for i in spans(average):
            average[i] += share * (parameters[i] - average[i])


@stage
def average_tables(update: Update, parameters: Floats, epoch: int, steps_per_epoch: int) -> None:
    """Once an epoch, since most of a table's vectors change no more often."""
    average, tables = update.average[update.runs[-1] :], parameters[update.runs[-1] :]
    share = max(1 / epoch, min(steps_per_epoch / update.average_steps, 1.0))
    for i in spans(average):
        average[i] += share * (tables[i] - average[i])
