"""Update rules and learning-rate schedules. With gradient g, rate r, momentum b and weight decay d:

sgd    m = b m + g                                      p = (1 - r d) p - r m
adamw  m = b m + (1 - b) g,  v = c v + (1 - c) g^2      p = (1 - r d) p - r m' / (sqrt(v') + eps)

where m' and v' are corrected for starting at zero (Loshchilov and Hutter 2019, arXiv 1711.05101). Only weight matrices
decay, and c is 0.95 as in RealMLP (arXiv 2407.04491) where Adam has 0.999.
"""

import math
from typing import Any

import numpy as np

from bpsearch.model.kernels.jit import inlined, kernel
from bpsearch.model.kernels.matrices import view
from bpsearch.model.kernels.records import ADAMW, COSINE, EXPONENTIAL, ZERO, Plan, Update
from bpsearch.model.layout import Floats

BETA2 = 0.95
EPSILON = 1e-8
_TINY = np.float32(1e-30)


@inlined
def _flushed(x: Any) -> Any:
    """Values that only decay end as denormal numbers, on which many processors are a hundred times slower."""
    return ZERO if abs(x) < _TINY else x


@inlined
def _start_bias(decay: float, step: int) -> float:
    """How far an average that began at zero has grown. The power is skipped once it is below rounding."""
    return 1 - decay ** (step + 1) if step * (1 - decay) < 40 else 1.0


@kernel
def rate_at(plan: Plan, epoch: int, progress: float) -> float:
    """`progress` is the share of all steps done at the middle of this one."""
    if progress < plan.warmup:
        return plan.rate * progress / plan.warmup
    if plan.schedule == COSINE:
        return plan.rate * (1 + math.cos(math.pi * (progress - plan.warmup) / (1 - plan.warmup))) / 2
    return plan.rate * plan.rate_decay**epoch if plan.schedule == EXPONENTIAL else plan.rate


@kernel
def apply_gradient(update: Update, parameters: Floats, gradient: Floats, rate: float, step: int) -> None:
    real = parameters.dtype.type
    b, c = real(update.momentum), real(BETA2)
    not_b, not_c, eps = real(1 - update.momentum), real(1 - BETA2), real(EPSILON)
    mean_bias = square_bias = 1.0
    if update.optimiser == ADAMW:
        mean_bias, square_bias = _start_bias(update.momentum, step), _start_bias(BETA2, step)
    for run in range(len(update.run_rates)):
        start, size = update.runs[run], (update.runs[run + 1] - update.runs[run],)
        p, g = view(parameters, start, size), view(gradient, start, size)
        m, v = view(update.mean, start, size), view(update.mean_square, start, size)
        r = real(rate * update.run_rates[run] * math.sqrt(square_bias) / mean_bias)
        kept = real(1 - rate * update.weight_decay if run == 0 else 1)
        if update.optimiser == ADAMW:
            for i in range(len(p)):
                mean, square = _flushed(b * m[i] + not_b * g[i]), not_c * g[i] * g[i] + (c * v[i] + _TINY)
                m[i], v[i], p[i] = mean, square, _flushed(kept * p[i] - r * mean / (np.sqrt(square) + eps))
        else:
            for i in range(len(p)):
                mean = _flushed(b * m[i] + g[i])
                m[i], p[i] = mean, _flushed(kept * p[i] - r * mean)
    share = real(1 / min(step + 1, update.average_steps))
    for i in range(len(update.average)):
        update.average[i] = _flushed(update.average[i] + share * (parameters[i] - update.average[i]))
