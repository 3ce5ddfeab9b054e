"""Reads later tables by the schema of the training table."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import INPUT_ROLES, TIME_OF_DAY, Column, Role, Schema
from bpsearch.model.phrases import counted, listing
from bpsearch.storage.tables import targets
from bpsearch.storage.tables.cells import Cells, as_texts, contents, dates
from bpsearch.storage.tables.formats import Expected, Source, is_file, open_grid
from bpsearch.storage.tables.gathering import FieldReader, Gathered, assemble
from bpsearch.storage.tables.grid import WEIGHT, Chunk, Grid, Omission, name_key, name_lines
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.table import Table

_NEEDED: tuple[Role, ...] = (*INPUT_ROLES, "exposure")


@dataclass(frozen=True)
class Batch:
    features: Features
    kept: dict[str, list[str]]
    """The texts of the columns to keep, as typed."""
    notes: list[str]
    """On the reading of the whole table. The batches share one list, which is complete once they run out."""


def read_like(
    source: Source,
    schema: Schema,
    options: ReadOptions,
    extra: Mapping[str, str] = {},
    if_present: Mapping[str, str] = {},
) -> Table:
    """A labelled table, to validate or score on. `if_present` is like `extra`, for columns that it may lack."""
    grid = _open(source, schema, options)
    if_present = {"weight": WEIGHT, **if_present} if WEIGHT in schema.names("ignored") else if_present
    extra = {purpose: name for purpose, name in if_present.items() if grid.find(name) is not None} | dict(extra)
    extra_at = {purpose: grid.require(name, f"data.{purpose}") for purpose, name in extra.items()}
    columns = _locate(grid, schema, options, (*_NEEDED, "target"))
    inputs = [at for at, column in columns.items() if column.role != "target"]
    target_at = [at for at, column in columns.items() if column.role == "target"]
    for at in target_at if schema.task == "regression" else ():
        columns[at] = columns[at].model_copy(update={"role": "numeric"})
    numeric = [at for at, column in columns.items() if column.role == "numeric"]
    ignored = {column.name: column for column in schema.columns if column.role == "ignored"}
    unused = {at: ignored[name] for at, name in enumerate(grid.names) if name in ignored}
    others = {at: Column(name=grid.names[at], role="ignored") for at in extra_at.values() if at not in columns}
    gathered = Gathered(_reader(grid, schema, options, columns | others | unused, True), target_at, numeric)
    values = targets.apply([gathered.fields[at] for at in target_at], schema, gathered.notes)
    for at, column in unused.items():
        gathered.ignore(at, column.date_format or options.date_format)
    return gathered.table(schema, contents(gathered.fields[at] for at in inputs), values, extra_at, {})


def read_batches(source: Source, schema: Schema, options: ReadOptions, keep: Sequence[str] = ()) -> Iterator[Batch]:
    """Every data row, in order, to predict for. There is always a first batch, though it may be empty.

    A table in memory keeps even a row of totals, since its predictions are matched to its rows by position.
    """
    grid = _open(source, schema, options)
    columns = _locate(grid, schema, options, _NEEDED)
    kept = {name: grid.require(name, None) for name in keep}
    read = _reader(grid, schema, options, columns, skip_totals=is_file(source))
    numeric = [at for at, column in columns.items() if column.role == "numeric" and at not in kept.values()]

    def batch(chunk: Chunk) -> Batch:
        numbers = np.empty((len(chunk), len(schema.numbers)), order="F")
        features = assemble(schema, contents(read(chunk, at) for at in columns), numbers)
        return Batch(features, {name: _as_typed(chunk.column(at)) for name, at in kept.items()}, grid.notes)

    def batches() -> Iterator[Batch]:
        yield from map(batch, read.chunks(numeric))
        if grid.empty_lines:
            lines = name_lines(grid.empty_lines)
            grid.notes.append(Omission(f"There is no prediction for {lines}, with only empty cells."))

    return batches()


def source_rows(
    source: Source, schema: Schema, options: ReadOptions, rows: ArrayLike
) -> Iterator[dict[str, list[str]]]:
    """Every column, as typed, of the data rows at these positions (see `Table.rows`), in the source's order."""
    grid, start, positions = _open(source, schema, options), 0, np.asarray(rows)
    for chunk in grid.chunks({}):
        chosen = np.isin(np.arange(start, start + len(chunk)), positions)
        start += len(chunk)
        yield {name: _as_typed(chunk.column(at)[chosen]) for at, name in enumerate(grid.names)}


def _as_typed(cells: Cells) -> list[str]:
    """But for the spaces that follow a separator."""
    return as_texts(cells).map(lambda text: text.lstrip(" ")).tolist()


def positional_names(schema: Schema) -> dict[int, list[str]]:
    """The names of a headerless table's columns, by their number: all, all but the target, or the inputs alone."""
    choices = [_NEEDED, (*_NEEDED, "ignored"), (*_NEEDED, "ignored", "target")]
    names = [[column.name for column in schema.columns if column.role in choice] for choice in choices]
    return {len(each): each for each in names}


def _open(source: Source, schema: Schema, options: ReadOptions) -> Grid:
    """A grid that has the schema's names, if it is to be matched by position."""
    by_width = positional_names(schema)
    names = frozenset(
        name_key(column.name) for column in schema.columns if not schema.named or not column.name.isdigit()
    )
    expected = Expected(names, frozenset(by_width), schema.named)
    grid = open_grid(source, options, expected)
    if grid.named and (schema.named or expected.matches(grid.names)):
        return grid
    if grid.named and is_file(source):
        note = "Skipped the first row as a header, and columns go by position. If it is data, set header = false."
        grid.notes.append(Omission(note))
    # An index that training did not have would pass for one more column.
    if grid.n_index and schema.columns[-1].name != grid.names[-1]:
        grid = replace(grid, names=grid.names[: -grid.n_index])
    if len(grid.names) not in by_width:
        n_columns = len(schema.columns)
        raise InputError(
            f"{grid.name} has {counted(len(grid.names), 'column')} and none of the training table's names, so "
            f"columns go by position. Expected {n_columns}, or {n_columns - len(schema.targets)} without the target: "
            f"{listing(by_width[n_columns], 20)}."
        )
    return replace(grid, names=by_width[len(grid.names)], named=True, labels=())


def _locate(grid: Grid, schema: Schema, options: ReadOptions, roles: Sequence[str]) -> dict[int, Column]:
    """The schema's columns with these roles, in its order, by their position in the grid."""
    exact = {column.name for column in schema.columns}
    columns, absent = {}, []
    for column in schema.columns:
        if column.role not in roles:
            continue
        at = grid.find(column.name)
        if at is None or at in columns or (grid.names[at] != column.name and grid.names[at] in exact):
            absent.append(column.name)
        else:
            columns[at] = _with_date_format(column, options.date_format, grid, at)
    if absent:
        hint = grid.advice(absent[0], [name for name in grid.names if name not in exact])
        raise InputError(f"{grid.name} lacks the column{'s' * (len(absent) > 1)} {listing(absent, 20)}.{hint}")
    return columns


def _with_date_format(column: Column, chosen: str | None, grid: Grid, position: int) -> Column:
    """The user's format replaces the training one in the columns that it fits."""
    if column.role == "date" and chosen and column.date_format not in (chosen, TIME_OF_DAY):
        levels = [text.strip() for text in as_texts(grid.head.column(position)).levels]
        if dates.fitting_formats([text for text in levels if text], [chosen]):
            return column.model_copy(update={"date_format": chosen})
    return column


def _reader(
    grid: Grid, schema: Schema, options: ReadOptions, columns: Mapping[int, Column], skip_totals: bool
) -> FieldReader:
    # A file with another separator comes from another program or country, so the training mark says nothing about it.
    if grid.separator not in (schema.separator, None):
        columns = {at: column.model_copy(update={"decimal": None}) for at, column in columns.items()}
    both = {"missing": schema.missing + options.missing, "flags": schema.flags + options.flags}
    return FieldReader(grid, columns, options.model_copy(update=both), skip_totals)
