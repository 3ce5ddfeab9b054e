"""The encoder in C: from the caller's arrays to scaled numbers and levels. Mirrors `model.inputs.encoder`."""

from collections import defaultdict
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.encoder import FAR, Encoder, Levels, NumberScale
from bpsearch.model.inputs.schema import Schema
from bpsearch.storage.exports.c.program import CannotMirror, Program
from bpsearch.storage.tables.cells import MISSING_WORDS, Markers, category

MISSING, UNKNOWN = -1, -2
"""Numbers for a category."""

_COARSEST = 0.01  # The gap between neighbouring floats, as a share of a column's spread.
_NEGLIGIBLE = 1e-6  # Of a scaled number.


def suits_float(number: NumberScale) -> bool:
    """Whether a float tells the column's values apart. It cannot for timestamps within one hour."""
    size, limits = max(abs(number.centre), abs(number.fill)), np.finfo(np.float32)
    is_in_range = max(size, number.scale) < float(limits.max) and not 0 < number.scale < float(limits.tiny)
    return is_in_range and float(np.spacing(np.float32(size))) * number.scale <= _COARSEST


class Columns:
    """The caller's `numbers` and `categories`, which all encoders share. Notes which of them are read."""

    def __init__(self, p: Program, schema: Schema, encoders: list[Encoder]) -> None:
        if texts := schema.names("text"):
            remedy = "Export it to .onnx, or leave that column out with data.ignore."
            raise CannotMirror(f"column {texts[0]!r} is free text, which it reads as words", remedy)
        self._p, self.schema, self._encoders = p, schema, encoders
        self._numbers = self._unmarked()
        self.used: set[str] = set()
        self.known: dict[int, list[str]] = defaultdict(list)
        """For each categorical column that is read, the names that its numbers stand for."""

    def encode_numbers(self, encoder: Encoder, wanted: NDArray[np.bool_], buffer: str) -> None:
        """Writes the `wanted` ones among the encoder's numbers, one after another."""
        p, (scaled, flags, waves) = self._p, np.split(wanted, np.cumsum([len(encoder.numbers), len(encoder.flagged)]))
        if scaled.any():
            self._scale(encoder, np.flatnonzero(scaled).tolist(), p.buffer(buffer, int(scaled.sum())))
        start = int(scaled.sum())
        if flagged := list(compress(encoder.flagged, flags)):
            x = p.buffer(buffer, len(flagged), start)
            p.call("flag", x, self._numbers, self._read("flagged", flagged), len(flagged))
        start += len(flagged)
        cycles = [(column, period, phase) for column, period in encoder.cycles for phase in (0, 0.25)]
        if cycles := list(compress(cycles, waves)):
            dates, periods, phases = zip(*cycles, strict=True)
            tables = self._read("dates", list(dates)), p.floats("periods", periods), p.floats("phases", phases)
            p.call("waves", p.buffer(buffer, len(cycles), start), self._numbers, *tables, len(cycles))

    def level(self, j: int, levels: Levels) -> tuple[str, str, int]:
        """The arguments of `level_of`, for a categorical column."""
        self.used.add(self.schema.coded[j])
        names = (name for encoder in self._encoders for name in encoder.categories[j].names if name)
        known = self.known[j] = list(dict.fromkeys(names))
        codes = [levels.other, *(levels.codes.get(name, levels.other) for name in ("", *known))]
        return f"categories[{j}]", self._p.integers("levels", codes), len(known)

    def find_category(self) -> None:
        """The body of the function that gives a text its number."""
        p, meanings = self._p, {(0, ""): MISSING}
        if any("" in encoder.categories[j].names for encoder in self._encoders for j in self.known):
            # Otherwise a missing cell has the effect of an unknown one, and its spellings would not earn their bytes.
            meanings |= {(0, word): MISSING for word in (*sorted(MISSING_WORDS), *self.schema.missing)}
        for j, names in self.known.items():
            for number, name in enumerate(names):
                spellings = (f"{name}.0", name.lower(), name.upper())
                meanings |= {(j, text): number for text in (name, *(s for s in spellings if category(s) == name))}
        texts = p.texts("spellings", [text for _, text in meanings])
        pairs = p.integers("meanings", [(j, number) for (j, _), number in meanings.items()])
        p.give("find_category", "column", "text", texts, pairs, len(meanings))

    def _unmarked(self) -> str:
        """With NaN for the user's own markers of a missing cell, such as -999."""
        p, markers, n = self._p, Markers(self.schema.missing).numbers, len(self.schema.numbers)
        if not (markers and n):
            return "numbers"
        p.call("unmark", p.buffer("unmarked", n), "numbers", n, p.floats("markers", markers), len(markers))
        return "unmarked"

    def _read(self, name: str, columns: list[int]) -> str:
        names = self.schema.numbers
        self.used.update(names[j] for j in columns)
        return self._p.integers(name, columns)

    def _scale(self, encoder: Encoder, columns: list[int], x: str) -> None:
        """Scaling comes first, so that the other steps work on small numbers. A step with no effect is left out."""
        p, n, numbers = self._p, len(columns), [encoder.numbers[j] for j in columns]
        for j in columns:
            if not suits_float(encoder.numbers[j]):
                cause = f"a float cannot tell the values of column {self.schema.numbers[j]!r} apart"
                raise CannotMirror(cause, "Count them from a nearby origin or in another unit, or export to .onnx.")
        centres, scales = np.array([(number.centre, number.scale) for number in numbers]).T
        tables = self._read("columns", columns), p.floats("centres", centres), p.floats("scales", scales)
        p.call("standardise", x, self._numbers, *tables, n)
        remainders = (centres.astype(np.float32) - centres) * scales
        if np.abs(remainders).max() > _NEGLIGIBLE:
            p.call("add", x, p.floats("remainders_of_centres", remainders), n)
        fills, lows, highs = (np.array([(each.fill, each.low, each.high) for each in numbers]).T - centres) * scales
        if ((scales > 0) & (highs - lows < FAR)).any():
            p.call("clip", x, p.floats("lows", lows), p.floats("highs", highs), n)
        if fills.any():
            p.call("fill_in", x, p.floats("fills", fills), n)
        p.call("limit", x, FAR, n)
        if encoder.squash:
            p.call("squash", x, n)
