"""A table's columns by name, whether or not they are inputs."""

from dataclasses import replace

import numpy as np

from bpsearch.model.arrays import Doubles
from bpsearch.model.inputs.features import MISSING_CODE
from bpsearch.model.inputs.schema import Column
from bpsearch.storage.tables import Table, Unused

Typed = Unused
"""An input has the same form as a column that is not one."""


def input_columns(table: Table) -> dict[str, Typed]:
    schema, features = table.schema, table.features
    roles = {column.name: column.role for column in schema.columns}
    numbers = zip(schema.numbers, features.numbers.T, strict=True)
    coded = zip(schema.coded, features.codes.T, features.levels, strict=True)
    columns = {name: Typed(roles[name], values) for name, values in numbers}
    return columns | {name: Typed(roles[name], codes, levels) for name, codes, levels in coded}


def all_columns(table: Table) -> dict[str, Typed]:
    """All but the target, with the inputs first."""
    return input_columns(table) | table.unused


def as_numbers(column: Typed) -> Doubles:
    """A category stands as its code. A missing cell is NaN."""
    if column.role in ("numeric", "date"):
        return column.values
    return np.where(column.values == MISSING_CODE, np.nan, column.values)


def is_whole(values: Doubles) -> bool:
    """Most columns of amounts fail in their first rows, which saves a pass over the rest."""
    return not any((part % 1 > 0).any() for part in (values[:100], values))


def with_group(table: Table, name: str) -> Table:
    """As if it had been read with this column as its `group`. A row with no value there is a group of its own."""
    column = all_columns(table).get(name)
    if column is None:
        return table
    values = as_numbers(column)
    _, firsts, codes = np.unique(values, return_index=True, return_inverse=True, equal_nan=False)
    # Numbered in order of appearance, which does not depend on how the column was typed.
    numbers = np.argsort(np.argsort(firsts))[codes]
    names = tuple(_text(column, value) for value in values[np.sort(firsts)].tolist())
    table = replace(table, extra=table.extra | {"group": numbers.astype(float)}, group_names=names)
    is_spare_input = name in table.schema.inputs and len(table.schema.inputs) > 1
    return _without_input(table, name, "it is the group column") if is_spare_input else table


def _text(column: Typed, value: float) -> str:
    if np.isnan(value):
        return ""
    return column.levels[int(value)] if column.levels else f"{value:.15g}"


def _without_input(table: Table, name: str, reason: str) -> Table:
    schema, features = table.schema, table.features
    if name in schema.numbers:
        features = replace(features, numbers=np.delete(features.numbers, schema.numbers.index(name), axis=1))
    else:
        at = schema.coded.index(name)
        levels = features.levels[:at] + features.levels[at + 1 :]
        features = replace(features, codes=np.delete(features.codes, at, axis=1), levels=levels)
    columns = tuple(Column(name=name, role="ignored") if column.name == name else column for column in schema.columns)
    return replace(
        table,
        schema=schema.model_copy(update={"columns": columns}),
        features=features,
        reasons=table.reasons | {name: reason},
        unused=table.unused | {name: input_columns(table)[name]},
    )
