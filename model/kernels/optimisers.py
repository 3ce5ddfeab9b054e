"""Update rules and learning-rate schedules. With gradient g, rate r, momentum b and weight decay d:

sgd    m = b m + g                                      p = (1 - r d) p - r m
adamw  m = b m + (1 - b) g,  v = c v + (1 - c) g^2      p = (1 - r d) p - r m' / sqrt(v' + eps^2)

where m' and v' are corrected for starting at zero (Loshchilov and Hutter 2019, arXiv 1711.05101). Only weight matrices
decay, and c is 0.95 as in RealMLP (arXiv 2407.04491) where Adam has 0.999.
"""

import math
from typing import Any

import numpy as np

from bpsearch.model.kernels.jit import approximate, inlined, stage
from bpsearch.model.kernels.matrices import view
from bpsearch.model.kernels.records import ADAMW, COSINE, EXPONENTIAL, ONE, ZERO, Plan, Update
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


@stage
def rate_at(plan: Plan, epoch: int, progress: float) -> float:
    """`progress` is the share of all steps done at the middle of this one."""
    if plan.schedule == COSINE:
        return plan.rate * (1 + math.cos(math.pi * progress)) / 2
    return plan.rate * plan.rate_decay**epoch if plan.schedule == EXPONENTIAL else plan.rate


@approximate
def _adamw(p: Floats, g: Floats, m: Floats, v: Floats, r: Any, b: Any, kept: Any) -> None:
    real = p.dtype.type
    c, not_c, not_b, eps_squared = real(BETA2), real(1 - BETA2), ONE - b, real(EPSILON**2)
    for i in range(len(p)):
        mean, square = _flushed(b * m[i] + not_b * g[i]), c * v[i] + not_c * (g[i] * g[i] + eps_squared)
        m[i], v[i], p[i] = mean, square, _flushed(kept * p[i] - r * mean / np.sqrt(square))


@inlined
def _sgd(p: Floats, g: Floats, m: Floats, r: Any, b: Any, kept: Any) -> None:
    for i in range(len(p)):
        mean = _flushed(b * m[i] + g[i])
        m[i], p[i] = mean, _flushed(kept * p[i] - r * mean)


@stage
def apply_gradient(update: Update, parameters: Floats, gradient: Floats, rate: float, step: int) -> None:
    real = parameters.dtype.type
    b = real(update.momentum)
    mean_bias = square_bias = 1.0
    if update.optimiser == ADAMW:
        mean_bias, square_bias = _start_bias(update.momentum, step), _start_bias(BETA2, step)
    for run in range(len(update.run_rates)):
        start, size = update.runs[run], (update.runs[run + 1] - update.runs[run],)
        if not size[0]:
            continue
        p, g = view(parameters, start, size), view(gradient, start, size)
        m, v = view(update.mean, start, size), view(update.mean_square, start, size)
        r = real(rate * update.run_rates[run] * math.sqrt(square_bias) / mean_bias)
        kept = real(1 - rate * update.weight_decay if run == 0 else 1)
        if update.optimiser == ADAMW:
            _adamw(p, g, m, v, r, b, kept)
        else:
            _sgd(p, g, m, r, b, kept)
    share = real(1 / min(step + 1, update.average_steps))
    for i in range(len(update.average)):
        update.average[i] = _flushed(update.average[i] + share * (parameters[i] - update.average[i]))
