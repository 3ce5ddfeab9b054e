"""Reads a training table, and infers its schema."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import INPUT_ROLES, Column, Role
from bpsearch.storage.tables import roles, targets
from bpsearch.storage.tables.cells import Content, Field, Texts, as_texts, contents, setting
from bpsearch.storage.tables.cells.fields import POSSIBLE_NAMES
from bpsearch.storage.tables.formats import Expected, Source, open_grid
from bpsearch.storage.tables.gathering import FieldReader, Gathered
from bpsearch.storage.tables.grid import WEIGHT, Grid, Omission, name_key
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.table import Table

FIRST_ROWS = 20_000
"""At most this many decide whether a column holds numbers."""
_ROLE_KEYS: dict[str, Role] = {"ignore": "ignored", **{role: role for role in INPUT_ROLES}}
_POSITION = re.compile(r"-?\d{1,3}")


class EveryColumn(dict[str, Any]):
    """Columns that a program chose, as for an estimator. None is taken for an id, and no row for totals."""


def read_table(
    source: Source, target: str | int | Sequence[str | int], options: ReadOptions, extra: Mapping[str, str] = {}
) -> Table:
    """A target is a name or a position: 1 is the first column, -1 the last. `extra` names a column for each purpose."""
    wanted = [target] if isinstance(target, str | int) else target
    # A target such as "2" is a position until a header proves otherwise, since any data row might hold it.
    names = frozenset(name_key(each) for each in wanted if isinstance(each, str) and not _POSITION.fullmatch(each))
    grid, every_column = open_grid(source, options, Expected(names)), isinstance(source, EveryColumn)
    for name in (name for name, count in Counter(grid.names).items() if count > 1):
        grid.find(name)  # Refuses it.
    target_at = sorted({_position(grid, each) for each in wanted})
    extra = {"weight": WEIGHT, **extra} if WEIGHT in grid.names else extra
    extra_at = {purpose: grid.require(name, f"data.{purpose}") for purpose, name in extra.items()}
    chosen, reasons = _chosen_roles(grid, options, target_at, extra_at)

    unknown = {at: Column(name=name, role="ignored") for at, name in enumerate(grid.names)}
    read = FieldReader(grid, unknown, options, skip_totals=not every_column)
    gathered = Gathered(read, target_at, [at for at in unknown if _holds_numbers(read, at, chosen.get(at))])
    fields = gathered.fields
    schema, values = targets.infer([fields[at] for at in target_at], grid, options, gathered.notes)
    input_at = [at for at in fields if chosen.get(at) not in ("ignored", "target")]
    fields |= {at: _infer_input(fields[at], chosen.get(at), grid, options) for at in input_at}
    inputs = dict(zip(input_at, contents(fields[at] for at in input_at), strict=True))
    for at, reason in _useless(gathered, inputs, chosen, every_column).items():
        reasons[grid.names[at]] = reason
        del inputs[at]
    columns = dict(zip(target_at, schema.columns, strict=True))
    for at, content in inputs.items():
        columns[at] = roles.settled(fields[at], content)
        if isinstance(content, Texts):
            inputs[at] = content = content.sorted()
            if at not in chosen and grid.names[at] not in grid.declared and columns[at].role == "categorical":
                gathered.notes += roles.doubts_about_categories(fields[at], content)
    columns |= {at: gathered.ignore(at, options.date_format) for at in fields if at not in columns}
    gathered.notes += [note for at in fields for note in _notes_on(columns[at])]
    form = {"missing": options.missing, "flags": options.flags, "named": grid.named, "separator": grid.separator}
    schema = schema.model_copy(update={"columns": tuple(columns[at] for at in fields), **form})
    if not schema.inputs:
        raise _no_inputs(grid, reasons)
    return gathered.table(schema, inputs.values(), values, extra_at, reasons)


def _position(grid: Grid, target: str | int) -> int:
    n_columns, named = len(grid.names) - grid.n_index, grid.find(str(target))
    if isinstance(target, str) and (named is not None or not re.fullmatch(r"-?\d{1,5}", target)):
        return grid.require(target, "data.target")
    if 1 <= abs(number := int(target)) <= n_columns:
        return number - 1 if number > 0 else n_columns + number
    if named is None:
        advice = f"Give a name, or a position from 1 to {n_columns}; -1 is the last."
        raise InputError(f"{grid.name} has no column {number}. {advice}", "data.target")
    return named


def _chosen_roles(
    grid: Grid, options: ReadOptions, target_at: Sequence[int], extra: Mapping[str, int]
) -> tuple[dict[int, Role], dict[str, str]]:
    """The roles that follow from the user's settings, and the reasons for those that are ignored."""
    chosen: dict[int, Role] = dict.fromkeys(target_at, "target")
    listed = [(key, name, role) for key, role in _ROLE_KEYS.items() for name in getattr(options, key)]
    for key, name, role in listed + ([("exposure", options.exposure, "exposure")] if options.exposure else []):
        if (earlier := chosen.setdefault(grid.require(name, f"data.{key}"), role)) == "target":
            raise InputError(f"{name!r} is the target, so it cannot be in {key}. Set task instead.", f"data.{key}")
        if earlier != role:
            raise InputError(f"{name!r} is set to be both {earlier} and {role}. Keep one.", f"data.{key}")
    reasons = {grid.names[at]: "it is listed in ignore" for at, role in chosen.items() if role == "ignored"}
    for purpose, at in extra.items():
        if at in target_at:
            raise InputError(f"{grid.names[at]!r} is the target, so it cannot serve for {purpose}.", f"data.{purpose}")
        if purpose != "order_by" and at not in chosen:
            chosen[at], reasons[grid.names[at]] = "ignored", f"it is the {purpose} column"
    return chosen, reasons


def _holds_numbers(read: FieldReader, at: int, chosen: Role | None) -> bool:
    """Whether a column's first rows show it to be numbers, so that its texts need not be kept. Tells the reader."""
    options, first_rows = read.options, read.grid.head.take(slice(FIRST_ROWS))
    declared = read.grid.declared.get(read.grid.names[at])
    role = targets.role_of(declared, options) if chosen == "target" else chosen or (declared and declared.role)
    field, required = read(first_rows, at), role in ("numeric", "exposure")
    if (required or role is None) and (numbers := roles.as_numbers(field, required)):
        read.columns[at] = numbers.read_as(role=role or "numeric").column
        # Classes keep their spelling.
        return required or chosen != "target" or len(as_texts(field.cells).levels) > targets.MAX_INTEGER_CLASSES
    words = [*options.not_missing, *(POSSIBLE_NAMES if declared and declared.role == "categorical" else ())]
    words += ["NA"] if chosen == "target" and targets.are_regions(field) else []
    spared = tuple(word for word in words if word not in options.missing)
    read.columns[at] = field.read_as(not_missing=spared).column
    return False


def _infer_input(field: Field, chosen: Role | None, grid: Grid, options: ReadOptions) -> Field:
    """A declared string is a category or free text, as its words show."""
    declared = grid.declared.get(field.name, Column(name=field.name, role="text"))
    role = chosen or (declared.role if field.name in grid.declared else None)
    field = roles.infer(field, role, declared.date_format or options.date_format)
    if chosen or declared.role != "text" or field.column.role not in ("text", "categorical"):
        return field
    return field.read_as(role="text" if roles.holds_words(as_texts(field.cells)) else "categorical")


def _useless(
    gathered: Gathered, inputs: Mapping[int, Content], chosen: Mapping[int, Role], every_column: bool
) -> dict[int, str]:
    """The inputs to ignore, and why. A row counter stays if there is no other input."""
    grid, useless, counters = gathered.grid, {}, []
    for at in (at for at in inputs if at not in chosen):
        content, name, reason = inputs[at], grid.names[at], roles.reason_to_ignore(inputs[at])
        if not reason and not every_column and gathered.fields[at].column.role in ("numeric", "categorical"):
            unnamed = grid.named and at == 0 and name == "column_1"
            is_index = at >= len(grid.names) - grid.n_index
            reason = "it is the frame's index" if is_index else roles.reason_to_call_id(name, content, unnamed)
            counters += [at] if not reason and roles.counts_rows(content, gathered.rows) else []
        if reason:
            useless[at] = reason if every_column else Omission(reason)
    alone = len(useless) + len(counters) == len(inputs)
    return useless | dict.fromkeys(counters[1:] if alone else counters, Omission("it only numbers the rows"))


def _notes_on(column: Column) -> Iterator[str]:
    name = repr(column.name)
    if column.unit:
        yield f"{name} is read as numbers, without the {column.unit!r} beside them."
    if column.percent:
        yield f"{name} holds percentages, which are read as hundredths: 12% is 0.12."
    if column.first_year:
        yield f"{name} has two-digit years, which are read as {column.first_year} to {column.first_year + 99}."
    for word in column.not_missing:
        yield f"{word!r} is read as a value of {name}. If it means no value, set {setting('missing', word)}."


def _no_inputs(grid: Grid, reasons: Mapping[str, str]) -> InputError:
    if len(grid.names) == 1:
        advice = " If it should have more, set separator." if grid.separator else ""
        return InputError(f"{grid.name} has one column, so there is nothing to predict from.{advice}", "data.separator")
    why = "".join(f"{name!r} is ignored as {reason}. " for name, reason in list(reasons.items())[:5])
    advice = "To use one anyway, list it in numeric or categorical." if why else "Every column is a target."
    return InputError(f"{grid.name} has no column to predict from: {why}{advice}", "data.ignore")
