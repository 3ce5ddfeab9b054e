"""The steps on matrices that Numba cannot be coaxed into: views without bookkeeping, and tiles held in registers."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bpsearch.model.network.kernels.simd.registers import I32, I64, N_REGISTERS, Register, call, lanes

TILE_ROWS, TILE_VECTORS = (8, 2) if N_REGISTERS == 32 else (4, 3)  # A tile's sums must all fit in registers.


class _Matrix:
    def __init__(self, context: Any, builder: Any, kind: Any, value: Any) -> None:
        self.context, self.builder, self.kind = context, builder, kind
        self.array = context.make_array(kind)(context, builder, value)
        self.shape = cgutils.unpack_tuple(builder, self.array.shape)

    def at(self, row: Any, column: Any) -> Any:
        return cgutils.get_item_pointer(self.context, self.builder, self.kind, self.array, [row, column])

    def rows(self, first: Any, count: int) -> list[Any]:
        """`count` rows from `first`. Past the end the last row repeats, which is harmless and needs no branch."""
        last = self.builder.sub(self.shape[0], I64(1))
        wanted = [self.builder.add(first, I64(offset)) for offset in range(count)]
        return [self.builder.select(self.builder.icmp_signed("<", row, last), row, last) for row in wanted]


def _matrices(context: Any, builder: Any, signature: Any, values: Any) -> list[_Matrix]:
    return [_Matrix(context, builder, *pair) for pair in zip(signature.args, values, strict=False)]


def _fetch(builder: Any, address: Any) -> None:
    hints = I32(0), I32(3), I32(1)  # Data, to be read soon.
    call(builder, "llvm.prefetch.p0", ir.VoidType(), builder.bitcast(address, cgutils.voidptr_t), *hints)


def _view(_: Any, buffer: Any, offset: Any, shape: Any) -> Any:
    result = types.Array(buffer.dtype, len(shape), "C")

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        source = context.make_array(buffer)(context, builder, values[0])
        sizes = cgutils.unpack_tuple(builder, values[2])
        item = I64(buffer.dtype.bitwidth // 8)
        strides = [*(builder.mul(size, item) for size in sizes[1:]), item]
        array = context.make_array(result)(context, builder)
        data = builder.gep(source.data, [values[1]])
        context.populate_array(array, data=data, shape=sizes, strides=strides, itemsize=item, meminfo=None)
        return array._getvalue()

    return result(buffer, types.intp, types.UniTuple(types.intp, len(shape))), emit


def _product_tile(
    _: Any, a: Any, b: Any, out: Any, start: Any, i: Any, j: Any, height: Any, width: Any, partial: Any
) -> Any:
    """`out = start + a @ b` for `height` rows from `i` and `width` vectors from `j`, the last perhaps `partial`.

    `a` and `b` may both hold pairs of bfloat16, and may have columns to spare.
    """
    dtype, in_pairs = out.dtype, a.dtype == types.uint32

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (a, b, out), (i, j) = _matrices(context, builder, signature, values[:3]), values[4:6]
        r, rows = Register(builder, dtype, lanes(dtype)), out.rows(i, height.literal_value)
        columns = [builder.add(j, I64(v * r.lanes)) for v in range(width.literal_value)]
        last_mask = r.mask(builder.sub(out.shape[1], columns[-1])) if partial.literal_value else None
        parts = [(column, last_mask if column is columns[-1] else None) for column in columns]
        initial = [[r.type(None)] * len(columns)] * len(rows)
        if start != types.none:
            first = _Matrix(context, builder, start, values[3])
            initial = [[r.load(first.at(row, c), mask) for c, mask in parts] for row in first.rows(i, len(rows))]
        sums = [[cgutils.alloca_once_value(builder, value) for value in row] for row in initial]
        multiply_add = r.add_products_of_pairs if in_pairs else r.multiply_add
        with cgutils.for_range(builder, b.shape[0]) as k:
            if a.kind.layout == "F":  # Each step reads another row of memory, which the processor cannot foresee.
                _fetch(builder, a.at(builder.add(rows[0], I64(2 * r.lanes)), k.index))
            b_row = [r.load(b.at(k.index, column), mask) for column, mask in parts]
            for row, row_sums in zip(rows, sums, strict=True):
                factor = r.splat(builder.load(a.at(row, k.index)))
                for part, total in zip(b_row, row_sums, strict=True):
                    builder.store(multiply_add(factor, part, builder.load(total)), total)
        for row, row_sums in zip(rows, sums, strict=True):
            for (column, mask), total in zip(parts, row_sums, strict=True):
                r.store(builder.load(total), out.at(row, column), mask)

    return types.void(a, b, out, start, types.intp, types.intp, height, width, partial), emit


def _transpose_tile(_: Any, a: Any, out: Any, i: Any, j: Any) -> Any:
    """`out = a.T` for the square of `a` at row `i` and column `j` whose side is one vector."""
    dtype, side = a.dtype, lanes(a.dtype)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        (a, out), (i, j) = _matrices(context, builder, signature, values[:2]), values[2:]
        r = Register(builder, dtype, side)
        square = [r.load(a.at(row, j), r.mask(builder.sub(a.shape[1], j))) for row in a.rows(i, side)]
        zipped = [lane + second for lane in range(side) for second in (0, side)]
        halves = zipped[:side], zipped[side:]
        for _ in range(side.bit_length() - 1):  # log2(side) perfect shuffles transpose a square.
            square = [r.shuffle(square[k], square[k + side // 2], half) for k in range(side // 2) for half in halves]
        for row, vector in reversed(list(zip(out.rows(j, side), square, strict=True))):  # The true last row wins.
            r.store(vector, out.at(row, i), r.mask(builder.sub(out.shape[1], i)))

    return types.void(a, out, types.intp, types.intp), emit


view = intrinsic(_view)
product_tile = intrinsic(prefer_literal=True)(_product_tile)
transpose_tile = intrinsic(_transpose_tile)
