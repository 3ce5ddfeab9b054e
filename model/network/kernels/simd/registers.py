"""This processor's vector registers, and the LLVM instructions that work on one."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, codegen, config

_FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else codegen.get_host_cpu_features()
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
N_REGISTERS = 16 if "+sse2" in _FEATURES and VECTOR_BYTES < 64 else 32
FAST_BFLOAT16 = "+avx512bf16" in _FEATURES and "+sse4a" in _FEATURES
"""The second feature marks AMD's processors. On Intel's, these products are slower than float32's."""

I32, I64 = ir.IntType(32), ir.IntType(64)


def lanes(dtype: Any) -> int:
    """How many numbers of this Numba type fill a register."""
    return int(VECTOR_BYTES * 8 // dtype.bitwidth)


def vector_type(dtype: Any, lanes: int) -> Any:
    return ir.VectorType(ir.FloatType() if dtype.bitwidth == 32 else ir.DoubleType(), lanes)


def call(builder: Any, name: str, returns: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments, fastmath=flags)


class Register:
    def __init__(self, builder: Any, dtype: Any, lanes: int) -> None:
        self.builder, self.lanes, self.type = builder, lanes, vector_type(dtype, lanes)
        self._suffix = f"v{lanes}f{dtype.bitwidth}"

    def apply(self, name: str, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
        return call(self.builder, f"llvm.{name}.{self._suffix}", self.type, *arguments, flags=flags)

    def shuffle(self, a: Any, b: Any, order: list[int]) -> Any:
        return self.builder.shuffle_vector(a, b, ir.VectorType(I32, self.lanes)(order))

    def splat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, self.lanes)(ir.Undefined)
        return self.shuffle(self.builder.insert_element(empty, scalar, I32(0)), empty, [0] * self.lanes)

    def multiply_add(self, a: Any, b: Any, total: Any) -> Any:
        return self.apply("fmuladd", a, b, total)

    def add_products_of_pairs(self, a: Any, b: Any, total: Any) -> Any:
        """Each lane of `a` and of `b` holds two bfloat16 numbers."""
        a, b = (self.builder.bitcast(pairs, ir.VectorType(I32, self.lanes)) for pairs in (a, b))
        return call(self.builder, "llvm.x86.avx512bf16.dpbf16ps.512", self.type, total, a, b)

    def mask(self, count: Any) -> Any:
        """The first `count` lanes."""
        counting = ir.VectorType(I32, self.lanes)(list(range(self.lanes)))
        return self.builder.icmp_signed("<", counting, self.splat(self.builder.trunc(count, I32)))

    def load(self, address: Any, mask: Any = None) -> Any:
        address = self.builder.bitcast(address, self.type.as_pointer())
        if mask is None:
            return self.builder.load(address, align=1)
        name = f"llvm.masked.load.{self._suffix}.p0"
        return call(self.builder, name, self.type, address, I32(1), mask, self.type(None))

    def store(self, value: Any, address: Any, mask: Any = None) -> None:
        address = self.builder.bitcast(address, self.type.as_pointer())
        if mask is None:
            self.builder.store(value, address, align=1)
        else:
            call(self.builder, f"llvm.masked.store.{self._suffix}.p0", ir.VoidType(), value, address, I32(1), mask)
