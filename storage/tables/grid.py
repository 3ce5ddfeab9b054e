"""What every kind of source is opened as: named columns of cells, a chunk of rows at a time."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.inputs.schema import Column
from bpsearch.model.phrases import listing
from bpsearch.storage.tables.cells import Cells, fold

NumberHints: TypeAlias = Mapping[int, str | None]
"""The decimal mark of each column, by position, that a source may hand over as numbers in place of texts."""
TOTAL = re.compile(r"((grand |sub)?totals?|sum|summe|gesamt|totale|totaal|合计|合計):?", re.IGNORECASE)
WEIGHT = "{weight}"
"""The name of a column of the rows' weights, where the format itself holds them."""


class Omission(str):
    """A note that says which rows or columns were left out."""


@dataclass(frozen=True)
class Chunk:
    column: Callable[[int], Cells]
    """Converts on demand, so that columns nobody wants cost little."""
    lines: NDArray[np.intp]
    """Where the user finds each row: its line in a text file, or its row number elsewhere."""

    def __len__(self) -> int:
        return len(self.lines)

    def take(self, rows: slice) -> "Chunk":
        lines = self.lines[rows]
        return self if len(lines) == len(self) else Chunk(lambda position: self.column(position)[rows], lines)


@dataclass(frozen=True)
class Grid:
    name: str
    names: list[str]
    head: Chunk
    """The first rows, which are all of a small table."""
    rest: Callable[[NumberHints], Iterable[Chunk]] = lambda hints: ()
    max_rows: Callable[[], int] | None = None
    """An upper bound on the number of rows, where there may be more than the head."""
    named: bool = True
    separator: str | None = None
    declared: Mapping[str, Column] = field(default_factory=dict)
    """What the format itself says of its columns."""
    n_index: int = 0
    """This many of the last columns stand beside the table, as a frame's index does, and count as no positions."""
    labels: tuple[str, ...] = ()
    """The numbers that pandas gives to columns without names."""
    notes: list[str] = field(default_factory=list)
    """Reading the last chunk may add to them."""
    empty_lines: list[int] = field(default_factory=list)
    """Of the rows without any cell that were skipped between the others. Complete after the last chunk."""
    name_advice: str = ""
    """Sentences for a message that lists the names, on why they may be wrong."""

    @property
    def line_word(self) -> str:
        return "line" if self.separator else "row"

    def chunks(self, hints: NumberHints) -> Iterator[Chunk]:
        yield self.head
        yield from filter(len, self.rest(hints))

    def find(self, name: str) -> int | None:
        """The position of a column, by its exact name or else by its key."""
        matches = self._by_key.get(name_key(name), [])
        matches = [position for position in matches if self.names[position] == name] or matches
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has {len(matches)} columns named {name!r}: numbers "
                f"{', '.join(str(position + 1) for position in matches)}. Give each its own name."
            )
        return matches[0] if matches else self.labels.index(name) if name in self.labels else None

    def require(self, name: str, key: str | None) -> int:
        if (position := self.find(name)) is not None:
            return position
        raise InputError(f"{self.name} has no column {name!r}.{self.advice(name, self.names)}", key)

    def advice(self, absent: str, names: Sequence[str]) -> str:
        """Sentences on why a column may not be among these."""
        return did_you_mean(absent, names) or f" Its columns are {listing(self.names, 20)}.{self.name_advice}"

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        positions: dict[str, list[int]] = {}
        for position, name in enumerate(self.names):
            positions.setdefault(name_key(name), []).append(position)
        return positions


def name_key(name: str) -> str:
    """A header may be written as a comment, and Parquet has its own name for a frame's index."""
    return "index" if name == "__index_level_0__" else fold(name.lstrip("#") or name)


def numbered_names(n_columns: int) -> list[str]:
    return [f"column_{number}" for number in range(1, n_columns + 1)]


def name_lines(lines: Sequence[int]) -> str:
    """Such as "lines 1-3, 45"."""
    runs = np.split(np.array(lines), np.flatnonzero(np.diff(lines) > 1)[:20] + 1)
    texts = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs[:20]]
    more = f" and {len(runs[20]):,} more" if len(runs) > 20 else ""
    return f"line{'s' * (len(lines) > 1)} {', '.join(texts)}{more}"
