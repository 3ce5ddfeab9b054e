"""The levels of a category that an encoder knows."""

from functools import cached_property
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.network.architecture import MAX_ONE_HOT
from bpsearch.model.record import Record

MIN_LEVEL_ROWS = 3
"""In a column of many levels, those with fewer training rows are pooled."""


class Levels(Record):
    names: tuple[str, ...]
    """The empty name stands for a missing cell."""
    pooled: bool
    """Whether one more level takes all other names. If not, they get the code -1, which adds nothing to the input."""

    @property
    def count(self) -> int:
        return len(self.names) + self.pooled

    @property
    def other(self) -> int:
        return len(self.names) if self.pooled else -1

    def encode(self, codes: NDArray[np.int32], names: tuple[str, ...]) -> NDArray[np.int32]:
        """From a table's own codes for its `names`, of which there may be far more than these rows use."""
        if len(names) > len(codes):
            names, codes = (
                tuple(names[code] if code >= 0 else "" for code in codes.tolist()),
                np.arange(len(codes), dtype=np.int32),
            )
        return np.fromiter(map(self.codes.get, (*names, ""), repeat(self.other)), np.int32)[codes]

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.names)}


def fit_levels(codes: NDArray[np.int32], names: tuple[str, ...]) -> Levels:
    counts, names = np.bincount(codes + 1, minlength=len(names) + 1), ("", *names)
    n_seen = int(np.count_nonzero(counts))
    commonest = np.argsort(-counts, kind="stable")
    kept = commonest[counts[commonest] >= (MIN_LEVEL_ROWS if n_seen > MAX_ONE_HOT else 1)]
    return Levels(names=tuple(map(names.__getitem__, kept.tolist())), pooled=len(kept) < n_seen)
