"""Hashes of rows as they were read, so that saving a table in another format does not change them."""

import hashlib
import zlib

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.tables import Table

Hashes = NDArray[np.uint64]

_CHUNK = 16_384
_ODD = np.uint64(0x9E3779B97F4A7C15)


def row_hashes(table: Table) -> Hashes:
    """Of each row's inputs and target."""
    features = table.features
    names = [np.array([zlib.crc32(name.encode()) for name in (*levels, "")], float) for levels in features.levels]
    hashes = np.zeros(len(features), np.uint64)
    for start in range(0, len(features), _CHUNK):
        rows = slice(start, start + _CHUNK)
        categories = (known[codes] for known, codes in zip(names, features.codes[rows].T, strict=True))
        mixed = hashes[rows]
        for column in (*features.numbers[rows].T, *categories, table.targets[rows]):
            mixed ^= (column + 0.0).view(np.uint64)
            mixed ^= mixed >> 32
            mixed *= _ODD
    return hashes


def fingerprint(table: Table, hashes: Hashes) -> str:
    digest = hashlib.sha256(hashes.data)
    for column in table.extra.values():
        digest.update(column.tobytes())
    return f"{len(hashes):,} rows, hash {digest.hexdigest()[:12]}"


def share_with_twin(hashes: Hashes) -> float:
    """The share of rows that equal another row of the same table."""
    counts = np.unique(hashes, return_counts=True)[1]
    return float(counts[counts > 1].sum() / len(hashes))
