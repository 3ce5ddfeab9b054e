"""Elementary functions of a vector, written out since the C library takes one number at a time."""

import math
from typing import Any

import numpy as np

from bpsearch.model.network.kernels.jit import inlined, specialised
from bpsearch.model.network.kernels.simd.arithmetic import power_of_two

_LIMIT = 60  # Keeps results, and products of them, clear of overflow and of slow denormal numbers.
_LOG2_E = 1 / math.log(2)
_LN2_HIGH = 355 / 512  # Has few enough bits that its multiples are exact.
_LN2_LOW = math.log(2) - _LN2_HIGH


def _series(r: Any) -> Any:
    last, second_last, *others = (1 / math.factorial(k) for k in range(7 if r.dtype.bitwidth == 32 else 13, 1, -1))
    terms = tuple(others)

    def horner(r: Any) -> Any:
        total = last * r + second_last
        for term in terms:
            total = total * r + term
        return total * (r * r) + r

    return horner


@specialised(_series)
def _expm1_near_zero(r: Any) -> Any:
    return np.expm1(r)


@inlined
def _split(x: Any) -> Any:
    """`2**k` and `exp(r) - 1` for `x = k ln 2 + r`: both `exp(x)` and `exp(x) - 1` follow without cancellation."""
    x = np.where(x < -_LIMIT, -_LIMIT, x)
    x = np.where(x > _LIMIT, _LIMIT, x)
    k = np.rint(x * _LOG2_E)
    return power_of_two(k), _expm1_near_zero(x - k * _LN2_HIGH - k * _LN2_LOW)


@inlined
def exp(x: Any) -> Any:
    power, rest = _split(x)
    return power * rest + power


@inlined
def sigmoid(x: Any) -> Any:
    return 1 / (1 + exp(-x))


@inlined
def rough_sigmoid(x: Any) -> Any:
    """To 2 parts in 10,000, which is finer than bfloat16, in half the time."""
    power = x * -_LOG2_E
    power = np.where(power < -_LIMIT, -_LIMIT, power)
    power = np.where(power > _LIMIT, _LIMIT, power)
    whole = np.rint(power)
    r = power - whole
    two_to_the_r = ((0.0550 * r + 0.2422) * r + 0.69328) * r + 1  # A cubic fitted between -0.5 and 0.5.
    return 1 / (1 + power_of_two(whole) * two_to_the_r)


@inlined
def rough_sine(turns: Any) -> Any:
    """Of an angle in whole turns, to within 0.0003."""
    r = turns - np.rint(turns)
    square = r * r
    return r * (6.27863546 + square * (-41.09373075 + square * (77.93034984 - 56.08639622 * square)))


@inlined
def tanh(x: Any) -> Any:
    power, rest = _split(2 * x)
    exp_minus_one = power * rest + (power - 1)
    return exp_minus_one / (exp_minus_one + 2)
