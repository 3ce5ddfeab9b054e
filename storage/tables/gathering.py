"""Takes a grid's columns out as fields, and gathers a labelled table's usable rows, for training and scoring alike."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import INPUT_ROLES, Column, Schema
from bpsearch.model.phrases import counted, listing
from bpsearch.storage.tables import limits, roles
from bpsearch.storage.tables.cells.fields import POSSIBLE_NAMES, Content, Field, Markers, contents, setting
from bpsearch.storage.tables.cells.numbers import decimal_marks
from bpsearch.storage.tables.cells.texts import Cells, Texts, as_categories, as_texts, is_missing, join_cells
from bpsearch.storage.tables.grid import TOTAL, Chunk, Grid, Omission
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.table import Table, Unused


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
        field = self.field(at, cells, chunk.lines)
        return field.among_numbers() if field.holds_numbers else field

    def field(self, at: int, cells: Cells, lines: NDArray[np.intp]) -> Field:
        return Field(self.columns[at], cells, lines, self.grid.name, self.grid.line_word, self.options.flags)

    def chunks(self, numeric: Collection[int]) -> Iterator[Chunk]:
        """Without a last row of totals. The columns in `numeric` may come as numbers."""
        hints = {at: self.columns[at].decimal for at in numeric}
        for chunk, following in pairwise(chain(self.grid.chunks(hints), [None])):
            assert chunk is not None
            if following is None and self._skip_totals and self._ends_in_total(chunk):
                line = f"{self.grid.line_word} {chunk.lines[-1]}"
                self.grid.notes.append(Omission(f"Left out {line}, which holds totals."))
                chunk = chunk.take(slice(-1))
            yield chunk

    def _ends_in_total(self, last: Chunk) -> bool:
        """Whether the last row has a word such as `Total` in one of its first columns, where no other row has it.

        In a large table, the rows of the first and last chunks stand for all.
        """
        chunks = [last] if last is self.grid.head else [self.grid.head, last]
        for at in range(min(3, len(self.grid.names)) if sum(map(len, chunks)) > 3 else 0):
            texts = last.column(at)
            if isinstance(texts, Texts) and TOTAL.fullmatch(texts[-1:].tolist()[0].strip()):
                seen = Texts.join([as_texts(chunk.column(at)) for chunk in chunks])
                return bool(seen.counts[seen.codes[-1]] == 1)
        return False


class Gathered:
    """The rows that have a target. Columns in `numeric` become numbers chunk by chunk, and the others stay cells.

    The numbers are stored in one buffer with a stretch for each column, and `table` moves them together in place.
    So a large table is never in memory twice, and the pages of unused stretches are never touched.
    """

    def __init__(self, read: FieldReader, targets: Sequence[int], numeric: Collection[int]) -> None:
        grid = self.grid = read.grid
        self._options, self._unused = read.options, dict[str, Unused]()
        capacity = grid.max_rows() if grid.max_rows else len(grid.head)
        limits.check_memory(grid.name, capacity, len(read.columns))
        self._buffer = np.empty((len(read.columns), capacity))
        stretches = dict(zip(sorted(read.columns, key=targets.__contains__), self._buffer, strict=True))
        parts: dict[int, list[Cells]] = {at: [] for at in read.columns if at not in numeric}
        self._missing = dict.fromkeys(read.columns, 0)
        masks, lines, n_rows = [], [], 0
        for chunk in read.chunks(numeric):
            fields = {at: read(chunk, at) for at in read.columns}
            masks.append(usable := ~np.all([is_missing(fields[at].cells) for at in targets], axis=0))
            lines.append(chunk.lines[usable])
            start, n_rows = n_rows, n_rows + len(lines[-1])
            for at, values in zip(numeric, contents(fields[at].take(usable) for at in numeric), strict=True):
                stretches[at][start:n_rows] = np.asarray(values)
            for at, field in fields.items():
                self._missing[at] += int(np.count_nonzero(is_missing(field.cells)))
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
            advice = _advice_on_markers(grid.head.column(targets[0]), self.fields[targets[0]])
            count = counted(len(kept) - n_rows, "row")
            self.notes.append(Omission(f"Left out {count} with no value for {names}.{advice}"))

    def ignore(self, at: int, date_format: str | None) -> Column:
        """Keeps a column among the table's unused ones. Cells that fit no other role are categories."""
        field = self.fields[at]
        try:
            field = field if field.column.role == "date" else roles.infer(field, None, date_format)
            (content,) = contents([field])
        except InputError:
            content = as_categories(field.cells)
        if isinstance(content, Texts):
            self._unused[field.name] = Unused("categorical", content.codes, tuple(content.levels))
            return Column(name=field.name, role="ignored")
        self._unused[field.name] = Unused(field.column.role, content.copy())
        return Column(name=field.name, role="ignored", date_format=field.column.date_format)

    def table(
        self,
        schema: Schema,
        inputs: Iterable[Content],
        targets: NDArray[Any],
        extra: Mapping[str, int],
        reasons: dict[str, str],
    ) -> Table:
        """Overwrites the fields."""
        extras = {purpose: self._extra(purpose, self.fields[at]) for purpose, at in extra.items()}
        group_names: tuple[str, ...] = ()
        if "group" in extra:
            firsts = np.unique(extras["group"], return_index=True)[1]
            group_names = tuple(as_categories(self.fields[extra["group"]].cells[firsts]).tolist())
        features = assemble(schema, inputs, self._buffer[: len(schema.numbers), : len(self.rows)].T)
        missing = {self.fields[at].name: count for at, count in self._missing.items()}
        return Table(
            *(self.grid.name, schema, features, targets, extras, self.rows, missing, reasons, self.notes),
            *(self._lines, self.grid.line_word, self._unused, group_names),
        )

    def _extra(self, purpose: str, field: Field) -> NDArray[np.float64]:
        key = f"data.{purpose}"
        if purpose != "group" and field.column.role not in ("numeric", "date", "exposure"):
            role = "numeric" if purpose == "weight" or roles.is_zero_padded(field) else None
            field = roles.infer(field, role, self._options.date_format)
        if (missing := is_missing(field.cells)).any():
            raise field.fault(missing, f"has no value, but every row needs one for {purpose}.", key)
        if purpose == "group":
            cells = as_categories(field.cells).sorted().codes if isinstance(field.cells, Texts) else field.cells
            return np.unique(cells, return_inverse=True)[1].astype(np.float64)
        if field.column.role == "categorical":
            raise field.fault(~missing, f"will not do for {purpose}, which takes a column of numbers or dates.", key)
        values = field.values().copy()
        if purpose == "weight" and (values < 0).any():
            raise field.fault(values < 0, "is negative, and a weight cannot be.", key)
        if purpose == "weight" and not values.any():
            raise InputError(f"Every weight in column {field.name!r} of {field.source} is 0.", key)
        return values


def _advice_on_markers(typed: Cells, target: Field) -> str:
    levels = typed.levels if isinstance(typed, Texts) and not target.holds_numbers else ()
    words = [word for word in POSSIBLE_NAMES if word in levels and word not in target.column.not_missing]
    return f" If {listing(words)} is a class, set {setting('not_missing', *words)}." if words else ""


def assemble(schema: Schema, inputs: Iterable[Content], numbers: NDArray[np.float64]) -> Features:
    """Fills `numbers`. The inputs, and any exposure, come in the schema's order."""
    places, categories, exposures, exposure = iter(numbers.T), [], [], schema.exposure
    for name, content in zip(schema.names(*INPUT_ROLES, "exposure"), inputs, strict=True):
        if isinstance(content, Texts):
            categories.append(content)
        elif name == exposure:
            exposures.append(content.copy())
        else:
            next(places)[:] = content
    codes = np.empty((len(numbers), len(categories)), np.int32, order="F")
    for position, texts in enumerate(categories):
        codes[:, position] = texts.codes
    return Features(numbers, codes, tuple(tuple(texts.levels) for texts in categories), *exposures)
