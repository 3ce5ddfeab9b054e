"""Elementary functions. In float32 they are written out, since LLVM cannot vectorise a call to the C library."""

import math
from typing import Any

import numpy as np
from numba import types

from bpsearch.model.kernels.jit import inlined, specialised
from bpsearch.model.kernels.records import ONE, TWO

_LIMIT = np.float32(60)  # Keeps results, and products of them, clear of overflow and of slow denormal numbers.
_LOG2_E = np.float32(1 / math.log(2))
_LN2_HIGH = np.float32(355 / 512)  # Has few enough bits that its multiples are exact.
_LN2_LOW = np.float32(math.log(2) - 355 / 512)
_ROUNDER = np.float32(1.5 * 2**23 + 127)  # Adding this leaves round(x) + 127, a float's exponent, in the lowest bits.
_C2, _C3, _C4, _C5, _C6, _C7 = (np.float32(1 / math.factorial(k)) for k in range(2, 8))


def _vectorisable_split(x: Any) -> Any:
    def in_float32(x: Any) -> Any:
        x = _LIMIT if x > _LIMIT else x
        x = -_LIMIT if x < -_LIMIT else x
        shifted = np.float32(x * _LOG2_E + _ROUNDER)
        k = shifted - _ROUNDER
        r = x - k * _LN2_HIGH - k * _LN2_LOW
        power = np.int32(shifted.view(np.int32) << 23).view(np.float32)
        return power, r + r * r * (_C2 + r * (_C3 + r * (_C4 + r * (_C5 + r * (_C6 + r * _C7)))))

    return in_float32 if x == types.float32 else _split


@specialised(_vectorisable_split)
def _split(x: Any) -> Any:
    """`2**k` and `exp(r) - 1` for `x = k ln 2 + r`: both `exp(x)` and `exp(x) - 1` follow without cancellation."""
    x = np.minimum(np.maximum(x, -_LIMIT), _LIMIT)
    k = np.rint(x / math.log(2))
    return np.exp2(k), np.expm1(x - k * math.log(2))


@inlined
def exp(x: Any) -> Any:
    power, rest = _split(x)
    return power * rest + power


@inlined
def sigmoid(x: Any) -> Any:
    return ONE / (ONE + exp(-x))


@inlined
def tanh(x: Any) -> Any:
    power, rest = _split(TWO * x)
    exp_minus_one = power * rest + (power - ONE)
    return exp_minus_one / (exp_minus_one + TWO)
