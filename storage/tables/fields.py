"""A column's cells, with their place in the file, and their conversion once the column's role is known."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import CODED_ROLES, TIME_OF_DAY, Column
from bpsearch.storage.tables import dates, numbers
from bpsearch.storage.tables.cells import (
    Cells,
    Texts,
    as_categories,
    as_texts,
    holds_dates,
    is_missing,
)
from bpsearch.storage.tables.grid import Chunk, Grid
from bpsearch.storage.tables.limits import MAX_MAGNITUDE
from bpsearch.storage.tables.markers import Markers


def setting(key: str, *values: str) -> str:
    """A line for the study file."""
    return f"{key} = {json.dumps(values, ensure_ascii=False)}"


@dataclass(frozen=True)
class Field:
    """Its texts are tidy, and its missing cells are `MISSING_CODE`, NaN or NaT."""

    grid: Grid
    name: str
    cells: Cells
    lines: NDArray[np.intp]
    decimal: str | None

    def take(self, rows: NDArray[np.bool_]) -> "Field":
        return self if rows.all() else replace(self, cells=self.cells[rows], lines=self.lines[rows])

    def fault(self, rows: NDArray[np.bool_], problem: str, key: str | None) -> InputError:
        """An error about the first of these rows. `{missing}` in the problem is the setting that blanks its value."""
        row = int(rows.argmax())
        value = as_texts(self.cells[row : row + 1]).tolist()[0][:80]
        place = f"{self.grid.name}, {'line' if self.grid.separator else 'row'} {self.lines[row]}, column {self.name!r}"
        problem = problem.replace("{missing}", setting("missing", value))
        return InputError(f"{place}: {repr(value) if value else 'the cell'} {problem}", key)

    def content(self, column: Column) -> Texts | NDArray[np.float64]:
        return as_categories(self.cells) if column.role in CODED_ROLES else self.values(column)

    def values(self, column: Column) -> NDArray[np.float64]:
        return self._seconds(column.date_format or dates.ISO) if column.role == "date" else self._numbers(column)

    def _numbers(self, column: Column) -> NDArray[np.float64]:
        cells = self.cells
        if isinstance(cells, Texts) or holds_dates(cells):
            texts = as_texts(cells)
            levels = numbers.parse_levels(texts, self.decimal, column.unit)
            for at in np.flatnonzero(np.isnan(levels)).tolist():
                levels[at] = {"true": 1, "false": 0}.get(texts.levels[at].lower(), np.nan)
            values = texts.spread(levels, np.nan, np.float64)
            if (strays := np.isnan(values) & ~is_missing(texts)).any():
                raise self._not_a_number(strays, texts.levels[texts.codes[strays.argmax()]], column)
        else:
            values = cells.astype(np.float64, copy=False)
        if not within_range(values):
            raise self.fault(
                np.abs(values) > MAX_MAGNITUDE,
                f"is infinite or too large: the limit is {MAX_MAGNITUDE:g}. Correct it, or set {{missing}}.",
                "data.missing",
            )
        return values

    def _not_a_number(self, strays: NDArray[np.bool_], text: str, column: Column) -> InputError:
        number = numbers.parse(text)
        if number and number.unit in ("", column.unit):
            problem = f"does not fit the decimal mark {self.decimal!r}" if self.decimal else "can be read in two ways"
            return self.fault(strays, f'{problem}. Correct it, or set decimal = "." or decimal = ",".', "data.decimal")
        otherwise = 'task = "classification"' if column.role == "target" else setting("categorical", self.name)
        return self.fault(
            strays,
            "is not a number, in a column of numbers. Correct it, or set {missing} if it means no value, "
            f"or train with {otherwise} if the column holds codes.",
            "data.missing",
        )

    def _seconds(self, pattern: str) -> NDArray[np.float64]:
        cells = self.cells
        if holds_dates(cells):
            since_1970 = cells.astype("datetime64[us]") - np.datetime64(0, "s")
            seconds: NDArray[np.float64] = since_1970 / np.timedelta64(1, "s")
            return seconds % 86_400 if pattern == TIME_OF_DAY else seconds
        texts = as_texts(cells)
        seconds = texts.spread(dates.parse_all(texts.levels, pattern), np.nan, np.float64)
        if (strays := np.isnan(seconds) & ~is_missing(texts)).any():
            raise self.fault(
                strays,
                f"is not a date of the form {pattern}. "
                "Correct it, set {missing} if it means no value, or set date_format.",
                "data.date_format",
            )
        return seconds


def within_range(values: NDArray[np.float64]) -> bool:
    """Ignores NaN, and copies nothing."""
    return bool(
        np.fmax.reduce(values, axis=None, initial=0) <= MAX_MAGNITUDE
        and np.fmin.reduce(values, axis=None, initial=0) >= -MAX_MAGNITUDE
    )


@dataclass(frozen=True)
class FieldReader:
    """Takes the fields out of a grid's chunks."""

    grid: Grid
    markers: Markers
    decimals: Mapping[int, str | None]

    def __call__(self, chunk: Chunk, position: int) -> Field:
        decimal = self.decimals[position]
        cells = self.markers.blank(chunk.column(position), decimal)
        return Field(self.grid, self.grid.names[position], cells, chunk.lines, decimal)
