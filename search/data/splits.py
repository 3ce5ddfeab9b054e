"""Divides rows into disjoint sets. Every set keeps the file's row order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Indices
from bpsearch.model.errors import InputError
from bpsearch.search.data.parts import Part
from bpsearch.storage.tables import Table

_BANDS = 200


@dataclass(frozen=True)
class RandomSplitter:
    """Shuffles whole groups, which are single rows unless the user names a group column, within each class."""

    classes: NDArray[Any]
    groups: NDArray[Any] | None
    """Numbered from 0."""
    rng: np.random.Generator
    description: str
    units: str
    """What messages call the things that are dealt out, such as "rows"."""

    def hold_out(self, rows: Indices, fraction: float) -> tuple[Indices, Indices]:
        """The rest, and the rows held out. Every class keeps a row in the rest."""
        unit_of_row, line, counts = self._line_up(rows)
        wanted = np.diff(np.floor(np.cumsum(counts) * fraction + 0.5), prepend=0).astype(int)
        wanted[counts.argmax()] = max(wanted[counts.argmax()], 1)
        held = np.zeros(len(line), bool)
        for start, size in zip(np.cumsum(counts) - counts, np.minimum(wanted, counts - 1), strict=True):
            held[line[start : start + size]] = True
        held = held[unit_of_row]
        return rows[~held], rows[held]

    def folds(self, rows: Indices, count: int, used: int) -> list[tuple[Indices, Indices]]:
        """The first `used` of `count` folds, each with the rest of the rows before it."""
        unit_of_row, line, _ = self._line_up(rows)
        fold = (np.argsort(line) % count)[unit_of_row]
        return [(rows[fold != k], rows[fold == k]) for k in range(used)]

    def _line_up(self, rows: Indices) -> tuple[Indices | slice, Indices, Indices]:
        """Each row's group; the groups in a line that is random within each class; the groups per class."""
        classes = self.classes[rows]
        # Short integers sort in linear time.
        stratum = np.argsort(np.argsort(np.bincount(classes), kind="stable")).astype(np.uint16)[classes]
        unit_of_row: Indices | slice = slice(None)
        if self.groups is not None:
            groups = self.groups[rows].astype(np.intp)
            ranks = np.cumsum(np.bincount(groups) > 0)
            unit_of_row, rarity, stratum = ranks[groups] - 1, stratum, np.full(ranks[-1], stratum.max())
            np.minimum.at(stratum, unit_of_row, rarity)  # A group counts as its rarest class.
        line = self.rng.permutation(len(stratum))
        counts = np.bincount(stratum)
        return unit_of_row, line[np.argsort(stratum[line], kind="stable")], counts[counts > 0]


@dataclass(frozen=True)
class OrderedSplitter:
    """Holds out the latest rows. Equal times stay on one side."""

    times: NDArray[np.float64]
    description: str
    units: str = "distinct times"

    def hold_out(self, rows: Indices, fraction: float) -> tuple[Indices, Indices]:
        times, counts = np.unique(self.times[rows], return_counts=True)
        if len(times) < 2:
            return rows, rows[:0]
        later = len(rows) - np.cumsum(counts)[:-1]
        held = self.times[rows] > times[np.abs(later - fraction * len(rows)).argmin()]
        return rows[~held], rows[held]


@dataclass(frozen=True, kw_only=True)
class OrderedGroupSplitter(OrderedSplitter):
    """Holds out the latest rows of the latest groups, and keeps the earlier rows of the others.

    The remaining rows would join the two sides, by their group or by their time, and so go to neither.
    """

    groups: NDArray[Any]
    rng: np.random.Generator

    def hold_out(self, rows: Indices, fraction: float) -> tuple[Indices, Indices]:
        times = self.times[rows]
        groups = np.unique(self.groups[rows], return_inverse=True)[1]
        mean_times = np.bincount(groups, times) / np.bincount(groups)
        turns = np.argsort(np.lexsort((self.rng.random(len(mean_times)), mean_times)))
        group_band, time_band = _bands(turns[groups]), _bands(times)

        # Each cell stands for cutting after that band of groups and that band of time.
        counts = np.zeros((_BANDS, _BANDS))
        np.add.at(counts, (group_band, time_band), 1)
        n_rest = counts.cumsum(axis=0).cumsum(axis=1)
        n_held = len(rows) - n_rest[-1:, :] - n_rest[:, -1:] + n_rest
        size_served = np.minimum(n_held / fraction, n_rest / (1 - fraction))
        if not size_served.any():
            return rows, rows[:0]
        best = np.lexsort(((n_rest + n_held).ravel(), size_served.ravel()))[-1]
        last_group, last_time = np.unravel_index(best, counts.shape)
        is_rest = (group_band <= last_group) & (time_band <= last_time)
        return rows[is_rest], rows[(group_band > last_group) & (time_band > last_time)]


def _bands(values: NDArray[Any]) -> Indices:
    """Sorts values into bands of about equal size, with equal values in one band."""
    return np.searchsorted(np.sort(values), values) * _BANDS // len(values)


Splitter = RandomSplitter | OrderedSplitter


def hold_out(splitter: Splitter, part: Part, key: str, wanted: Table | float) -> tuple[Part, Part]:
    """The rest of `part`, and the rows for the study key `key`: a table of their own, or a fraction of `part`."""
    if isinstance(wanted, Table):
        return part, Part(wanted, np.arange(len(wanted)))
    rest, held = splitter.hold_out(part.rows, wanted) if wanted else (part.rows, part.rows[:0])
    if wanted and not len(held):
        raise InputError(
            f"{part.table.name} has too few {splitter.units} to hold some out for {key}. Add rows, or set test = 0.",
            f"data.{key}",
        )
    return Part(part.table, rest), Part(part.table, held)
