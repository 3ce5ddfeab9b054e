"""Divides rows into disjoint sets. Every set keeps the file's row order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Indices
from bpsearch.model.errors import InputError
from bpsearch.search.data.parts import Part
from bpsearch.storage.tables import Table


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

    def folds(self, rows: Indices, count: int) -> list[tuple[Indices, Indices]]:
        unit_of_row, line, _ = self._line_up(rows)
        fold = (np.argsort(line) % count)[unit_of_row]
        return [(rows[fold != k], rows[fold == k]) for k in range(count)]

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
