"""The kinds of array that travel between modules."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Doubles = NDArray[np.float64]
Indices = NDArray[np.intp]


class Rows(NamedTuple):
    """Encoded rows, in the compact form that all workers share."""

    numbers: Floats
    codes: NDArray[np.int32]
    targets: Floats  # (rows, outputs). In place of a one-hot row, one column may hold the position of its 1.
    weights: Floats

    def class_shares(self, n_classes: int) -> Doubles:
        totals: NDArray[Any]
        if self.targets.shape[1] == n_classes:
            totals = self.weights @ self.targets
        else:
            totals = np.bincount(self.targets[:, 0].astype(np.intp), self.weights, n_classes)
        return np.asarray(totals / totals.sum(), np.float64)

    def emptied(self) -> "Rows":
        return Rows(self.numbers[:0], self.codes[:0], self.targets[:0], self.weights[:0])
