"""The few steps that Numba cannot be coaxed into: views without bookkeeping, and tiles held in vector registers.

Each function here runs at compile time and tells LLVM which instructions to emit, for whatever processor this is.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import intrinsic

_FEATURES = config.CPU_FEATURES if config.CPU_FEATURES is not None else codegen.get_host_cpu_features()
VECTOR_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx" in _FEATURES else 16
# A tile's sums must all fit in registers, of which x86 has 16 before AVX-512, and Arm has 32.
TILE_ROWS, TILE_VECTORS = (4, 3) if "+sse2" in _FEATURES and VECTOR_BYTES < 64 else (8, 2)

_I32, _I64 = ir.IntType(32), ir.IntType(64)


def lanes(dtype: Any) -> int:
    """How many numbers of this Numba type fill a vector register."""
    return int(VECTOR_BYTES * 8 // dtype.bitwidth)


class _Matrix:
    """Emits loads and stores of one register's worth of a matrix row."""

    def __init__(self, context: Any, builder: Any, numba_type: Any, value: Any) -> None:
        self.context, self.builder, self.type = context, builder, numba_type
        self.array = context.make_array(numba_type)(context, builder, value)
        self.shape = cgutils.unpack_tuple(builder, self.array.shape)
        self.lanes = lanes(numba_type.dtype)
        self.vector = ir.VectorType(context.get_value_type(numba_type.dtype), self.lanes)
        self.suffix = f"v{self.lanes}f{numba_type.dtype.bitwidth}"

    def address(self, row: Any, column: Any) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.type, self.array, [row, column])

    def splat(self, scalar: Any) -> Any:
        empty = ir.VectorType(scalar.type, self.lanes)(ir.Undefined)
        first = self.builder.insert_element(empty, scalar, _I32(0))
        return self.builder.shuffle_vector(first, empty, ir.VectorType(_I32, self.lanes)(None))

    def mask(self, column: Any) -> Any:
        """Which lanes, starting at `column`, lie inside a row."""
        left = self.splat(self.builder.trunc(self.builder.sub(self.shape[1], column), _I32))
        return self.builder.icmp_signed("<", ir.VectorType(_I32, self.lanes)(list(range(self.lanes))), left)

    def load(self, row: Any, column: Any, mask: Any = None) -> Any:
        address = self.builder.bitcast(self.address(row, column), self.vector.as_pointer())
        if mask is None:
            return self.builder.load(address, align=1)
        return self.call("masked.load", self.vector, address, _I32(1), mask, self.vector(None))

    def store(self, value: Any, row: Any, column: Any, mask: Any = None) -> None:
        address = self.builder.bitcast(self.address(row, column), self.vector.as_pointer())
        if mask is None:
            self.builder.store(value, address, align=1)
        else:
            self.call("masked.store", ir.VoidType(), value, address, _I32(1), mask)

    def call(self, name: str, returns: Any, *arguments: Any) -> Any:
        name = f"llvm.{name}.{self.suffix}" + (".p0" if name.startswith("masked") else "")
        return _call(self.builder, name, returns, arguments)

    def rows(self, first: Any, count: int) -> list[Any]:
        """`count` rows from `first`. Past the end the last row repeats, which is harmless and needs no branch."""
        last = self.builder.sub(self.shape[0], _I64(1))
        wanted = [self.builder.add(first, _I64(offset)) for offset in range(count)]
        return [self.builder.select(self.builder.icmp_signed("<", row, last), row, last) for row in wanted]


def _call(builder: Any, name: str, returns: Any, arguments: Any) -> Any:
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), arguments)


def _fetch(builder: Any, address: Any) -> None:
    arguments = [builder.bitcast(address, cgutils.voidptr_t), _I32(0), _I32(3), _I32(1)]  # Data, to be read soon.
    _call(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)


def _matrices(context: Any, builder: Any, signature: Any, values: Any) -> list[_Matrix]:
    return [_Matrix(context, builder, *pair) for pair in zip(signature.args, values, strict=False)]


def _view(_: Any, buffer: Any, offset: Any, shape: Any) -> Any:
    result = types.Array(buffer.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(buffer)(context, builder, values[0])
        sizes = cgutils.unpack_tuple(builder, values[2])
        item = _I64(buffer.dtype.bitwidth // 8)
        strides = [*(builder.mul(size, item) for size in sizes[1:]), item]
        array = context.make_array(result)(context, builder)
        data = builder.gep(source.data, [values[1]])
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return array._getvalue()

    return result(buffer, types.intp, types.UniTuple(types.intp, len(shape))), emit


def _product_tile(_: Any, a: Any, b: Any, out: Any, start: Any, i: Any, j: Any, height: Any, width: Any) -> Any:
    """`out = start + a @ b` for `height` rows from `i` and `width` vectors from `j`; width 0 is one partial vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, b, out = _matrices(context, builder, signature, values[:3])
        rows = out.rows(values[4], height.literal_value)
        columns = [builder.add(values[5], _I64(v * out.lanes)) for v in range(max(width.literal_value, 1))]
        mask = None if width.literal_value else out.mask(columns[0])
        initial = [[out.vector(None)] * len(columns)] * len(rows)
        if start != types.none:
            first = _Matrix(context, builder, start, values[3])
            initial = [[first.load(row, c, mask) for c in columns] for row in first.rows(values[4], len(rows))]
        sums = [[cgutils.alloca_once_value(builder, value) for value in row] for row in initial]
        with cgutils.for_range(builder, a.shape[1]) as k:
            if a.type.layout == "F":  # Each step reads another row of memory, which the processor cannot foresee.
                _fetch(builder, a.address(builder.add(rows[0], _I64(2 * a.lanes)), k.index))
            b_row = [b.load(k.index, column, mask) for column in columns]
            for row, row_sums in zip(rows, sums, strict=True):
                factor = a.splat(builder.load(a.address(row, k.index)))
                for part, total in zip(b_row, row_sums, strict=True):
                    builder.store(out.call("fmuladd", out.vector, factor, part, builder.load(total)), total)
        for row, row_sums in zip(rows, sums, strict=True):
            for column, total in zip(columns, row_sums, strict=True):
                out.store(builder.load(total), row, column, mask)

    return types.void(a, b, out, start, types.intp, types.intp, height, width), emit


def _transpose_tile(_: Any, a: Any, out: Any, i: Any, j: Any) -> Any:
    """`out = a.T` for the square of `a` at row `i` and column `j` whose side is one vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, out = _matrices(context, builder, signature, values[:2])
        (i, j), side = values[2:], a.lanes
        square = [a.load(row, j, a.mask(j)) for row in a.rows(i, side)]
        zipped = [lane + second for lane in range(side) for second in (0, side)]
        halves = [ir.VectorType(_I32, side)(half) for half in (zipped[:side], zipped[side:])]
        for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles transpose a square.
            square = [
                builder.shuffle_vector(square[r], square[r + side // 2], h) for r in range(side // 2) for h in halves
            ]
        for row, vector in reversed(list(zip(out.rows(j, side), square, strict=True))):  # The true last row wins.
            out.store(vector, row, i, out.mask(i))

    return types.void(a, out, types.intp, types.intp), emit


def _copy_tile(_: Any, a: Any, out: Any, j: Any) -> Any:
    """`out = a` for one vector of the first row, from column `j`."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        a, out = _matrices(context, builder, signature, values[:2])
        mask = out.mask(values[2])
        out.store(a.load(_I64(0), values[2], mask), _I64(0), values[2], mask)

    return types.void(a, out, types.intp), emit


def _prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = builder.gep(context.make_array(array)(context, builder, values[0]).data, [values[1]])
        _fetch(builder, address)

    return types.void(array, types.intp), emit


prefetch = intrinsic(_prefetch)
view = intrinsic(_view)
product_tile = intrinsic(prefer_literal=True)(_product_tile)
transpose_tile = intrinsic(_transpose_tile)
copy_tile = intrinsic(_copy_tile)
