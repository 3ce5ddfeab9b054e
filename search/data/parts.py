"""Some rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bpsearch.model.arrays import Indices
from bpsearch.model.heads import Truth
from bpsearch.model.inputs.features import Features, RawRows
from bpsearch.storage.tables import Table


@dataclass(frozen=True)
class Part:
    table: Table
    rows: Indices

    def __len__(self) -> int:
        return len(self.rows)

    def without(self, rows: Sequence[int]) -> "Part":
        return Part(self.table, self.rows[~np.isin(self.rows, rows)]) if len(rows) else self

    @property
    def features(self) -> Features:
        return self.table.features.take(self.rows)

    @property
    def raw(self) -> RawRows:
        return RawRows(self.table.features, self.rows)

    @cached_property
    def truth(self) -> Truth:
        weights = self.table.extra["weight"][self.rows] if "weight" in self.table.extra else np.ones(len(self))
        exposure = self.table.features.exposure
        return Truth(self.table.targets[self.rows], weights).per(None if exposure is None else exposure[self.rows])
