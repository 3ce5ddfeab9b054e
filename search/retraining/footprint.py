"""What a study keeps of its rows, so that a later one can tell which are new though the old table is gone."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from bpsearch.search.data.columns import with_group
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.pitfalls.duplicates import row_hashes
from bpsearch.search.retraining.shifts import Spread, spreads_of
from bpsearch.storage.database.lineage import StoredFootprint
from bpsearch.storage.tables import Table

Marks = NDArray[np.uint32]
"""Short hashes. The rare new row that shares one with an old row is only lost to the comparison."""
_NO_GROUP = zlib.crc32(b"")


@dataclass(frozen=True)
class Footprint:
    known: Marks
    """Of the inputs of each training and validation row."""
    unused: Marks
    """Likewise, of the test rows and of any that were left out."""
    groups: Marks
    """Of the names of the known rows' groups."""
    spreads: dict[str, Spread]

    @staticmethod
    def of(dataset: Dataset) -> "Footprint":
        marks = {key: _row_marks(table) for key, table in dataset.tables.items()}
        known = [marks[key][part.rows] for key, part in dataset.known.items()]
        groups = [_group_marks(part.table, dataset.division.group)[part.rows] for part in dataset.known.values()]
        used = {key: part.rows for key, part in dataset.known.items()}
        unused = [np.delete(own, used.get(key, [])) for key, own in marks.items()]
        spreads = spreads_of(dataset.seen, dataset.division.order)
        return Footprint(np.concatenate(known), np.concatenate(unused), np.unique(np.concatenate(groups)), spreads)

    @staticmethod
    def load(stored: StoredFootprint) -> "Footprint":
        spreads = {name: Spread.model_validate(spread) for name, spread in stored.spreads.items()}
        return Footprint(**safetensors.numpy.load(stored.marks), spreads=spreads)

    def stored(self) -> StoredFootprint:
        marks = safetensors.numpy.save({"known": self.known, "unused": self.unused, "groups": self.groups})
        return StoredFootprint(marks, {name: spread.model_dump() for name, spread in self.spreads.items()})

    def unlearned(self, table: Table, group: str | None, has_copies: bool) -> NDArray[np.bool_]:
        """The rows that the study's models did not learn from. `table` must be read by the study's schema."""
        marks, groups = _row_marks(table), _group_marks(table, group)
        is_unknown = ~np.isin(marks, self.known) if has_copies else _beyond(marks, self.known)
        return is_unknown & ~np.isin(groups, self.groups[self.groups != _NO_GROUP])

    def added(self, table: Table) -> NDArray[np.bool_]:
        """The rows that were in no table of the study."""
        return _beyond(_row_marks(table), np.concatenate([self.known, self.unused]))


def _row_marks(table: Table) -> Marks:
    """Without the target, so that a row is still known once its label has been corrected."""
    return (row_hashes(replace(table, targets=np.zeros(len(table)))) >> 32).astype(np.uint32)


def _group_marks(table: Table, group: str | None) -> Marks:
    grouped = with_group(table, group) if group else table
    if "group" not in grouped.extra:
        return np.full(len(table), _NO_GROUP, np.uint32)
    marks = np.array([zlib.crc32(name.encode()) for name in grouped.group_names], np.uint32)
    return marks[grouped.extra["group"].astype(np.intp)]


def _beyond(marks: Marks, old: Marks) -> NDArray[np.bool_]:
    """Rows can be equal by nature. Of five equal rows where there were three, the last two count as new."""
    order, old = np.argsort(marks, kind="stable"), np.sort(old)
    ordered = marks[order]
    turn = np.arange(len(marks)) - np.searchsorted(ordered, ordered)
    n_old = np.searchsorted(old, ordered, "right") - np.searchsorted(old, ordered)
    is_beyond = np.empty(len(marks), bool)
    is_beyond[order] = turn >= n_old
    return is_beyond
