"""Reads a training table, and settles its schema."""

import re
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import INPUT_ROLES, Column, Role, Schema, Task
from bpsearch.storage.tables import roles, targets
from bpsearch.storage.tables.cells import Cells, Texts, as_texts, fold, is_missing
from bpsearch.storage.tables.decimals import decimal_marks
from bpsearch.storage.tables.fields import Field, FieldReader
from bpsearch.storage.tables.grid import Grid
from bpsearch.storage.tables.labelled import Gathered, Table, Unused
from bpsearch.storage.tables.layout import Expected
from bpsearch.storage.tables.markers import Markers
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.sources import Source, open_grid

_ROLE_KEYS: dict[str, Role] = {"ignore": "ignored", **{role: role for role in INPUT_ROLES}}
_POSITION = re.compile(r"-?\d{1,5}")


def read_table(source: Source, target: str | int, options: ReadOptions, extra: Mapping[str, str] = {}) -> Table:
    """`target` is a name or a position: 1 is the first column, -1 the last. `extra` names a column for each purpose."""
    grid = open_grid(source, options, _expected(target))
    grid.check_names_differ()
    target_at = _target_position(grid, target)
    extra_at = {purpose: grid.require(name, f"data.{purpose}") for purpose, name in extra.items()}
    chosen, reasons = _chosen_roles(grid, options, target_at, extra_at)
    positions = range(len(grid.names))
    read = FieldReader(grid, Markers(options.missing), decimal_marks(grid, options.decimal, dict.fromkeys(positions)))
    wanted = list(positions)
    streamed = _plainly_numeric(read, [at for at in wanted if at != extra_at.get("group")], target_at, chosen, options)
    gathered = Gathered(read, target_at, wanted, streamed)
    notes = grid.notes + gathered.notes

    task, target_column, values = _read_target(gathered.field(target_at), streamed.get(target_at), options.task, notes)
    extras = {
        purpose: gathered.extra(purpose, gathered.field(at), None, options.date_format)
        for purpose, at in extra_at.items()
    }
    columns = {at: Column(name=grid.names[at], role="ignored") for at in positions} | {target_at: target_column}

    unused: dict[str, Unused] = {}

    def ignore(at: int) -> None:
        name = grid.names[at]
        unused[name], date_format = Unused.of(gathered.field(at), options.date_format)
        columns[at] = Column(name=name, role="ignored", date_format=date_format)

    def inputs() -> Iterator[Texts | NDArray[np.float64]]:
        for at in wanted:
            if chosen.get(at) == "ignored":
                ignore(at)
            if at == target_at or chosen.get(at) == "ignored":
                continue
            field, role = gathered.field(at), chosen.get(at)
            declared = "categorical" if field.name in grid.categorical else None
            column = streamed.get(at) or roles.infer_column(field, role or declared, options.date_format)
            content = field.content(column)
            if not role and not declared and isinstance(content, Texts) and roles.holds_words(content):
                role, column = "text", Column(name=field.name, role="text")
            if not role and (reason := roles.reason_to_ignore(field.name, content, column.role == "date", at == 0)):
                reasons[field.name] = reason
                ignore(at)
                continue
            if isinstance(content, Texts):
                content = content.sorted()
                notes.extend(() if role or declared else roles.doubts_about_categories(field, content))
            columns[at] = column
            yield content

    features = gathered.features(inputs())
    for at, column in columns.items():
        if column.role == "numeric" or (at == target_at and task == "regression"):
            notes.extend(_unit_notes(column, grid.head.column(at)))
    schema = Schema(
        columns=tuple(columns.values()),
        task=task,
        labels=tuple(values.levels) if isinstance(values, Texts) else (),
        missing=options.missing,
        named=grid.named,
        separator=grid.separator,
    )
    if not schema.inputs:
        raise _no_inputs(grid, reasons)
    missing = {grid.names[at]: count for at, count in gathered.missing.items()}
    coded = values.codes if isinstance(values, Texts) else values
    rest = gathered.remainder(notes, unused)
    return Table(grid.name, schema, features, coded, extras, gathered.rows, missing, reasons, notes, **rest)


def _expected(target: str | int) -> Expected:
    """A target such as "2" is a position until a header proves otherwise, since any data row might hold it."""
    if isinstance(target, str) and not re.fullmatch(r"-?\d{1,3}", target):
        return Expected(frozenset([fold(target)]))
    return Expected()


def _target_position(grid: Grid, target: str | int) -> int:
    if isinstance(target, str) and not (_POSITION.fullmatch(target) and grid.find(target) is None):
        return grid.require(target, "data.target")
    number, n_columns = int(target), len(grid.names) - grid.n_index
    if not 1 <= abs(number) <= n_columns:
        raise InputError(
            f"{grid.name} has no column {number}. Give a name, or a position from 1 to {n_columns}; -1 is the last.",
            "data.target",
        )
    return number - 1 if number > 0 else n_columns + number


def _chosen_roles(
    grid: Grid, options: ReadOptions, target: int, extra: Mapping[str, int]
) -> tuple[dict[int, Role], dict[str, str]]:
    """The roles that follow from the user's settings, and the reasons for those that are ignored."""
    chosen: dict[int, Role] = {}
    reasons = {}
    for key, role in _ROLE_KEYS.items():
        for name in getattr(options, key):
            at = grid.require(name, f"data.{key}")
            if at == target:
                raise InputError(
                    f"{name!r} is the target, so it cannot be in {key}. Set task to say how it is read.", f"data.{key}"
                )
            if chosen.setdefault(at, role) != role:
                raise InputError(f"{name!r} is set to be both {chosen[at]} and {role}. Keep one.", f"data.{key}")
            if role == "ignored":
                reasons[grid.names[at]] = "it is listed in ignore"
    for purpose, at in extra.items():
        if at == target:
            raise InputError(f"{grid.names[at]!r} is the target, so it cannot serve for {purpose}.", f"data.{purpose}")
        if purpose != "order_by" and at not in chosen:
            chosen[at], reasons[grid.names[at]] = "ignored", f"it is the {purpose} column"
    return chosen, reasons


def _plainly_numeric(
    read: FieldReader, wanted: list[int], target: int, chosen: Mapping[int, Role], options: ReadOptions
) -> dict[int, Column]:
    """The columns whose first rows show them to be numbers, so that their texts need not be kept."""
    grid, columns = read.grid, {}
    if grid.max_rows is None or grid.max_rows() <= len(grid.head):
        return {}
    for at in wanted:
        if chosen.get(at) not in (None, "numeric") or (at == target and options.task == "classification"):
            continue
        field = read(grid.head, at)
        if field.name in grid.categorical or is_missing(field.cells).all() or roles.is_zero_padded(field):
            continue
        if at == target and len(as_texts(field.cells).levels) <= targets.MAX_INTEGER_CLASSES and not options.task:
            continue
        if (unit := roles.number_unit(field)) is not None:
            role: Role = "target" if at == target else "numeric"
            columns[at] = Column(name=field.name, role=role, decimal=field.decimal, unit=unit)
    return columns


def _read_target(
    field: Field, column: Column | None, task: Task | None, notes: list[str]
) -> tuple[Task, Column, Texts | NDArray[np.float64]]:
    if task is None:
        task, reason = targets.infer_task(field)
        notes.append(reason)
    if task == "classification":
        labels = targets.read_labels(field)
        notes.extend(roles.near_duplicates(field.name, labels.levels))
        return task, Column(name=field.name, role="target"), labels
    column = column or Column(
        name=field.name, role="target", decimal=field.decimal, unit=roles.number_unit(field) or ""
    )
    return task, column, targets.read_amounts(field, column).copy()


def _unit_notes(column: Column, cells: Cells) -> Iterator[str]:
    if column.unit:
        yield f"{column.name!r} is read as numbers, without the {column.unit!r} beside them."
    if isinstance(cells, Texts) and "%" in "".join(cells.levels):
        yield f"{column.name!r} holds percentages, which are read as hundredths: 12% is 0.12, and a bare 12 is 12."


def _no_inputs(grid: Grid, reasons: Mapping[str, str]) -> InputError:
    if len(grid.names) == 1:
        advice = " If it should have more, set separator." if grid.separator else ""
        return InputError(f"{grid.name} has one column, so there is nothing to predict from.{advice}", "data.separator")
    why = "; ".join(f"{name!r} is ignored as {reason}" for name, reason in list(reasons.items())[:5])
    return InputError(
        f"{grid.name} has no column to predict from: {why}. To use one anyway, list it in numeric or categorical.",
        "data.ignore",
    )
