"""A table's input columns in memory: read and typed, but not yet encoded."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.words import Corpus

MISSING_CODE = -1


@dataclass(frozen=True)
class Features:
    numbers: NDArray[np.float64]
    """(rows, columns) for `schema.numbers`. NaN if missing. Dates are seconds since 1970."""
    codes: NDArray[np.int32]
    """(rows, columns) for `schema.coded`: positions in `levels`, or `MISSING_CODE`."""
    levels: tuple[tuple[str, ...], ...]
    """For each categorical column, the texts that its codes stand for. They differ from table to table."""
    exposure: NDArray[np.float64] | None = None
    """What each row's prediction is proportional to, if the schema has such a column. No network reads it."""

    def __len__(self) -> int:
        return len(self.numbers)

    def take(self, rows: NDArray[np.intp] | slice) -> "Features":
        exposure = None if self.exposure is None else self.exposure[rows]
        return Features(self.numbers[rows], self.codes[rows], self.levels, exposure)

    def corpus(self, column: int) -> Corpus:
        """A coded column's texts as terms."""
        if column not in self._corpora:
            self._corpora[column] = Corpus(self.codes[:, column], self.levels[column])
        return self._corpora[column]

    @cached_property
    def _corpora(self) -> dict[int, Corpus]:
        return {}

    @staticmethod
    def join(parts: Sequence["Features"]) -> "Features":
        """The rows of tables with the same columns, one after another."""
        if len(parts) == 1:
            return parts[0]
        codes, levels = np.concatenate([part.codes for part in parts]), []
        for j in range(codes.shape[1]):
            codes[:, j], joined = join_codes([(part.codes[:, j], part.levels[j]) for part in parts])
            levels.append(tuple(joined))
        exposures = [part.exposure for part in parts if part.exposure is not None]
        exposure = np.concatenate(exposures) if exposures else None
        return Features(np.concatenate([part.numbers for part in parts]), codes, tuple(levels), exposure)


class RawRows(NamedTuple):
    """Some rows of a table's inputs, not copied until they are needed."""

    features: Features
    rows: NDArray[np.intp] | slice = slice(None)

    def number(self, column: int) -> NDArray[np.float64]:
        return self.features.numbers[:, column][self.rows]

    def subset(self, positions: NDArray[np.intp]) -> "RawRows":
        return RawRows(self.features, np.arange(len(self.features))[self.rows][positions])

    def copied(self) -> Features:
        return self.features.take(self.rows)


def positions_of(values: Iterable[Any]) -> dict[Any, int]:
    """Numbers the distinct values in order of appearance."""
    return dict(zip(dict.fromkeys(values), count()))


def join_codes(parts: Sequence[tuple[NDArray[np.int32], Sequence[str]]]) -> tuple[NDArray[np.int32], list[str]]:
    """One column's codes and levels, from those of its parts."""
    positions = positions_of(chain.from_iterable(levels for _, levels in parts))
    recoded = [
        np.fromiter(chain(map(positions.__getitem__, levels), [MISSING_CODE]), np.int32)[codes]
        for codes, levels in parts
    ]
    return np.concatenate(recoded), list(positions)
