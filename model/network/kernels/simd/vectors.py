"""The Numba types of a vector and of the span that indexes it."""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin, models, register_model

from bpsearch.model.network.kernels.simd.registers import I64, Register, lanes, vector_type


class Lanes(types.Type):  # type: ignore[misc]
    """At run time a pair, whose second part counts the numbers from the first lane to the end of the axis."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{type(self).__name__}({dtype}, {lanes})")


class Vector(Lanes):
    pass


class Span(Lanes):
    pass


class Spans(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self, dtype: Any) -> None:
        super().__init__(f"Spans({dtype})", Span(dtype, lanes(dtype)))


def _pair_model(first: Callable[[Any], Any], manager: Any, kind: Any) -> Any:
    return models.PrimitiveModel(manager, kind, ir.LiteralStructType([first(kind), I64]))


register_model(Vector)(partial(_pair_model, lambda kind: vector_type(kind.dtype, kind.lanes)))
register_model(Span)(partial(_pair_model, lambda _: I64))
register_model(Spans)(partial(_pair_model, lambda _: I64.as_pointer()))


def compiles(function: Any, result: Callable[..., Any], *patterns: tuple[type, ...]) -> Callable[[Any], Any]:
    """Has the decorated code stand for `function`, on arguments of these classes. `result` gives its type."""

    @infer_global(function)
    class Template(AbstractTemplate):  # type: ignore[misc]
        def generic(self, arguments: Any, _: Any) -> Any:
            fits = any(len(p) == len(arguments) and all(map(isinstance, arguments, p)) for p in patterns)
            return result(*arguments)(*arguments) if fits else None

    def register(emit: Any) -> Any:
        for pattern in patterns:
            lower_builtin(function, *pattern)(emit)
        return emit

    return register


def operand(context: Any, builder: Any, wanted: Vector, kind: Any, value: Any) -> Any:
    """A vector's numbers, a span's positions, or a number in every lane."""
    if isinstance(kind, Vector):
        return builder.extract_value(value, 0)
    register = Register(builder, wanted.dtype, wanted.lanes)
    if isinstance(kind, Span):
        start = operand(context, builder, wanted, types.intp, builder.extract_value(value, 0))
        return builder.fadd(start, register.type(list(range(wanted.lanes))))
    return register.splat(context.cast(builder, value, kind, wanted.dtype))
