"""Notices that rows belong to subjects, such as patients, whom a model could recognise in place of learning."""

import re
from collections.abc import Collection
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.search.data.columns import Typed, all_columns, as_numbers, is_whole
from bpsearch.search.data.pitfalls.duplicates import Hashes
from bpsearch.storage.tables import Table

_ID_NAME = re.compile(
    r"(^|[\W_]|(?-i:(?<=[a-z])(?=[A-Z])))"
    r"(u{0,2}id|mrn|patient|subject|participant|person|customer|client|user|speaker)"
    r"([\W_]*(id|no|nr|number|name|code|#))?$|^id[\W_]",
    re.IGNORECASE,
)
_MAX_DISAGREEMENT = 0.2
"""Of what chance would give. One row in twenty may then differ from the rest of its subject."""
_MIN_EVIDENCE = 12
"""The pairs of rows that chance would make disagree."""
_MIN_PAIRS_PER_ROW = 0.1
_GLANCE_ROWS, _GLANCE_EVIDENCE, _GLANCE_DISAGREEMENT = 4_000, 40, 0.5
_MIN_NAMED, _MIN_CODES, _MIN_WORDS = 10, 20, 50
"""The distinct values that make an id, with less and less else to show that it is one."""
_MAX_ROWS_PER_WORD = 10


class _Sign(IntEnum):
    """What shows a column to be an id, from the weakest evidence to the strongest."""

    SCATTERED_NUMBERS = 1
    NUMBERING = 2
    WORDS = 3
    CODES = 4
    NAME = 5


class _Pairs(NamedTuple):
    """Pairs of rows that have the same value in a column."""

    total: int
    disagreeing: int
    by_chance: float


def subject_column(table: Table, hashes: Hashes, inputs_by_choice: Collection[str]) -> str | None:
    """The id whose rows nearly always share their target, if there is one.

    A category can fix the target too, and is then the best of inputs. So the column must also look like an id.
    """
    targets = np.unique(table.targets.reshape(len(table), -1)[:, 0], return_inverse=True)[1]
    chance = 1 - float(np.sum((np.bincount(targets) / len(table)) ** 2))
    glance = np.random.default_rng(0).choice(len(table), min(len(table), _GLANCE_ROWS), replace=False)
    found: dict[str, tuple[_Sign, int]] = {}
    for name, column in all_columns(table).items():
        if name in inputs_by_choice or column.role not in ("numeric", "categorical"):
            continue
        sample = as_numbers(Typed(column.role, column.values[glance]))
        if not is_whole(sample) or len(np.unique(sample)) < _MIN_NAMED:
            continue
        pairs = _pairs(sample, targets[glance], hashes[glance], chance)
        if pairs.by_chance > _GLANCE_EVIDENCE and pairs.disagreeing > _GLANCE_DISAGREEMENT * pairs.by_chance:
            continue
        pairs = _pairs(as_numbers(column), targets, hashes, chance)
        is_telling = pairs.by_chance >= _MIN_EVIDENCE and pairs.total >= _MIN_PAIRS_PER_ROW * len(table)
        shares_target = is_telling and pairs.disagreeing <= _MAX_DISAGREEMENT * pairs.by_chance
        if shares_target and (sign := _sign_of_id(name, column, targets)):
            found[name] = sign, pairs.total
    # Of a patient's id and a visit's, the patient's joins more rows, and keeps the visits together as well.
    ids = [name for name, (sign, _) in found.items() if sign >= _Sign.CODES]
    return max(ids, key=lambda name: found[name][1]) if ids else max(found, key=found.__getitem__, default=None)


def is_named_as_id(name: str) -> bool:
    return bool(_ID_NAME.search(name))


def _pairs(values: Doubles, targets: Indices, hashes: Hashes, chance: float) -> _Pairs:
    """Copies of a row agree whatever the column means, so they make no pair."""
    order = np.lexsort((hashes, values))
    values, targets, hashes = values[order], targets[order], hashes[order]
    paired = (values[1:] == values[:-1]) & (hashes[1:] != hashes[:-1])
    count = int(np.count_nonzero(paired))
    return _Pairs(count, int(np.count_nonzero(paired & (targets[1:] != targets[:-1]))), count * chance)


def _sign_of_id(name: str, column: Typed, targets: Indices) -> _Sign | None:
    values = as_numbers(column)
    known = ~np.isnan(values)
    values, targets = values[known], targets[known]
    distinct, firsts = np.unique(values, return_index=True)
    rows_per_value = len(values) / len(distinct)
    if is_named_as_id(name):
        return _Sign.NAME
    if len(distinct) < _MIN_CODES or rows_per_value > 2 * len(distinct):
        return None
    if column.role == "numeric":
        return _sign_of_numbers(values, distinct, targets[firsts])
    if all(re.search(r"\d", level) for level in column.levels):
        return _Sign.CODES
    return _Sign.WORDS if len(distinct) >= _MIN_WORDS and rows_per_value <= _MAX_ROWS_PER_WORD else None


def _sign_of_numbers(values: Doubles, distinct: Doubles, their_targets: Indices) -> _Sign | None:
    """Near ids have unrelated targets. Those that were handed out in turn also leave few gaps, or come in runs."""
    roughness = np.mean(np.diff(their_targets).astype(float) ** 2) / 2
    if roughness <= their_targets.var() / 2:
        return None
    has_few_gaps = 2 * len(distinct) > np.ptp(distinct)
    comes_in_runs = np.count_nonzero(np.diff(values)) < len(distinct)
    return _Sign.NUMBERING if has_few_gaps or comes_in_runs else _Sign.SCATTERED_NUMBERS
