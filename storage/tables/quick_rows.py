"""Reads rows to predict for from Python, where a call may hold one row or millions.

A table's fixed costs would dwarf the prediction of one row. So plain numbers pass straight through here, and any other
cell of a single row is read as a column of its own, whose result is remembered.
"""

import weakref
from collections.abc import Callable, Mapping
from datetime import date
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import MISSING_CODE, Features
from bpsearch.model.inputs.schema import Schema
from bpsearch.storage.tables.applying import positional_names, read_batches
from bpsearch.storage.tables.cells import Field, Markers, Texts, contents, largest, spell
from bpsearch.storage.tables.formats import Source
from bpsearch.storage.tables.limits import MAX_MAGNITUDE
from bpsearch.storage.tables.options import ReadOptions

_SCALARS = (str, int, float, date, type(None))
_ONE_LINE, _ONE_CODE = np.ones(1, np.intp), np.zeros(1, np.int32)


class _QuickReader:
    """Returns None for anything unusual, faults included, and leaves it to the general reader."""

    def __init__(self, schema: Schema) -> None:
        self._columns = {column.name: column for column in schema.columns}
        self._numbers, self._coded, self._numeric = schema.numbers, schema.coded, set(schema.names("numeric"))
        self._names, self._markers = positional_names(schema), Markers(schema.missing)
        self._cell = lru_cache(maxsize=10_000, typed=True)(self._read_cell)
        self._usable = not any(
            column.percent or column.role == "exposure" or "%Y-%d" in (column.date_format or "")
            for column in schema.columns
            if column.role != "target"
        )
        """In those columns, a typed value does not simply stand for itself."""
        self._inputs: dict[int, slice | list[int]] = {}
        """Their positions in a matrix of each width, if all are numbers. A slice copies nothing."""
        for width, names in self._names.items() if len(self._numeric) == len(schema.inputs) else ():
            at = [position for position, name in enumerate(names) if name in self._numeric]
            self._inputs[width] = slice(at[0], at[-1] + 1) if at and at[-1] - at[0] < len(at) else at

    def read(self, source: Source) -> Features | None:
        if not self._usable:
            return None
        if type(source) is dict:
            return self._row(source)
        if type(source) is list and len(source) == 1 and type(source[0]) is dict:
            return self._row(source[0])
        if type(source) is np.ndarray:
            return self._matrix(source[None] if source.ndim == 1 else source)
        if hasattr(source, "columns") and hasattr(source, "describe") and getattr(source, "shape", (0,))[0] == 1:
            return self._frame_row(source)
        return None

    def _frame_row(self, frame: Any) -> Features | None:
        is_pandas = hasattr(frame, "iloc")
        names = frame.columns.tolist() if is_pandas else frame.columns
        row = dict(zip(names, frame.to_numpy(object)[0].tolist() if is_pandas else frame.row(0), strict=True))
        # A float32 category is spelled differently once it is a Python float.
        respelled = any(type(cell := row.get(name)) is float and cell == cell for name in self._coded)
        return self._row(row) if len(row) == len(names) and not respelled else None

    def _matrix(self, matrix: NDArray[Any]) -> Features | None:
        if matrix.ndim != 2 or (width := matrix.shape[1]) not in self._names:
            return None
        if self._inputs and matrix.dtype.kind in "fiub":
            values = np.asarray(self._markers.blank(matrix[:, self._inputs[width]]), np.float64)
            no_codes = np.empty((len(values), 0), np.int32)
            return Features(values, no_codes, ()) if largest(values) <= MAX_MAGNITUDE else None
        is_row = len(matrix) == 1 and matrix.dtype in (object, np.float64)
        return self._row(dict(zip(self._names[width], matrix[0].tolist(), strict=True))) if is_row else None

    def _row(self, row: Mapping[str, Any]) -> Features | None:
        values = []
        try:
            for name in self._numbers:
                if name not in self._numeric:
                    values.append(self._cell(name, row[name]))
                elif (value := row[name]) is None or value in self._markers.numbers:
                    values.append(np.nan)
                elif isinstance(value, float | int) and not abs(value) > MAX_MAGNITUDE:
                    values.append(value)
                else:
                    return None
            levels = tuple([self._cell(name, row[name]) for name in self._coded])
        except (InputError, KeyError, TypeError, ValueError):  # A fault, a lacking name, or a column for a cell.
            return None
        codes = [0 if level else MISSING_CODE for level in levels]
        return Features(np.array([values], np.float64), np.array([codes], np.int32), levels)

    def _read_cell(self, name: str, value: object) -> Any:
        """A date's seconds, or a category's levels."""
        if not isinstance(value, _SCALARS):
            raise TypeError(value)
        column = self._columns[name]
        cells = self._markers.blank(Texts(_ONE_CODE, [spell(value)]), column.decimal, column.not_missing)
        (content,) = contents([Field(column, cells, _ONE_LINE)])
        return tuple(content.levels) if isinstance(content, Texts) else content[0]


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
