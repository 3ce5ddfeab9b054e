"""The target columns: which task they set, and which class each label is."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import Column, Role, Schema, Task
from bpsearch.model.phrases import counted, listing
from bpsearch.storage.tables import roles
from bpsearch.storage.tables.cells import Field, Texts, as_texts, category, fold, is_missing, numbers, spell
from bpsearch.storage.tables.grid import Grid
from bpsearch.storage.tables.limits import MAX_CLASSES
from bpsearch.storage.tables.options import ReadOptions

MAX_INTEGER_CLASSES = 20
UNKNOWN_LABEL = -1
_YES = (1, "yes", "y", "t", "positive", "present")


def role_of(declared: Column | None, options: ReadOptions) -> Role | None:
    """How a target's cells are read, if anything but themselves says so."""
    if options.task == "regression" or (options.exposure and not options.task):
        return "numeric"
    return "categorical" if options.task or (declared and declared.role == "categorical") else None


def are_regions(field: Field) -> bool:
    """Whether labels are codes of two capitals, such as EU and AS, so that NA is one of them."""
    labels = field.cells.levels if isinstance(field.cells, Texts) else ()
    return len(labels) > 1 and all(re.fullmatch("[A-Z]{2}", label) for label in labels)


def infer(fields: Sequence[Field], grid: Grid, options: ReadOptions, notes: list[str]) -> tuple[Schema, NDArray[Any]]:
    """A schema of the targets alone, and `Table.targets`."""
    given = [role_of(grid.declared.get(field.name), options) for field in fields]
    fields = [
        field if role or field.holds_numbers else roles.as_numbers(field, required=False) or field
        for field, role in zip(fields, given, strict=True)
    ]
    task = options.task or ("regression" if options.exposure else _infer_task(fields, notes))
    if task == "regression":
        amounts = [_read_amounts(field) for field in fields]
        columns = tuple(field.column.model_copy(update={"role": "target"}) for field in fields)
        return Schema(columns=columns, task=task), np.column_stack(amounts) if amounts[1:] else amounts[0].copy()
    if options.exposure:
        raise InputError('An exposure scales amounts, so it does not go with task = "classification".', "data.exposure")
    labels = [_read_labels(field) for field in fields]
    columns = tuple(
        roles.settled(field.read_as(role="target"), texts) for field, texts in zip(fields, labels, strict=True)
    )
    if len(fields) == 1:
        notes += roles.near_duplicates(fields[0].name, labels[0].levels)
        return Schema(columns=columns, task=task, labels=tuple(labels[0].levels)), labels[0].codes
    schema = Schema(columns=columns, task=task, label_pairs=tuple(map(_no_and_yes, fields, labels)))
    return schema, apply(fields, schema, notes)


def apply(fields: Sequence[Field], schema: Schema, notes: list[str]) -> NDArray[Any]:
    """`Table.targets`, by a schema."""
    if schema.labels:
        return _match_labels(fields[0], schema.labels, notes)
    if not schema.label_pairs:
        return np.column_stack([field.values() for field in fields]) if fields[1:] else fields[0].values().copy()
    answers = np.empty((len(fields[0].lines), len(fields)))
    for field, pair, place in zip(fields, schema.label_pairs, answers.T, strict=True):
        codes = _match_labels(field, pair, [])
        if (unknown := (codes == UNKNOWN_LABEL) & ~is_missing(field.cells)).any():
            raise field.fault(unknown, f"is neither {pair[0]!r} nor {pair[1]!r}.", "data.target")
        place[:] = np.where(codes == UNKNOWN_LABEL, np.nan, codes)
    return answers


def _infer_task(fields: Sequence[Field], notes: list[str]) -> Task:
    names = listing([field.name for field in fields])
    if not all(field.holds_numbers for field in fields):
        _refuse_amounts_beside_labels(fields)
        notes.append(f"The task is classification, as {names} holds labels.")
        return "classification"
    values = max((np.unique(field.values()[~is_missing(field.cells)]) for field in fields), key=len)
    may_be_classes = len(fields) == 1 and 2 < len(values) <= 100 and (values % 1 == 0).all()
    few = len(values) <= 2 or (may_be_classes and len(values) <= min(MAX_INTEGER_CLASSES, len(fields[0].lines) / 2))
    task: Task = "classification" if few else "regression"
    advice = f' To change that, set task = "{"regression" if few else "classification"}".' if may_be_classes else ""
    holds = "hold up to" if fields[1:] else "holds"
    notes.append(f"The task is {task}, as {names} {holds} {counted(len(values), 'distinct number')}.{advice}")
    return task


def _refuse_amounts_beside_labels(fields: Sequence[Field]) -> None:
    label = next(field for field in fields if not field.holds_numbers)
    for field in fields:
        if field.holds_numbers and len(np.unique(field.values()[~is_missing(field.cells)])) > 2:
            raise InputError(
                f"Several targets must be all numbers or all yes/no labels, but {field.name!r} holds numbers and "
                f"{label.name!r} holds labels. Run a study for each kind.",
                "data.target",
            )


def _read_amounts(field: Field) -> NDArray[np.float64]:
    values = field.values()
    if not (least := np.fmin.reduce(values)) < np.fmax.reduce(values):
        raise _constant(field, spell(least))
    return values


def _read_labels(field: Field) -> Texts:
    """Sorted, and each spelled as it first was."""
    spellings: dict[str, str] = {}
    labels = as_texts(field.cells).map(lambda text: spellings.setdefault(category(text), text))
    if (n_classes := len(labels.levels)) < 2:
        raise _constant(field, "".join(labels.levels))
    if n_classes > MAX_CLASSES or n_classes == len(labels) > 2:
        problem = f"the limit is {MAX_CLASSES:,}" if n_classes > MAX_CLASSES else "no two rows share one"
        raise InputError(
            f"The target {field.name!r} in {field.source} has {n_classes:,} classes, such as "
            f"{listing(labels.levels[:3])}, and {problem}. "
            'Check that it is the right column; if it holds amounts, set task = "regression".',
            "data.target",
        )
    values = dict(zip(labels.levels, numbers.parse_all(labels.levels, field.column.decimal or "."), strict=True))
    return labels.sorted(str if np.isnan([*values.values()]).any() else lambda text: (values[text], text))


def _no_and_yes(field: Field, labels: Texts) -> tuple[str, str]:
    """Without a word such as `yes` or 1, the rarer label is the yes."""
    if len(labels.levels) > 2:
        raise InputError(
            f"Several targets must all be amounts, or all have two values, but {field.name!r} has "
            f"{listing(labels.levels)}. Give it a study of its own.",
            "data.target",
        )
    counts = dict(zip(labels.levels, labels.counts, strict=True))
    no, yes = sorted(labels.levels, key=lambda label: (_loosely(label) in _YES, -counts[label]))
    return no, yes


def _match_labels(field: Field, labels: Sequence[str], notes: list[str]) -> NDArray[np.int32]:
    """Each row's position among the training labels, or `UNKNOWN_LABEL`."""
    texts, keys = as_texts(field.cells), [_loosely(label) for label in labels]
    exact = {category(label): position for position, label in enumerate(labels)}
    loose = {key: position for position, key in enumerate(keys) if keys.count(key) == 1}
    found = {text: exact.get(category(text), loose.get(_loosely(text), UNKNOWN_LABEL)) for text in texts.levels}
    inexact = {text: at for text, at in found.items() if at >= 0 and category(text) not in exact}
    if respelled := [f"{text!r} as {labels[at]!r}" for text, at in inexact.items()]:
        notes.append(f"Labels are spelled differently from those in training: read {', '.join(respelled[:5])}.")
    unknown = listing([text for text, at in found.items() if at == UNKNOWN_LABEL])
    n_unknown = int(texts.where(lambda text: found[text] == UNKNOWN_LABEL).sum())
    if 2 * n_unknown > len(texts):
        problem = f"({unknown}) are not those of the training table ({listing(labels)}). Spell them alike."
        raise InputError(f"The labels of {field.name!r} in {field.source} {problem}", "data.target")
    if n_unknown:
        rows = counted(n_unknown, "row")
        notes.append(f"Labels not seen in training ({unknown}) count as wrong predictions, in {rows}.")
    return texts.recode(map(found.__getitem__, texts.levels))


def _loosely(label: str) -> str | float:
    text = fold(label).rstrip(".")
    value = numbers.parse_all([{"true": "1", "false": "0"}.get(text, text)], None)[0]
    return text if np.isnan(value) else float(value)


def _constant(field: Field, value: str) -> InputError:
    advice = "With a single class or a constant value there is nothing to learn."
    return InputError(f"The target {field.name!r} is {value!r} in every row of {field.source}. {advice}", "data.target")
