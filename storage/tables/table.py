"""A labelled table, once it is read."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import Role, Schema
from bpsearch.storage.tables.grid import Omission


@dataclass(frozen=True)
class Unused:
    """A column that is not an input, typed as if it were."""

    role: Role
    """One of numeric, date and categorical."""
    values: NDArray[Any]
    """As in `Features`: float64 with NaN, or for categories int32 positions in `levels`."""
    levels: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    """The rows that have a target."""

    name: str
    schema: Schema
    features: Features
    targets: NDArray[Any]
    """float64 amounts, or int32 positions in `schema.labels`: -1 for a label that training never saw.

    With several targets, (rows, targets) float64 with NaN where a row lacks one, and 0 or 1 by `schema.label_pairs`."""
    extra: dict[str, NDArray[np.float64]]
    """A value for each row by purpose: "group", "order_by" or "weight"."""
    rows: NDArray[np.intp]
    """The position of each row among the source's data rows, from 0."""
    missing: dict[str, int]
    """Missing cells by column, over all data rows."""
    reasons: dict[str, str]
    """Why each ignored column is ignored."""
    notes: list[str]
    lines: NDArray[np.intp]
    """Where the user finds each row: its line in a text file, or its row number elsewhere."""
    line_word: str
    """What messages call one of `lines`: "line" or "row"."""
    unused: dict[str, Unused]
    """The ignored columns that the source has, by name."""
    group_names: tuple[str, ...]
    """The text of each code in `extra["group"]`, by which groups compare between tables."""

    @property
    def omissions(self) -> list[str]:
        """Sentences on the rows and columns that the reader left out unasked."""
        columns = [
            f"Left out the column {name!r}, as {why}." for name, why in self.reasons.items() if type(why) is Omission
        ]
        return [note for note in self.notes if type(note) is Omission] + columns

    def place(self, row: int) -> str:
        """Such as "train.csv, line 625"."""
        return f"{self.name}, {self.line_word} {self.lines[row]}"

    def __len__(self) -> int:
        return len(self.rows)
