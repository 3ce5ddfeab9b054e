"""Reads a training table, and infers its schema."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import INPUT_ROLES, Column, Role, Schema, Task
from bpsearch.storage.tables import roles, targets
from bpsearch.storage.tables.cells.fields import Content, Field, contents, setting
from bpsearch.storage.tables.cells.missing import POSSIBLE_NAMES
from bpsearch.storage.tables.cells.texts import Texts, as_texts, is_missing
from bpsearch.storage.tables.formats import Source, open_grid
from bpsearch.storage.tables.formats.frames import EveryColumn
from bpsearch.storage.tables.formats.layout import Expected
from bpsearch.storage.tables.gathering import FieldReader, Gathered, as_unused, extra_positions
from bpsearch.storage.tables.grid import Grid, Omission, name_key
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.table import Table

_ROLE_KEYS: dict[str, Role] = {"ignore": "ignored", **{role: role for role in INPUT_ROLES}}
_POSITION = re.compile(r"-?\d{1,5}")
_TWO_CAPITALS = re.compile(r"[A-Z]{2}|")


def read_table(source: Source, target: str | int, options: ReadOptions, extra: Mapping[str, str] = {}) -> Table:
    """`target` is a name or a position: 1 is the first column, -1 the last. `extra` names a column for each purpose."""
    grid, every_column = open_grid(source, options, _expected(target)), isinstance(source, EveryColumn)
    for name in (name for name, count in Counter(grid.names).items() if count > 1):
        grid.find(name)  # Refuses it.
    target_at = _target_position(grid, target)
    extra_at = extra_positions(grid, extra)
    chosen, reasons = _chosen_roles(grid, options, target_at, extra_at)
    unknown = {at: Column(name=name, role="ignored") for at, name in enumerate(grid.names)}
    read = FieldReader(grid, unknown, options, skip_totals=not every_column)
    numeric = _judge_first_rows(read, target_at, chosen, extra_at.get("group"))
    gathered = Gathered(read, [target_at], numeric)
    fields, notes = gathered.fields, gathered.notes

    candidates = [at for at in fields if at != target_at and chosen.get(at) != "ignored"]
    for at in set(candidates).difference(numeric):
        n_missing = is_missing(fields[at].cells).sum()
        fields[at] = _infer_input(fields[at], chosen.get(at), grid.declared.get(grid.names[at]), options.date_format)
        gathered.missing[at] += int(is_missing(fields[at].cells).sum() - n_missing)
    if options.task != "classification" and grid.declared.get(grid.names[target_at], unknown[0]).role != "categorical":
        fields[target_at] = roles.as_numbers(fields[target_at], required=bool(options.task)) or fields[target_at]
    converted = candidates + [target_at] * (fields[target_at].column.role == "numeric")
    inputs = dict(zip(converted, contents(fields[at] for at in converted), strict=True))
    inputs.pop(target_at, None)
    task, values = _read_target(fields[target_at], options.task, notes)

    free = {at: content for at, content in inputs.items() if at not in chosen}
    for at, reason in _useless(grid, fields, free, gathered.rows, len(inputs), every_column):
        reasons[grid.names[at]] = reason
        del inputs[at]
    columns, unused = [], {}
    for at, field in fields.items():
        if isinstance(content := inputs.get(at), Texts):
            inputs[at] = content = content.sorted()
            guessed = at not in chosen and field.name not in grid.declared and field.column.role != "text"
            notes.extend(roles.doubts_about_categories(field, content) if guessed else ())
        if at in inputs or at == target_at:
            columns.append(_settled(field, values if at == target_at else inputs[at], at == target_at))
            notes.extend(_notes_on(columns[-1]))
        else:
            unused[field.name], date_format = as_unused(field, options.date_format)
            columns.append(Column(name=field.name, role="ignored", date_format=date_format))
    if not inputs:
        raise _no_inputs(grid, reasons)
    schema = Schema(
        columns=tuple(columns),
        task=task,
        labels=tuple(values.levels) if isinstance(values, Texts) else (),
        missing=options.missing,
        flags=options.flags,
        named=grid.named,
        separator=grid.separator,
    )
    coded = values.codes if isinstance(values, Texts) else values
    return gathered.table(schema, inputs.values(), coded, extra_at, unused, reasons)


def _expected(target: str | int) -> Expected:
    """A target such as "2" is a position until a header proves otherwise, since any data row might hold it."""
    if isinstance(target, str) and not re.fullmatch(r"-?\d{1,3}", target):
        return Expected(frozenset([name_key(target)]))
    return Expected()


def _target_position(grid: Grid, target: str | int) -> int:
    if isinstance(target, str) and not (_POSITION.fullmatch(target) and grid.find(target) is None):
        return grid.require(target, "data.target")
    number, n_columns = int(target), len(grid.names) - grid.n_index
    if not 1 <= abs(number) <= n_columns:
        if (labelled := grid.find(str(number))) is not None:
            return labelled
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


def _judge_first_rows(read: FieldReader, target: int, chosen: Mapping[int, Role], group: int | None) -> list[int]:
    """Settles what gathering needs to know. Returns the columns that are plainly numbers, and need no text kept."""
    grid, options, numeric = read.grid, read.options, []
    is_large = grid.max_rows is not None and grid.max_rows() > len(grid.head)
    for at, name in enumerate(grid.names):
        role = chosen.get(at) or (grid.declared[name].role if name in grid.declared else None)
        if at == target:
            role = {"classification": "categorical", "regression": "numeric", None: role}[options.task]
        cells, spared = grid.head.column(at), options.not_missing
        if name in grid.declared and role == "categorical":
            spared += POSSIBLE_NAMES
        elif (
            at == target
            and isinstance(cells, Texts)
            and all(map(_TWO_CAPITALS.fullmatch, map(str.strip, cells.levels)))
        ):
            spared += ("NA",) * (len(cells.levels) > 2)
        field = None
        if (
            role in (None, "numeric")
            and at != group
            and (is_large or spared or at == target or not isinstance(cells, Texts))
        ):
            field = read(grid.head, at)
            field = None if is_missing(field.cells).all() else roles.as_numbers(field, required=role is not None)
        if field is None:
            spared = tuple(word for word in spared if word not in options.missing)
            read.columns[at] = read.columns[at].model_copy(update={"not_missing": spared})
        elif at == target:
            read.columns[at] = field.column
            few = len(as_texts(field.cells[:10_000]).levels) <= targets.MAX_INTEGER_CLASSES
            numeric += [at] * (is_large and (bool(options.task) or not few))
        elif (is_large or not isinstance(cells, Texts)) and (role or not roles.compact_format(field)):
            read.columns[at] = field.column
            numeric.append(at)
    return numeric


def _infer_input(field: Field, chosen: Role | None, declared: Column | None, date_format: str | None) -> Field:
    if declared and not chosen:
        role = "categorical" if declared.role == "text" else declared.role
        field = roles.infer(field, role, declared.date_format or date_format)
    else:
        field = roles.infer(field, chosen, date_format)
    may_be_text = field.column.role == "categorical" and not chosen and (not declared or declared.role == "text")
    is_text = may_be_text and isinstance(field.cells, Texts) and roles.holds_words(field.cells)
    return field.read_as(role="text") if is_text else field


def _useless(
    grid: Grid,
    fields: Mapping[int, Field],
    inputs: Mapping[int, Content],
    rows: NDArray[np.intp],
    n_inputs: int,
    every_column: bool,
) -> list[tuple[int, str]]:
    """Those of these inputs that are to be ignored, and why. A row counter stays if it is the only input."""
    useless: list[tuple[int, str]] = []
    counters: list[tuple[int, str]] = []
    for at, content in inputs.items():
        name, role = grid.names[at], fields[at].column.role
        reason = roles.reason_to_ignore(content)
        if not reason and not every_column and role in ("numeric", "categorical"):
            is_index = at >= len(grid.names) - grid.n_index
            unnamed = grid.named and at == 0 and name == "column_1"
            reason = "it is the frame's index" if is_index else roles.reason_to_call_id(name, content, unnamed)
            if not reason and not isinstance(content, Texts) and roles.counts_rows(content, rows):
                counters.append((at, Omission("it only numbers the rows")))
        if reason:
            useless.append((at, reason if every_column else Omission(reason)))
    return useless + counters[len(useless) + len(counters) == n_inputs :]


def _read_target(field: Field, task: Task | None, notes: list[str]) -> tuple[Task, Content]:
    if task is None:
        task, reason = targets.infer_task(field)
        notes.append(reason)
    if task == "regression":
        return task, targets.read_amounts(field if field.column.role == "numeric" else field.read_as(role="numeric"))
    labels = targets.read_labels(field)
    notes.extend(roles.near_duplicates(field.name, labels.levels))
    return task, labels


def _settled(field: Field, content: Content, is_target: bool) -> Column:
    """With only what later tables need to know of it."""
    column, role = field.column, "target" if is_target else field.column.role
    if not isinstance(content, Texts):
        decimal = column.decimal if column.role == "numeric" else None
        return column.model_copy(update={"role": role, "decimal": decimal, "not_missing": ()})
    spared = tuple(word for word in dict.fromkeys(column.not_missing) if word in content.levels)
    spellings = roles.spellings(content) if role == "categorical" else None
    return Column(name=column.name, role=role, not_missing=spared, spellings=spellings)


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
    why = "; ".join(f"{name!r} is ignored as {reason}" for name, reason in list(reasons.items())[:5])
    return InputError(
        f"{grid.name} has no column to predict from: {why}. To use one anyway, list it in numeric or categorical.",
        "data.ignore",
    )
