"""A table's input columns in memory: read and typed, but not yet encoded."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

MISSING_CODE = -1


@dataclass(frozen=True)
class Features:
    numbers: NDArray[np.float64]
    """(rows, columns) for `schema.names("numeric", "date")`. NaN if missing. Dates are seconds since 1970."""
    codes: NDArray[np.int32]
    """(rows, columns) for `schema.names("categorical")`: positions in `levels`, or `MISSING_CODE`."""
    levels: tuple[tuple[str, ...], ...]
    """For each categorical column, the texts that its codes stand for. They differ from table to table."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: NDArray[np.intp] | slice) -> "Features":
        return Features(self.numbers[rows], self.codes[rows], self.levels)

    def followed_by(self, other: "Features") -> "Features":
        """These rows and then those of another table with the same columns."""
        codes, levels = other.codes.copy(), []
        for j, (own, others) in enumerate(zip(self.levels, other.levels, strict=True)):
            joined = {name: code for code, name in enumerate(dict.fromkeys(own + others))}
            codes[:, j] = np.array([*(joined[name] for name in others), MISSING_CODE])[other.codes[:, j]]
            levels.append(tuple(joined))
        return Features(
            np.concatenate([self.numbers, other.numbers]), np.concatenate([self.codes, codes]), tuple(levels)
        )
