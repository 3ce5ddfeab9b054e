"""Reads later tables by the schema of the training table."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import INPUT_ROLES, TIME_OF_DAY, Column, Schema
from bpsearch.model.phrases import counted, listing
from bpsearch.storage.tables import dates, targets
from bpsearch.storage.tables.cells import Texts, as_texts, fold
from bpsearch.storage.tables.decimals import decimal_marks
from bpsearch.storage.tables.fields import FieldReader
from bpsearch.storage.tables.grid import Chunk, Grid
from bpsearch.storage.tables.labelled import Gathered, Table, Unused, assemble
from bpsearch.storage.tables.layout import Expected
from bpsearch.storage.tables.markers import Markers
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.sources import Source, open_grid


@dataclass(frozen=True)
class Batch:
    features: Features
    kept: dict[str, list[str]]
    """The texts of the columns to keep, as typed."""
    notes: list[str]
    """On the reading of the whole table. The batches share one list, which is complete once they run out."""


def read_like(source: Source, schema: Schema, options: ReadOptions, extra: Mapping[str, str] = {}) -> Table:
    """A labelled table, to validate or score on."""
    grid = _open(source, schema, options)
    columns = _locate(grid, schema, options, (*INPUT_ROLES, "target"))
    extra_at = {purpose: grid.require(name, f"data.{purpose}") for purpose, name in extra.items()}
    target = next(at for at, column in columns.items() if column.role == "target")
    ignored = {
        grid.names.index(column.name): column
        for column in schema.columns
        if column.role == "ignored" and column.name in grid.names
    }
    wanted = list(dict.fromkeys([*columns, *extra_at.values(), *ignored]))
    read = _reader(grid, schema, options, columns, wanted)
    numeric = {
        at: column
        for at, column in columns.items()
        if column.role == "numeric" or (at == target and schema.task == "regression")
    }
    gathered = Gathered(read, target, wanted, numeric)
    notes = grid.notes + gathered.notes
    values: NDArray[np.float64 | np.int32]
    if schema.task == "regression":
        values = gathered.field(target).values(columns[target]).copy()
    else:
        values, remarks = targets.match_labels(gathered.field(target), schema.labels)
        notes += remarks
    extras = {
        purpose: gathered.extra(purpose, gathered.field(at), columns.get(at), options.date_format)
        for purpose, at in extra_at.items()
    }
    unused = {
        column.name: Unused.of(gathered.field(at), column.date_format or options.date_format)[0]
        for at, column in ignored.items()
    }
    features = gathered.features(gathered.field(at).content(column) for at, column in columns.items() if at != target)
    missing = {column.name: gathered.missing[at] for at, column in columns.items()}
    rest = gathered.remainder(notes, unused)
    return Table(grid.name, schema, features, values, extras, gathered.rows, missing, {}, notes, **rest)


def read_batches(source: Source, schema: Schema, options: ReadOptions, keep: Sequence[str] = ()) -> Iterator[Batch]:
    """Every data row, in order, to predict for. There is always a first batch, though it may be empty."""
    grid = _open(source, schema, options)
    columns = _locate(grid, schema, options, INPUT_ROLES)
    kept = {name: grid.require(name, None) for name in keep}
    read = _reader(grid, schema, options, columns, columns)
    hints = {
        at: read.decimals[at] for at, column in columns.items() if column.role == "numeric" and at not in kept.values()
    }

    def batch(chunk: Chunk) -> Batch:
        numbers = np.empty((len(chunk), len(schema.numbers)), order="F")
        places, categories = iter(numbers.T), []
        for at, column in columns.items():
            content = read(chunk, at).content(column)
            if isinstance(content, Texts):
                categories.append(content)
            else:
                next(places)[:] = content
        texts = {name: as_texts(chunk.column(at)).tolist() for name, at in kept.items()}
        return Batch(assemble(numbers, categories), texts, grid.notes)

    return map(batch, grid.chunks(hints))


def source_rows(
    source: Source, schema: Schema, options: ReadOptions, rows: ArrayLike
) -> Iterator[dict[str, list[str]]]:
    """Every column, as typed, of the data rows at these positions (see `Table.rows`), in the source's order."""
    grid, start, positions = _open(source, schema, options), 0, np.asarray(rows)
    for chunk in grid.chunks({}):
        chosen = np.isin(np.arange(start, start + len(chunk)), positions)
        start += len(chunk)
        yield {name: as_texts(chunk.column(at)[chosen]).tolist() for at, name in enumerate(grid.names)}


def positional_names(schema: Schema) -> dict[int, list[str]]:
    """The names of a headerless table's columns, by their number: all, all but the target, or the inputs alone."""
    choices = [(*INPUT_ROLES,), (*INPUT_ROLES, "ignored"), (*INPUT_ROLES, "ignored", "target")]
    names = [[column.name for column in schema.columns if column.role in choice] for choice in choices]
    return {len(each): each for each in names}


def _open(source: Source, schema: Schema, options: ReadOptions) -> Grid:
    """A grid that has the schema's names, if it is to be matched by position."""
    by_width = positional_names(schema)
    names = frozenset(fold(column.name) for column in schema.columns if not schema.named or not column.name.isdigit())
    expected = Expected(names, frozenset(by_width), schema.named)
    grid = open_grid(source, options, expected)
    if grid.named and (schema.named or expected.matches(grid.names)):
        return grid
    if grid.named and isinstance(source, str | PathLike):
        grid.notes.append(
            "Skipped the first row as a header, and columns go by position. If it is data, set header = false."
        )
    # An index that training did not have would pass for one more column.
    if grid.n_index and schema.columns[-1].name != grid.names[-1]:
        grid = replace(grid, names=grid.names[: -grid.n_index])
    if len(grid.names) not in by_width:
        n_columns = len(schema.columns)
        raise InputError(
            f"{grid.name} has {counted(len(grid.names), 'column')} and none of the training table's names, so "
            f"columns go by position. Expected {n_columns}, or {n_columns - 1} without the target: "
            f"{listing(by_width[n_columns], 20)}."
        )
    return replace(grid, names=by_width[len(grid.names)], named=True)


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
        hint = did_you_mean(absent[0], [name for name in grid.names if name not in exact])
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
    grid: Grid, schema: Schema, options: ReadOptions, columns: Mapping[int, Column], wanted: Iterable[int]
) -> FieldReader:
    # A file with another separator comes from another program or country, so the training mark says nothing about it.
    alike = grid.separator in (schema.separator, None)
    usual = {at: columns[at].decimal if alike and at in columns else None for at in wanted}
    return FieldReader(grid, Markers(schema.missing + options.missing), decimal_marks(grid, options.decimal, usual))
