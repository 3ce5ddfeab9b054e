"""The target column: which task it sets, and which class each label is."""

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import Task
from bpsearch.model.phrases import counted, listing
from bpsearch.storage.tables.cells import numbers
from bpsearch.storage.tables.cells.fields import Field
from bpsearch.storage.tables.cells.spelling import category, fold, spell
from bpsearch.storage.tables.cells.texts import Texts, as_texts
from bpsearch.storage.tables.limits import MAX_CLASSES

MAX_INTEGER_CLASSES = 20
UNKNOWN_LABEL = -1


def infer_task(field: Field) -> tuple[Task, str]:
    """The task, and a sentence that says why."""
    if field.column.role != "numeric":
        return "classification", f"The task is classification, as {field.name!r} holds labels."
    values = np.unique(field.values())
    few = len(values) <= min(MAX_INTEGER_CLASSES, len(field.lines) / 2) and (values % 1 == 0).all()
    task: Task = "classification" if few or len(values) <= 2 else "regression"
    other = "regression" if task == "classification" else "classification"
    reason = f"The task is {task}, as {field.name!r} holds {counted(len(values), 'distinct number')}."
    if len(values) > 2 and (few or (len(values) <= 100 and (values % 1 == 0).all())):
        reason += f' To change that, set task = "{other}".'
    return task, reason


def read_amounts(field: Field) -> NDArray[np.float64]:
    values = field.values().copy()
    if values.min() == values.max():
        raise _constant(field, spell(values[0]))
    return values


def read_labels(field: Field) -> Texts:
    """Sorted, and each spelled as it first was."""
    spellings: dict[str, str] = {}
    labels = as_texts(field.cells).map(lambda text: spellings.setdefault(category(text), text))
    n_classes, where = len(labels.levels), f"{field.name!r} in {field.source}"
    if n_classes == 1:
        raise _constant(field, labels.levels[0])
    if n_classes > MAX_CLASSES or n_classes == len(labels) > 2:
        problem = f"the limit is {MAX_CLASSES:,}" if n_classes > MAX_CLASSES else "no two rows share one"
        raise InputError(
            f"The target {where} has {n_classes:,} classes, such as {listing(labels.levels[:3])}, and {problem}. "
            'Check that it is the right column; if it holds amounts, set task = "regression".',
            "data.target",
        )
    values = dict(zip(labels.levels, numbers.parse_all(labels.levels, field.column.decimal or "."), strict=True))
    return (
        labels.sorted() if np.isnan(list(values.values())).any() else labels.sorted(lambda text: (values[text], text))
    )


def match_labels(field: Field, labels: tuple[str, ...]) -> tuple[NDArray[np.int32], list[str]]:
    """Each row's position among the training labels, or `UNKNOWN_LABEL`; and notes on what did not match exactly."""
    texts, notes = as_texts(field.cells), []
    exact = {category(label): position for position, label in enumerate(labels)}
    keys = [_loosely(label) for label in labels]
    loose = {key: position for position, key in enumerate(keys) if keys.count(key) == 1}
    positions = [exact.get(category(text), loose.get(_loosely(text), UNKNOWN_LABEL)) for text in texts.levels]
    pairs = list(zip(texts.levels, positions, strict=True))
    if respelled := [f"{text!r} as {labels[at]!r}" for text, at in pairs if at >= 0 and category(text) not in exact]:
        notes.append(f"Labels are spelled differently from those in training: read {', '.join(respelled[:5])}.")
    targets = texts.recode(positions)
    if n_unknown := int((targets == UNKNOWN_LABEL).sum()):
        unknown = listing([text for text, at in pairs if at == UNKNOWN_LABEL])
        if 2 * n_unknown > len(targets):
            raise InputError(
                f"The labels of {field.name!r} in {field.source} ({unknown}) are not those of the training table "
                f"({listing(labels)}). Spell them alike.",
                "data.target",
            )
        notes.append(
            f"Labels not seen in training ({unknown}) count as wrong predictions, in {counted(n_unknown, 'row')}."
        )
    return targets, notes


def _loosely(label: str) -> str | float:
    text = fold(label).rstrip(".")
    value = numbers.parse_all([{"true": "1", "false": "0"}.get(text, text)], None)[0]
    return text if np.isnan(value) else float(value)


def _constant(field: Field, value: str) -> InputError:
    return InputError(
        f"The target {field.name!r} is {value!r} in every row of {field.source}. "
        "With a single class or a constant value there is nothing to learn.",
        "data.target",
    )
