"""Update rules and learning-rate schedules. With gradient g, rate r, momentum b and weight decay d:

sgd    m = b m + g                              p = (1 - r d) p - r m
adamw  m = b m + g,  v = c v + g^2 + eps^2      p = (1 - r d) p - r m' / sqrt(v')

where m' and v' are the sums m and v as weighted means (Loshchilov and Hutter 2019, arXiv 1711.05101). Only weight
matrices decay, and c is 0.95 as in RealMLP (arXiv 2407.04491) where Adam has 0.999.
"""

import math

from bpsearch.model.arrays import Floats
from bpsearch.model.network.kernels.jit import stage
from bpsearch.model.network.kernels.matrices import view
from bpsearch.model.network.kernels.records import ADAMW, COSINE, EXPONENTIAL, Plan, Update
from bpsearch.model.network.kernels.simd import inverse_root, spans

BETA2 = 0.95
EPSILON = 1e-8
# Added to every gradient. Values that only decay would end as denormal numbers, which are slow on many processors.
_TRICKLE = 1e-20
_FEWEST_SAMPLES, _LONGEST_STRIDE = 16, 8


@stage
def rate_at(plan: Plan, epoch: int, progress: float) -> float:
    """`progress` is the share of all steps done at the middle of this one."""
    if plan.schedule == COSINE:
        return plan.rate * (1 + math.cos(math.pi * progress)) / 2
    return plan.rate * plan.rate_decay**epoch if plan.schedule == EXPONENTIAL else plan.rate


@stage
def apply_gradient(update: Update, parameters: Floats, gradient: Floats, rate: float) -> None:
    b, counts, adaptive = update.momentum, update.counts, update.optimiser == ADAMW
    counts[0], counts[1] = b * counts[0] + 1, BETA2 * counts[1] + 1
    to_means = math.sqrt(counts[1]) / counts[0] if adaptive else 1.0
    for run in range(len(update.run_rates)):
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


@stage
def update_average(update: Update, parameters: Floats, step: int) -> None:
    """Neighbouring steps differ little, so a long average takes in only some of them."""
    average, stride = update.average, min(int(update.average_steps) // _FEWEST_SAMPLES + 1, _LONGEST_STRIDE)
    if step % stride == 0:
        share = stride / min(step + stride, update.average_steps)
        for i in spans(average):
            average[i] += share * (parameters[i] - average[i])
