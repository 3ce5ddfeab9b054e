"""Operators and functions of vectors."""

import operator
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from bpsearch.model.network.kernels.simd.registers import I32, Register
from bpsearch.model.network.kernels.simd.vectors import Lanes, Vector, compiles, operand


def power_of_two(whole: Any) -> Any:
    return np.exp2(whole)


def inverse_root(x: Any) -> Any:
    """Compiled, this is the processor's estimate, refined to nearly float32."""
    return 1 / np.sqrt(x)


def paired(first: Any, second: Any) -> Any:
    """Two float32 vectors as one of bfloat16 pairs."""
    raise TypeError("only compiled code has pairs")


def _elementwise(function: Any, n_arguments: int, instructions: Callable[..., Any]) -> None:
    def result(*arguments: Any) -> Vector:
        return next(Vector(kind.dtype, kind.lanes) for kind in arguments if isinstance(kind, Lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wanted, arguments = signature.return_type, list(zip(signature.args, values, strict=True))
        operands = [operand(context, builder, wanted, *argument) for argument in arguments]
        left = next(builder.extract_value(value, 1) for kind, value in arguments if isinstance(kind, Lanes))
        value = instructions(Register(builder, wanted.dtype, wanted.lanes), *operands)
        return cgutils.make_anonymous_struct(builder, [value, left])

    patterns = [pattern for pattern in product([Lanes, types.Number], repeat=n_arguments) if Lanes in pattern]
    compiles(function, result, *patterns)(emit)


def _reduction(function: Any, neutral: float, combine: Callable[..., Any]) -> None:
    @compiles(function, lambda vector: vector.dtype, (Vector,))
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        r = Register(builder, signature.args[0].dtype, signature.args[0].lanes)
        x, left = cgutils.unpack_tuple(builder, values[0])
        x = builder.select(r.mask(left), x, r.type(neutral))
        for bit in reversed(range(r.lanes.bit_length() - 1)):  # Each round halves the lanes that differ.
            x = combine(r, x, r.shuffle(x, x, [lane ^ 1 << bit for lane in range(r.lanes)]))
        return builder.extract_element(x, I32(0))


def _arithmetic(instruction: str, r: Register, a: Any, b: Any) -> Any:
    return getattr(r.builder, instruction)(a, b)


def _comparison(sign: str, r: Register, a: Any, b: Any) -> Any:
    return r.builder.select(r.builder.fcmp_ordered(sign, a, b), r.type(1), r.type(0))


def _where(r: Register, condition: Any, a: Any, b: Any) -> Any:
    return r.builder.select(r.builder.fcmp_unordered("!=", condition, r.type(0)), a, b)


def _power_of_two(r: Register, whole: Any) -> Any:
    """The sum leaves the result's exponent in the lowest bits, from where a shift moves it into place."""
    real = np.finfo(np.float32 if r.type.element == ir.FloatType() else np.float64)
    bits = ir.VectorType(ir.IntType(real.bits), r.lanes)
    exponent = r.builder.bitcast(r.builder.fadd(whole, r.type(2.0**real.nmant + real.maxexp - 1)), bits)
    return r.builder.bitcast(r.builder.shl(exponent, bits(real.nmant)), r.type)


def _inverse_root(r: Register, x: Any) -> Any:
    return r.builder.fdiv(r.type(1), r.apply("sqrt", x, flags=("afn", "ninf")), flags=("arcp", "afn"))


def _paired(r: Register, first: Any, second: Any) -> Any:
    """A bfloat16 is the upper half of a float32. Adding half of its last place first rounds to the nearest."""
    words = ir.VectorType(I32, r.lanes)
    first, second = (r.builder.add(r.builder.bitcast(x, words), words(0x8000)) for x in (first, second))
    low, high = r.builder.lshr(first, words(16)), r.builder.and_(second, words(0xFFFF_0000))
    return r.builder.bitcast(r.builder.or_(low, high), r.type)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _in_place in ("", "i"):
        _elementwise(getattr(operator, _in_place + _name), 2, partial(_arithmetic, _instruction))
for _operator, _sign in {operator.lt: "<", operator.gt: ">", operator.eq: "=="}.items():
    _elementwise(_operator, 2, partial(_comparison, _sign))
_elementwise(operator.neg, 1, lambda r, x: r.builder.fneg(x))
_elementwise(np.where, 3, _where)
_elementwise(np.zeros_like, 1, lambda r, _: r.type(0))
_elementwise(np.rint, 1, lambda r, x: r.apply("rint", x))
_elementwise(power_of_two, 1, _power_of_two)
_elementwise(inverse_root, 1, _inverse_root)
_elementwise(paired, 2, _paired)
_reduction(np.sum, 0, partial(_arithmetic, "fadd"))
_reduction(np.max, -np.inf, lambda r, a, b: _where(r, _comparison(">", r, a, b), a, b))
