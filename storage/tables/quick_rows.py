"""Reads rows to predict for from Python, where a call may hold one row or millions.

A numeric matrix and a single row of plain values skip the general reader, whose fixed costs would dwarf the prediction.
"""

import weakref
from collections.abc import Callable, Mapping
from datetime import date
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.features import MISSING_CODE, Features
from bpsearch.model.inputs.schema import CODED_ROLES, Schema
from bpsearch.storage.tables.applying import positional_names, read_batches
from bpsearch.storage.tables.cells import dates, numbers
from bpsearch.storage.tables.cells.fields import largest
from bpsearch.storage.tables.cells.missing import Markers
from bpsearch.storage.tables.cells.spelling import category, respeller, spell, tidy
from bpsearch.storage.tables.formats import Source
from bpsearch.storage.tables.limits import MAX_MAGNITUDE
from bpsearch.storage.tables.options import ReadOptions

_PLAIN_TYPES = {str, int, float, bool, type(None)}


class _QuickReader:
    """Each method returns None for anything unusual, faults included, and leaves it to the general reader."""

    def __init__(self, schema: Schema) -> None:
        self._numeric = [
            (each.name, each.date_format, each.first_year)
            for each in schema.columns
            if each.role in ("numeric", "date")
        ]
        self._categorical = {
            each.name: str if each.spellings is None else respeller(each.spellings)
            for each in schema.columns
            if each.role in CODED_ROLES
        }
        inputs = [each for each in schema.columns if each.role != "target"]
        self._usable = not any(each.percent or each.not_missing or each.role == "exposure" for each in inputs)
        self._names = positional_names(schema)
        markers = Markers(schema.missing)
        self._words, self._markers = markers.words, markers.numbers
        self._picks: dict[int, slice | list[int]] = {}
        if not schema.names("categorical", "text", "date"):
            numeric = set(schema.names("numeric"))
            for width, names in self._names.items():
                at = [position for position, name in enumerate(names) if name in numeric]
                self._picks[width] = slice(at[0], at[-1] + 1) if at and at[-1] - at[0] < len(at) else at

    def read(self, source: Source) -> Features | None:
        if not self._usable:
            return None
        if type(source) is dict:
            return self.row(source)
        if type(source) is list and len(source) == 1 and type(source[0]) is dict:
            return self.row(source[0])
        if type(source) is np.ndarray:
            return self.array(source)
        if hasattr(source, "columns") and hasattr(source, "describe") and getattr(source, "shape", (0,))[0] == 1:
            return self.frame_row(source)
        return None

    def frame_row(self, frame: Any) -> Features | None:
        """Taking a frame apart by columns costs far more than predicting its only row."""
        is_pandas = hasattr(frame, "iloc")
        names = frame.columns.tolist() if is_pandas else frame.columns
        row = dict(zip(names, frame.to_numpy(object)[0].tolist() if is_pandas else frame.row(0), strict=True))
        # A float32 category is spelled differently once it is a Python float.
        respelled = any(type(cell := row.get(name)) is float and cell == cell for name in self._categorical)
        others = set(map(type, row.values())) - _PLAIN_TYPES
        plain = set(map(type, names)) == {str} and all(issubclass(kind, date) for kind in others)
        return self.row(row) if plain and len(row) == len(names) and not respelled else None

    def array(self, array: NDArray[Any]) -> Features | None:
        matrix = array[None] if array.ndim == 1 else array
        if matrix.ndim != 2 or matrix.shape[1] not in self._names:
            return None
        if matrix.dtype.kind not in "fiub" or not self._picks or (self._markers and matrix.dtype != np.float64):
            plain = len(matrix) == 1 and matrix.dtype in (object, np.float64)
            return self.row(dict(zip(self._names[matrix.shape[1]], matrix[0].tolist(), strict=True))) if plain else None
        values = matrix[:, self._picks[matrix.shape[1]]].astype(np.float64, copy=False)
        if self._markers:
            values = np.where(np.isin(values, self._markers), np.nan, values)
        return Features(values, np.empty((len(values), 0), np.int32), ()) if largest(values) <= MAX_MAGNITUDE else None

    def row(self, row: Mapping[str, Any]) -> Features | None:
        values, levels = [], []
        for name, date_format, first_year in self._numeric:
            value = row.get(name, ...)
            if date_format and isinstance(value, date) and not date_format.startswith("%Y-%d"):
                value = str(value).removesuffix(" 00:00:00")  # ISO 8601, which every other format understands.
            if date_format and type(value) is str and tidy(value) not in self._words:
                if np.isnan(value := dates.parse_all([value], date_format, first_year)[0]):
                    return None
            elif value is not None and (
                date_format or not isinstance(value, float | int) or abs(value) > MAX_MAGNITUDE
            ):
                return None
            values.append(None if value in self._markers else value)
        for name, respell in self._categorical.items():
            value = row.get(name, ...)
            if value is not None and not isinstance(value, str | int | float):
                return None
            text = tidy(spell(value))
            if self._markers and numbers.is_number(text):
                return None
            levels.append(() if text in self._words else (respell(category(text)),))
        codes = np.array([[0 if level else MISSING_CODE for level in levels]], np.int32)
        return Features(np.array([values], np.float64), codes, tuple(levels))


_BY_SCHEMA: dict[int, _QuickReader] = {}
"""By identity, since hashing a schema takes as long as reading a row."""


def read_features(
    source: Source, schema: Schema, options: ReadOptions | None = None, tell: Callable[[str], None] = lambda note: None
) -> Features:
    """The result may share memory with the source. `tell` gets each note on the reading."""
    if (quick := _BY_SCHEMA.get(id(schema))) is None:
        quick = _BY_SCHEMA[id(schema)] = _QuickReader(schema)
        weakref.finalize(schema, _BY_SCHEMA.pop, id(schema), None)
    if options is None and (features := quick.read(source)) is not None:
        return features
    batches = list(read_batches(source, schema, options or ReadOptions()))
    for note in batches[-1].notes:
        tell(note)
    return Features.join([batch.features for batch in batches])
