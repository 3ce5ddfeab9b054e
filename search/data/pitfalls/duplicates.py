"""Hashes of rows as they were read, so that saving a table in another format does not change them."""

import hashlib
import zlib
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.tables import Table

Hashes = NDArray[np.uint64]

_CHUNK = 16_384
_BEYOND_CHANCE, _MAX_DISAGREEING = 10, 0.05
_MAX_SHARE, _MAX_MIXED_SHARE, _MIN_COMMON = 0.1, 0.01, 10
_ODD = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(table: Table) -> Hashes:
    """Of each row's inputs and target."""
    features = table.features
    names = [np.fromiter(map(zlib.crc32, map(str.encode, (*levels, ""))), float) for levels in features.levels]
    hashes = np.zeros(len(features), np.uint64)
    for start in range(0, len(features), _CHUNK):
        rows = slice(start, start + _CHUNK)
        categories = (known[codes] for known, codes in zip(names, features.codes[rows].T, strict=True))
        mixed = hashes[rows]
        for column in (*features.numbers[rows].T, *categories, *(each[rows] for each in _outcomes(table))):
            mixed ^= (column + 0.0).view(np.uint64)
            mixed ^= mixed >> 32
            mixed *= _ODD
    return hashes


def _outcomes(table: Table) -> list[NDArray[Any]]:
    """The column of each target, and of any exposure."""
    exposure = table.features.exposure
    return [*table.targets.reshape(len(table.targets), -1).T, *([] if exposure is None else [exposure])]


def fingerprint(table: Table, hashes: Hashes) -> str:
    digest = hashlib.sha256(hashes.data)
    for column in table.extra.values():
        digest.update(column.tobytes())
    return f"{len(hashes):,} rows, hash {digest.hexdigest()[:12]}"


def count_among(hashes: Hashes, others: Hashes) -> int:
    """Sorting both sides is several times faster than `np.isin`."""
    hashes, others = np.sort(hashes), np.sort(others)
    return int(np.count_nonzero(others.take(np.searchsorted(others, hashes), mode="clip") == hashes))


def share_with_twin(hashes: Hashes) -> float:
    """The share of rows that equal another row of the same table."""
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts[counts > 1].sum() / len(hashes))


def copied_rows(table: Table, hashes: Hashes) -> NDArray[np.intp] | None:
    """Numbers the rows so that copies share a number. None if rows repeat no more than the table's nature explains.

    Rows that are equal by nature come from columns of few values, or have equal inputs that disagree on the target.
    """
    if not (share := share_with_twin(hashes)):
        return None
    columns = (*table.features.numbers.T, *table.features.codes.T, *_outcomes(table))
    distinct = np.unique(hashes, return_index=True)[1]  # Many copies of a few rows would make their values look common.
    counts = (np.unique(column[distinct[:: len(distinct) // _CHUNK + 1]], return_counts=True)[1] for column in columns)
    twins_by_chance = len(hashes) * np.prod([np.sum((each / each.sum()) ** 2) for each in counts])
    if share < _BEYOND_CHANCE * twins_by_chance:
        return None
    inputs = row_hashes(replace(table, targets=np.zeros(len(hashes))))
    _, numbers, sizes = np.unique(inputs, return_inverse=True, return_counts=True)
    if len(distinct) - len(sizes) > _MAX_DISAGREEING * len(sizes):
        return None
    # One common row, such as all zeros for an idle customer, is a part of the population that every split needs.
    mixed = np.bincount(numbers[distinct]) > 1
    common = sizes > np.maximum(np.where(mixed, _MAX_MIXED_SHARE, _MAX_SHARE) * len(hashes), _MIN_COMMON)
    if (common | (sizes == 1)).all():
        return None
    return np.where(common[numbers], len(sizes) + np.arange(len(hashes)), numbers)
