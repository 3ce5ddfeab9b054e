"""Gathers a labelled table's usable rows, for training and for scoring alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import Column, Role, Schema
from bpsearch.model.phrases import counted
from bpsearch.storage.tables import limits, roles
from bpsearch.storage.tables.cells import Cells, Texts, as_categories, as_texts, is_missing, keeps_digits
from bpsearch.storage.tables.fields import Field, FieldReader
from bpsearch.storage.tables.grid import Chunk, Grid

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計):?", re.IGNORECASE)


@dataclass(frozen=True)
class Unused:
    """A column that is not an input, typed as if it were."""

    role: Role
    """One of numeric, date and categorical."""
    values: NDArray[Any]
    """As in `Features`: float64 with NaN, or for categories int32 positions in `levels`."""
    levels: tuple[str, ...] = ()

    @staticmethod
    def of(field: Field, date_format: str | None) -> tuple["Unused", str | None]:
        """And the format of its dates. Cells that fit no other role are categories, so this never fails."""
        try:
            column = roles.infer_column(field, None, date_format)
            content = field.content(column)
        except InputError:
            content = as_categories(field.cells)
        if isinstance(content, Texts):
            return Unused("categorical", content.codes, tuple(content.levels)), None
        return Unused(column.role, content.copy()), column.date_format


@dataclass(frozen=True)
class Table:
    """The rows that have a target."""

    name: str
    schema: Schema
    features: Features
    targets: NDArray[Any]
    """float64 amounts, or int32 positions in `schema.labels`: -1 for a label that training never saw."""
    extra: dict[str, NDArray[np.float64]]
    """A value for each row by purpose: "group", "order_by" or "weight"."""
    rows: NDArray[np.intp]
    """The position of each row among the source's data rows, from 0."""
    missing: dict[str, int]
    """Missing cells by column, over all data rows."""
    reasons: dict[str, str]
    """Why each ignored column is ignored."""
    notes: list[str]
    omissions: list[str]
    """Those of the notes that say which rows or columns the reader left out."""
    lines: NDArray[np.intp]
    """Where the user finds each row: its line in a text file, or its row number elsewhere."""
    line_word: str
    """What messages call one of `lines`: "line" or "row"."""
    unused: dict[str, Unused]
    """The ignored columns that the source has, by name."""
    group_names: tuple[str, ...]
    """The text of each code in `extra["group"]`, by which groups compare between tables."""

    def place(self, row: int) -> str:
        """Such as "train.csv, line 625"."""
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def __len__(self) -> int:
        return len(self.rows)


class Gathered:
    """Columns in `numeric` become numbers chunk by chunk; other wanted ones stay cells, to be judged whole.

    The numbers are stored in one buffer with a stretch for each column, and `features` moves them together in place.
    So a large table is never in memory twice, and the pages of unused stretches are never touched.
    """

    def __init__(self, read: FieldReader, target: int, wanted: Sequence[int], numeric: Mapping[int, Column]) -> None:
        grid = self._grid = read.grid
        self._read, self._numeric = read, numeric
        capacity = grid.max_rows() if grid.max_rows else len(grid.head)
        limits.check_memory(grid.name, capacity, len(wanted))
        self._buffer = np.empty((len(wanted), capacity))
        self._stretches = dict(zip(sorted(wanted, key=target.__eq__), self._buffer, strict=True))
        self._parts: dict[int, list[Cells]] = {position: [] for position in wanted if position not in numeric}
        self.missing = dict.fromkeys(read.decimals, 0)
        self.notes: list[str] = []
        self._group_names: tuple[str, ...] = ()
        masks, lines, n_rows = [], [], 0
        hints = {position: read.decimals[position] for position in numeric}
        for chunk, following in pairwise(chain(grid.chunks(hints), [None])):
            assert chunk is not None
            usable = self._add(chunk, target, n_rows, last=following is None)
            masks.append(usable)
            lines.append(chunk.lines[usable])
            n_rows += len(lines[-1])
        self.rows, self._lines = np.flatnonzero(np.concatenate(masks)), np.concatenate(lines)
        name = grid.names[target]
        if not n_rows:
            raise InputError(f"{grid.name} has no rows{f' with a value for {name!r}' if len(grid.head) else ''}.")
        if self.missing[target]:
            self.notes.append(f"Left out {counted(self.missing[target], 'row')} with no value for {name!r}.")

    def _add(self, chunk: Chunk, target: int, start: int, last: bool) -> NDArray[np.bool_]:
        usable = ~is_missing(self._read(chunk, target).cells)
        n_data = len(chunk) - (last and _ends_in_total(self._grid, chunk))
        if n_data < len(chunk):
            usable[-1] = False
            self.notes.append(f"Left out row {chunk.lines[-1]}, which holds totals.")
        for position in self.missing:
            field = self._read(chunk, position)
            self.missing[position] += int(np.count_nonzero(is_missing(field.cells)[:n_data]))
            if position in self._numeric:
                values = field.take(usable).values(self._numeric[position])
                self._stretches[position][start : start + len(values)] = values
            elif position in self._parts:
                self._parts[position].append(field.take(usable).cells)
        return usable

    def remainder(self, notes: list[str], unused: dict[str, Unused]) -> dict[str, Any]:
        """The fields of a `Table` that are the same for every kind."""
        return {
            "omissions": [note for note in notes if note.startswith(("Skipped", "Left out"))],
            "lines": self._lines,
            "line_word": "line" if self._grid.separator else "row",
            "unused": unused,
            "group_names": self._group_names,
        }

    def field(self, position: int) -> Field:
        cells: Cells
        if position in self._numeric:
            cells = self._stretches[position][: len(self.rows)]
        else:
            parts = self._parts[position]
            arrays = [part for part in parts if not isinstance(part, Texts)]
            exact = len({array.dtype for array in arrays}) == 1 or all(map(keeps_digits, arrays))
            cells = (
                np.concatenate(arrays) if exact and len(arrays) == len(parts) else Texts.join([*map(as_texts, parts)])
            )
        return Field(self._grid, self._grid.names[position], cells, self._lines, self._read.decimals[position])

    def features(self, contents: Iterator[Texts | NDArray[np.float64]]) -> Features:
        """Overwrites the fields, so contents must come in the order of `wanted`, and after every other use of them."""
        n_rows, n_numbers, categories = len(self.rows), 0, []
        for content in contents:
            if isinstance(content, Texts):
                categories.append(content)
            else:
                self._buffer[n_numbers, :n_rows] = content
                n_numbers += 1
        return assemble(self._buffer[:n_numbers, :n_rows].T, categories)

    def extra(self, purpose: str, field: Field, column: Column | None, date_format: str | None) -> NDArray[np.float64]:
        key = f"data.{purpose}"
        if (missing := is_missing(field.cells)).any():
            raise field.fault(missing, f"has no value, but every row needs one for {purpose}.", key)
        if purpose == "group":
            cells = as_categories(field.cells).sorted().codes if isinstance(field.cells, Texts) else field.cells
            _, firsts, codes = np.unique(cells, return_index=True, return_inverse=True)
            self._group_names = tuple(as_categories(field.cells[firsts]).tolist())
            return codes.astype(np.float64)
        if column is None or column.role not in ("numeric", "date"):
            column = roles.infer_column(field, "numeric" if roles.is_zero_padded(field) else None, date_format)
        if column.role == "categorical" or (purpose == "weight" and column.role == "date"):
            kind = "numbers" if purpose == "weight" else "numbers or dates"
            raise field.fault(~missing, f"will not do for {purpose}, which takes a column of {kind}.", key)
        values = field.values(column).copy()
        if purpose == "weight" and (values < 0).any():
            raise field.fault(values < 0, "is negative, and a weight cannot be.", key)
        if purpose == "weight" and not values.any():
            raise InputError(f"Every weight in column {field.name!r} of {field.grid.name} is 0.", key)
        return values


def assemble(numbers: NDArray[np.float64], categories: Sequence[Texts]) -> Features:
    codes = np.empty((len(numbers), len(categories)), np.int32, order="F")
    for position, texts in enumerate(categories):
        codes[:, position] = texts.codes
    return Features(numbers, codes, tuple(tuple(texts.levels) for texts in categories))


def _ends_in_total(grid: Grid, last: Chunk) -> bool:
    """Whether the last row has a word such as `Total` in one of its first columns, where no other row has it.

    In a large table, the rows of the first and last chunks stand for all.
    """
    chunks = [last] if last is grid.head else [grid.head, last]
    for position in range(min(3, len(grid.names)) if sum(map(len, chunks)) > 3 else 0):
        texts = last.column(position)
        if isinstance(texts, Texts) and (code := texts.codes[-1]) >= 0 and _TOTAL.fullmatch(texts.levels[code].strip()):
            seen = Texts.join([as_texts(chunk.column(position)) for chunk in chunks])
            return bool(seen.counts()[seen.codes[-1]] == 1)
    return False
