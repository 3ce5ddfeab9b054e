"""An encoder's numbers in C. Mirrors `model.inputs.encoder` and `model.inputs.derived`."""

from collections.abc import Callable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.derived.crosses import Cross
from bpsearch.model.inputs.derived.pairs import OPERATIONS, Pair
from bpsearch.model.inputs.encoder import FAR, Encoder, NumberScale
from bpsearch.storage.exports.c.columns import Columns
from bpsearch.storage.exports.c.program import CannotMirror, Program
from bpsearch.storage.exports.c.text import quoted

_COARSEST = 0.01  # The gap between neighbouring floats, as a share of a column's spread.
_NEGLIGIBLE = 1e-6  # Of a scaled number.


def suits_float(number: NumberScale) -> bool:
    """Whether a float tells the column's values apart. It cannot for timestamps within one hour."""
    size, limits = max(abs(number.centre), abs(number.fill)), np.finfo(np.float32)
    is_in_range = max(size, number.scale) < float(limits.max) and not 0 < number.scale < float(limits.tiny)
    return is_in_range and float(np.spacing(np.float32(size))) * number.scale <= _COARSEST


class Numbers:
    """Each kind of number has a method, which writes some of that kind to `x`."""

    def __init__(self, p: Program, columns: Columns, encoder: Encoder) -> None:
        self._p, self._columns, self._encoder = p, columns, encoder

    def write(self, wanted: NDArray[np.bool_], buffer: str) -> None:
        """The `wanted` ones among the encoder's numbers, one after another."""
        e, start = self._encoder, 0
        kinds: list[tuple[Callable[[list[Any], str], None], Sequence[Any]]] = [
            (self._scaled, range(len(e.numbers))),
            (self._flags, e.flagged),
            (self._waves, [(column, period, phase) for column, period in e.cycles for phase in (0, 0.25)]),
            (self._pairs, e.pairs),
            *((self._cross, [(cross, values) for values in cross.inputs]) for cross in e.crosses),
        ]
        for write, numbers in kinds:
            chosen, wanted = list(compress(numbers, wanted)), wanted[len(numbers) :]
            if chosen:
                write(chosen, self._p.buffer(buffer, len(chosen), start))
            start += len(chosen)

    def _scaled(self, columns: list[int], x: str) -> None:
        """Scaling comes first, so that the other steps work on small numbers. A step with no effect is left out."""
        p, n, numbers = self._p, len(columns), [self._encoder.numbers[j] for j in columns]
        positions = p.integers("columns", self._positions(columns))
        centres, scales = np.array([(number.centre, number.scale) for number in numbers]).T
        tables = positions, p.floats("centres", centres), p.floats("scales", scales)
        p.call("standardise", x, self._columns.numbers, *tables, n)
        remainders = (centres.astype(np.float32) - centres) * scales
        if np.abs(remainders).max() > _NEGLIGIBLE:
            p.call("add", x, p.floats("remainders_of_centres", remainders), n)
        fills, lows, highs = (np.array([(each.fill, each.low, each.high) for each in numbers]).T - centres) * scales
        if ((scales > 0) & (highs - lows < FAR)).any():
            p.call("clip", x, p.floats("lows", lows), p.floats("highs", highs), n)
        if fills.any():
            p.call("fill_in", x, p.floats("fills", fills), n)
        p.call("limit", x, FAR, n)
        if self._encoder.squash:
            p.call("squash", x, n)

    def _flags(self, columns: list[int], x: str) -> None:
        flagged = self._p.integers("flagged", self._columns.positions(columns))
        self._p.call("flag", x, self._columns.numbers, flagged, len(columns))

    def _waves(self, waves: list[tuple[int, float, float]], x: str) -> None:
        p, (columns, periods, phases) = self._p, zip(*waves, strict=True)
        dates = p.integers("dates", self._columns.positions(columns))
        tables = dates, p.floats("periods", periods), p.floats("phases", phases)
        p.call("waves", x, self._columns.numbers, *tables, len(waves))

    def _pairs(self, pairs: list[Pair], x: str) -> None:
        p, operations = self._p, list(OPERATIONS)
        recipes = [
            (*self._positions([pair.left, pair.right]), operations.index(pair.operation), len(pair.knots))
            for pair in pairs
        ]
        knots = p.floats("knots_of_pairs", [knot for pair in pairs for knot in pair.knots])
        for pair in pairs:
            p.note(quoted(pair.name(self._columns.schema.numbers)))
        p.call("rank_pairs", x, self._columns.numbers, p.integers("pairs", recipes), knots, len(pairs))

    def _cross(self, inputs: list[tuple[Cross, tuple[float, ...]]], x: str) -> None:
        p, columns, cross = self._p, self._columns, inputs[0][0]
        p.note(quoted(cross.name(columns.schema.numbers, columns.schema.coded)))
        cell = p.counter("cell")
        for factor in cross.factors:
            if factor.edges:
                value = f"{columns.numbers}[{self._positions([factor.column])[0]}]"
                p.call("cross_number", cell, value, p.floats("edges", factor.edges), len(factor.edges))
            else:
                level = columns.level(factor.column, self._encoder.categories[factor.column])
                p.call("cross_category", cell, factor.size, *level)
        cells = p.table("cells", np.array(cross.cells, np.int64))
        table = p.floats("cell_inputs", np.transpose([values for _, values in inputs]))
        p.call("look_up_cell", x, len(inputs), cell, cells, len(cross.cells), table)

    def _positions(self, columns: list[int]) -> list[int]:
        """Of columns whose values are read."""
        for j in columns:
            if not suits_float(self._encoder.numbers[j]):
                cause = f"a float cannot tell the values of column {self._columns.schema.numbers[j]!r} apart"
                raise CannotMirror(cause, "Count them from a nearby origin or in another unit, or export to .onnx.")
        return self._columns.positions(columns)
