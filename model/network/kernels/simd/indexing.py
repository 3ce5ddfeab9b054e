"""Spans, and the loads and stores that they stand for."""

import operator
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils, imputils
from numba.extending import lower_builtin
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.network.kernels.simd.registers import I64, Register, vector_type
from bpsearch.model.network.kernels.simd.vectors import Span, Spans, Vector, compiles, operand


def spans(array: Floats) -> Iterable[NDArray[np.intp]]:
    """Along the last axis."""
    return [np.arange(array.shape[-1])] if array.shape[-1] else []


def four_from(offset: int) -> NDArray[np.intp]:
    return offset + np.arange(4)


@compiles(spans, lambda array: Spans(array.dtype), (types.Array,))
def _spans(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    shape = cgutils.unpack_tuple(builder, context.make_array(signature.args[0])(context, builder, values[0]).shape)
    return cgutils.make_anonymous_struct(builder, [cgutils.alloca_once_value(builder, I64(0)), shape[-1]])


@lower_builtin("iternext", Spans)  # type: ignore[untyped-decorator]
@imputils.iternext_impl(imputils.RefType.UNTRACKED)  # type: ignore[untyped-decorator]
def _next_span(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    counter, stop = cgutils.unpack_tuple(builder, values[0])
    start = builder.load(counter)
    builder.store(builder.add(start, I64(signature.args[0].yield_type.lanes)), counter)
    result.set_valid(builder.icmp_signed("<", start, stop))
    result.yield_(cgutils.make_anonymous_struct(builder, [start, builder.sub(stop, start)]))


@compiles(four_from, lambda _: Span(None, 4), (types.Integer,))
def _four_from(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.make_anonymous_struct(builder, [values[0], I64(4)])


def _access(context: Any, builder: Any, signature: Any, values: Any, move: Callable[..., Any]) -> None:
    """Emits `move(register, address, mask)` twice, as a masked move is slow on many processors."""
    (array, span), (start, left) = signature.args[:2], cgutils.unpack_tuple(builder, values[1])
    assert array.ndim == 1 and array.is_contig, "a span indexes one contiguous row"
    register = Register(builder, array.dtype, span.lanes)
    address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [start])
    with builder.if_else(builder.icmp_signed(">=", left, I64(span.lanes)), likely=True) as (whole, part):
        with whole:
            move(register, address, None)
        with part:
            move(register, address, register.mask(left))


@compiles(operator.getitem, lambda array, span: Vector(array.dtype, span.lanes), (types.Array, Span))
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    loaded = cgutils.alloca_once(builder, vector_type(signature.return_type.dtype, signature.return_type.lanes))
    _access(context, builder, signature, values, lambda register, *at: builder.store(register.load(*at), loaded))
    return cgutils.make_anonymous_struct(builder, [builder.load(loaded), builder.extract_value(values[1], 1)])


@compiles(operator.setitem, lambda *_: types.none, (types.Array, Span, Vector), (types.Array, Span, types.Number))
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, span, kind = signature.args
    value = operand(context, builder, Vector(array.dtype, span.lanes), kind, values[2])
    _access(context, builder, signature, values, lambda register, *at: register.store(value, *at))
    return context.get_dummy_value()
