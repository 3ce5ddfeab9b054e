"""Takes a grid's columns out as fields, and gathers a labelled table's usable rows, for training and scoring alike."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import Column, Schema
from bpsearch.model.phrases import counted, listing
from bpsearch.storage.tables import limits, roles
from bpsearch.storage.tables.cells.decimals import decimal_marks
from bpsearch.storage.tables.cells.fields import Content, Field, contents, setting
from bpsearch.storage.tables.cells.missing import POSSIBLE_NAMES, Markers
from bpsearch.storage.tables.cells.texts import Cells, Texts, as_categories, as_texts, is_missing, join_cells
from bpsearch.storage.tables.formats.arff import WEIGHT
from bpsearch.storage.tables.grid import Chunk, Grid, Omission
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.table import Table, Unused

_TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計):?", re.IGNORECASE)


class FieldReader:
    """Reads some columns of a grid. `columns` says what is known of each so far, by position."""

    def __init__(self, grid: Grid, columns: Mapping[int, Column], options: ReadOptions, skip_totals: bool) -> None:
        self.grid, self.options, self._markers = grid, options, Markers(options.missing)
        self._skip_totals = skip_totals
        marks = dict.fromkeys(columns, options.decimal)
        if not options.decimal:
            usual = {at: column.decimal for at, column in columns.items()}
            marks = decimal_marks({at: grid.head.column(at) for at in columns}, grid.separator, usual)
        self.columns = {at: column.model_copy(update={"decimal": marks[at]}) for at, column in columns.items()}

    def __call__(self, chunk: Chunk, at: int) -> Field:
        column = self.columns[at]
        cells = self._markers.blank(chunk.column(at), column.decimal, column.not_missing)
        return self.field(at, cells, chunk.lines).read_as()

    def field(self, at: int, cells: Cells, lines: NDArray[np.intp]) -> Field:
        return Field(self.columns[at], cells, lines, self.grid.name, self.grid.line_word, self.options.flags)

    def chunks(self, numeric: Collection[int]) -> Iterator[Chunk]:
        """Without a last row of totals. The columns in `numeric` may come as numbers."""
        hints = {at: self.columns[at].decimal for at in numeric}
        for chunk, following in pairwise(chain(self.grid.chunks(hints), [None])):
            assert chunk is not None
            if following is None and self._skip_totals and self._ends_in_total(chunk):
                self.grid.notes.append(
                    Omission(f"Left out {self.grid.line_word} {chunk.lines[-1]}, which holds totals.")
                )
                chunk = _without_last_row(chunk)
            yield chunk

    def _ends_in_total(self, last: Chunk) -> bool:
        """Whether the last row has a word such as `Total` in one of its first columns, where no other row has it.

        In a large table, the rows of the first and last chunks stand for all.
        """
        chunks = [last] if last is self.grid.head else [self.grid.head, last]
        for at in range(min(3, len(self.grid.names)) if sum(map(len, chunks)) > 3 else 0):
            texts = last.column(at)
            if isinstance(texts, Texts) and _TOTAL.fullmatch(texts[-1:].tolist()[0].strip()):
                seen = Texts.join([as_texts(chunk.column(at)) for chunk in chunks])
                return bool(seen.counts()[seen.codes[-1]] == 1)
        return False


def _without_last_row(chunk: Chunk) -> Chunk:
    return Chunk(lambda at: chunk.column(at)[:-1], chunk.lines[:-1])


class Gathered:
    """The rows that have a target. Columns in `numeric` become numbers chunk by chunk, and the others stay cells.

    The numbers are stored in one buffer with a stretch for each column, and `table` moves them together in place.
    So a large table is never in memory twice, and the pages of unused stretches are never touched.
    """

    def __init__(self, read: FieldReader, targets: Sequence[int], numeric: Collection[int]) -> None:
        grid, self._read = read.grid, read
        capacity = grid.max_rows() if grid.max_rows else len(grid.head)
        limits.check_memory(grid.name, capacity, len(read.columns))
        self._buffer = np.empty((len(read.columns), capacity))
        stretches = dict(zip(sorted(read.columns, key=targets.__contains__), self._buffer, strict=True))
        parts: dict[int, list[Cells]] = {at: [] for at in read.columns if at not in numeric}
        self.missing = dict.fromkeys(read.columns, 0)
        masks, lines, n_rows = [], [], 0
        for chunk in read.chunks(numeric):
            fields = {at: read(chunk, at) for at in read.columns}
            masks.append(usable := ~np.all([is_missing(fields[at].cells) for at in targets], axis=0))
            lines.append(chunk.lines[usable])
            start, n_rows = n_rows, n_rows + len(lines[-1])
            for at, values in zip(numeric, contents(fields[at].take(usable) for at in numeric), strict=True):
                stretches[at][start:n_rows] = np.asarray(values)
            for at, field in fields.items():
                self.missing[at] += int(np.count_nonzero(is_missing(field.cells)))
                if at in parts:
                    parts[at].append(field.take(usable).cells)
        kept, names = np.concatenate(masks), listing([grid.names[at] for at in targets])
        if not n_rows:
            raise InputError(f"{grid.name} has no rows{f' with a value for {names}' if len(grid.head) else ''}.")
        self.rows, self._lines, self.notes = np.flatnonzero(kept), np.concatenate(lines), list(grid.notes)
        self.fields = {
            at: read.field(at, join_cells(parts.pop(at)) if at in parts else stretches[at][:n_rows], self._lines)
            for at in read.columns
        }
        if n_rows < len(kept):
            advice = self._advice_on_markers(targets[0])
            self.notes.append(
                Omission(f"Left out {counted(len(kept) - n_rows, 'row')} with no value for {names}.{advice}")
            )

    def table(
        self,
        schema: Schema,
        inputs: Iterable[Content],
        targets: NDArray[Any],
        extra: Mapping[str, int],
        unused: dict[str, Unused],
        reasons: dict[str, str],
    ) -> Table:
        """Overwrites the fields. The inputs come in the order of the reader's columns."""
        grid, n_rows, n_numbers, categories = self._read.grid, len(self.rows), 0, []
        extras = {purpose: self._extra(purpose, self.fields[at]) for purpose, at in extra.items()}
        group_names: tuple[str, ...] = ()
        if "group" in extra:
            firsts = np.unique(extras["group"], return_index=True)[1]
            group_names = tuple(as_categories(self.fields[extra["group"]].cells[firsts]).tolist())
        for content in inputs:
            if isinstance(content, Texts):
                categories.append(content)
            else:
                self._buffer[n_numbers, :n_rows] = content
                n_numbers += 1
        features = assemble(self._buffer[:n_numbers, :n_rows].T, categories)
        missing = {self.fields[at].name: count for at, count in self.missing.items()}
        return Table(
            *(grid.name, schema, features, targets, extras, self.rows, missing, reasons, self.notes),
            *(self._lines, grid.line_word, unused, group_names),
        )

    def _advice_on_markers(self, target: int) -> str:
        typed = self._read.grid.head.column(target)
        holds_labels = isinstance(typed, Texts) and self._read.columns[target].role != "numeric"
        words = [word for word in POSSIBLE_NAMES if holds_labels and word in as_texts(typed).levels]
        return f" If {listing(words)} is a class, set {setting('not_missing', *words)}." if words else ""

    def _extra(self, purpose: str, field: Field) -> NDArray[np.float64]:
        key = f"data.{purpose}"
        if (missing := is_missing(field.cells)).any():
            raise field.fault(missing, f"has no value, but every row needs one for {purpose}.", key)
        if purpose == "group":
            cells = as_categories(field.cells).sorted().codes if isinstance(field.cells, Texts) else field.cells
            return np.unique(cells, return_inverse=True)[1].astype(np.float64)
        if field.column.role not in ("numeric", "date"):
            role = "numeric" if purpose != "order_by" or roles.is_zero_padded(field) else None
            field = roles.infer(field, role, self._read.options.date_format)
        if field.column.role not in ("numeric", "date") or (purpose != "order_by" and field.column.role == "date"):
            kind = "numbers or dates" if purpose == "order_by" else "numbers"
            raise field.fault(~missing, f"will not do for {purpose}, which takes a column of {kind}.", key)
        values = field.values().copy()
        if np.isnan(values).any():
            raise field.fault(np.isnan(values), f"has no value, but every row needs one for {purpose}.", key)
        if purpose == "weight" and (values < 0).any():
            raise field.fault(values < 0, "is negative, and a weight cannot be.", key)
        if purpose == "weight" and not values.any():
            raise InputError(f"Every weight in column {field.name!r} of {field.source} is 0.", key)
        return values


def extra_positions(grid: Grid, extra: Mapping[str, str]) -> dict[str, int]:
    """Of the columns that are named for a purpose. An ARFF file may bring its own weights."""
    own = {"weight": WEIGHT} if WEIGHT in grid.names else {}
    return {purpose: grid.require(name, f"data.{purpose}") for purpose, name in {**own, **extra}.items()}


def as_unused(field: Field, date_format: str | None) -> tuple[Unused, str | None]:
    """And the format of its dates. Cells that fit no other role are categories, so this never fails."""
    try:
        field = roles.infer(field, None, date_format)
        content = field.content()
    except InputError:
        content = as_categories(field.cells)
    if isinstance(content, Texts):
        return Unused("categorical", content.codes, tuple(content.levels)), None
    return Unused(field.column.role, content.copy()), field.column.date_format


def assemble(numbers: NDArray[np.float64], categories: Sequence[Texts]) -> Features:
    codes = np.empty((len(numbers), len(categories)), np.int32, order="F")
    for position, texts in enumerate(categories):
        codes[:, position] = texts.codes
    return Features(numbers, codes, tuple(tuple(texts.levels) for texts in categories))
