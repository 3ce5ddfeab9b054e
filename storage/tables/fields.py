"""A column's cells, with their place in the file, and their conversion once the column's role is known."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.schema import TIME_OF_DAY, Column
from bpsearch.storage.tables import dates, numbers
from bpsearch.storage.tables.cells import MISSING_WORDS, Cells, Texts, as_texts, category, is_missing, tidy, tidy_all
from bpsearch.storage.tables.grid import Chunk, Grid
from bpsearch.storage.tables.limits import MAX_MAGNITUDE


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

    def categories(self) -> Texts:
        return as_texts(self.cells).map(category).sorted()

    def values(self, column: Column) -> NDArray[np.float64]:
        return self._seconds(column.date_format or dates.ISO) if column.role == "date" else self._numbers(column)

    def _numbers(self, column: Column) -> NDArray[np.float64]:
        cells = self.cells
        if isinstance(cells, Texts) or cells.dtype.kind == "M":
            texts = as_texts(cells)
            levels = _level_numbers(texts, self.decimal, column.unit)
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
        if not isinstance(cells, Texts) and cells.dtype.kind == "M":
            seconds: NDArray[np.float64] = (cells.astype("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(
                1, "s"
            )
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


def _level_numbers(texts: Texts, decimal: str | None, unit: str = "") -> NDArray[np.float64]:
    values = numbers.parse_all(texts.levels, decimal, unit)
    if typed := [at for at, text in enumerate(texts.levels if texts.typed else ()) if text in texts.typed]:
        values[typed] = numbers.parse_all([texts.levels[at] for at in typed], ".")
    return values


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
    markers: Sequence[str]
    decimals: Mapping[int, str | None]

    def __call__(self, chunk: Chunk, position: int) -> Field:
        decimal = self.decimals[position]
        return Field(
            self.grid, self.grid.names[position], self._blanked(chunk.column(position), decimal), chunk.lines, decimal
        )

    @cached_property
    def _words(self) -> frozenset[str]:
        return MISSING_WORDS.union(map(tidy, self.markers))

    @cached_property
    def _numbers(self) -> NDArray[np.float64]:
        values = numbers.parse_all(self.markers, ".")
        return values[~np.isnan(values)]

    def _blanked(self, cells: Cells, decimal: str | None) -> Cells:
        if not isinstance(cells, Texts):
            if self.markers and cells.dtype.kind == "M":
                return np.where(np.isin(as_texts(cells).tolist(), self.markers), np.datetime64("NaT"), cells)
            markers = self._numbers.astype(cells.dtype) if cells.dtype.kind == "f" else self._numbers
            return (
                np.where(marked, np.nan, cells) if len(markers) and (marked := np.isin(cells, markers)).any() else cells
            )
        words, names = self._words, tidy_all(cells.levels)
        texts = cells.renamed(names if words.isdisjoint(names) else [None if text in words else text for text in names])
        if len(self._numbers) and (marked := np.isin(_level_numbers(texts, decimal), self._numbers)).any():
            return texts.renamed([None if drop else text for text, drop in zip(texts.levels, marked, strict=True)])
        return texts


def decimal_marks(grid: Grid, chosen: str | None, usual: Mapping[int, str | None]) -> dict[int, str | None]:
    """The mark of each column in `usual`: the user's, or the one it shows, or its usual one, or else the table's."""
    if chosen:
        return dict.fromkeys(usual, chosen)
    columns = {position: grid.head.column(position) for position in usual}
    texts = {at: _marked(cells) for at, cells in columns.items() if isinstance(cells, Texts)}
    shown = {position: numbers.decimal_shown(levels) for position, levels in texts.items()}
    marks = set(shown.values()) - {None}
    if marks == {","} and grid.separator in (",", None):
        marks.add(".")  # Such a table may well mix both.
    if marks:
        fallback = marks.pop() if len(marks) == 1 else None
    else:
        commas = any("," in text and numbers.parse(text.strip()) for levels in texts.values() for text in levels[:20])
        fallback = None if grid.separator == ";" or (commas and grid.separator != ",") else "."
    # Where one column has given up its usual mark, `1,234` in another could mean either, and so is left to the user.
    doubted = {usual[at] for at, mark in shown.items() if mark and usual[at] and mark != usual[at]}
    return {at: shown.get(at) or (None if mark in doubted else mark or fallback) for at, mark in usual.items()}


def _marked(texts: Texts) -> list[str]:
    """Enough of the texts with a point or a comma to tell which is the decimal mark; the telling ones first."""

    def marked(telling: bool) -> Iterator[str]:
        for text in islice(texts.levels, 20_000):
            if ("." in text or "," in text) and text not in texts.typed:
                may_be_thousands = text.rstrip()[-4:-3] in ".," and text.lstrip(" -")[:1] != "0"
                if may_be_thousands != telling:
                    yield text

    return list(islice(chain(marked(telling=True), marked(telling=False)), 50))
