"""Divides rows into disjoint sets. Every set keeps the file's row order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class RandomSplitter:
    """Shuffles whole groups, which are single rows unless the user names a group column, within each class."""

    classes: NDArray[Any]
    groups: NDArray[Any] | None
    rng: np.random.Generator

    def hold_out(self, rows: Indices, fraction: float) -> tuple[Indices, Indices]:
        """The rest, and the rows held out. Every class keeps a row in the rest."""
        unit_of_row, place, counts = self._line_up(rows)
        wanted = np.diff(np.floor(np.cumsum(counts) * fraction + 0.5), prepend=0)
        wanted[counts.argmax()] = max(wanted[counts.argmax()], 1)
        place_in_class = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        held = (place_in_class < np.repeat(np.minimum(wanted, counts - 1), counts))[place][unit_of_row]
        return rows[~held], rows[held]

    def folds(self, rows: Indices, count: int) -> list[tuple[Indices, Indices]]:
        unit_of_row, place, _ = self._line_up(rows)
        fold = (place % count)[unit_of_row]
        return [(rows[fold != k], rows[fold == k]) for k in range(count)]

    def _line_up(self, rows: Indices) -> tuple[Indices, Indices, Indices]:
        """Each row's group; each group's place in a line that is random within each class; the groups per class."""
        classes = self.classes[rows]
        rarity = np.argsort(np.argsort(np.bincount(classes), kind="stable"))[classes]
        unit_of_row = (
            np.arange(len(rows)) if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        )
        stratum = np.full(unit_of_row.max() + 1, rarity.max())
        np.minimum.at(stratum, unit_of_row, rarity)  # A group counts as its rarest class.
        line = self.rng.permutation(len(stratum))
        line = line[np.argsort(stratum.astype(np.uint16)[line], kind="stable")]  # Short integers sort in linear time.
        place = np.empty_like(line)
        place[line] = np.arange(len(line))
        counts = np.bincount(stratum)
        return unit_of_row, place, counts[counts > 0]


@dataclass(frozen=True)
class OrderedSplitter:
    """Holds out the latest rows. Equal times stay on one side."""

    times: NDArray[np.float64]

    def hold_out(self, rows: Indices, fraction: float) -> tuple[Indices, Indices]:
        times, counts = np.unique(self.times[rows], return_counts=True)
        if len(times) < 2:
            return rows, rows[:0]
        later = len(rows) - np.cumsum(counts)[:-1]
        held = self.times[rows] > times[np.abs(later - fraction * len(rows)).argmin()]
        return rows[~held], rows[held]
