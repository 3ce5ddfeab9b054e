"""The cells of a text file or a workbook, and what tells a table's rows from the other lines among them."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.tables.cells.missing import MISSING_WORDS
from bpsearch.storage.tables.cells.numbers import is_number
from bpsearch.storage.tables.cells.spelling import spell, tidy_all
from bpsearch.storage.tables.cells.texts import Cells, Texts, cells_of

ALIGNED = (" ", "  ")
"""The separators of aligned columns: any run of spaces and tabs, or one that is wider than a space."""
_FIGURES = re.compile(r"\W*\d[\W\deETZ]*")
_WORDS = re.compile(r"[\W_]*[^\W\d]|\d+[a-z]$")


@dataclass(frozen=True)
class Sheet:
    """A rectangle of cells. A workbook's columns are arrays of objects, with None for an empty cell."""

    columns: Sequence[Cells]
    lines: NDArray[np.intp]
    widths: NDArray[np.intp]
    """How many cells each line had, before it was padded."""

    def column(self, field: int) -> Cells:
        return self.columns[field] if field < len(self.columns) else np.full(len(self.lines), np.nan)

    def cells(self, field: int, rows: NDArray[np.bool_]) -> Cells:
        cells = self.column(field) if rows.all() else self.column(field)[rows]
        return cells if isinstance(cells, Texts) or cells.dtype != object else cells_of(cells.tolist())

    def rows(self, rows: NDArray[np.intp]) -> list[list[str]]:
        def texts(cells: Cells) -> list[str]:
            if isinstance(cells, Texts):
                return [cells.levels[code] for code in cells.codes[rows].tolist()]
            return list(map(spell, cells[rows].tolist()))

        columns = map(texts, self.columns[: self.widths[rows].max(initial=0)])
        return [tidy_all(cells[:width]) for *cells, width in zip(*columns, self.widths[rows], strict=True)]

    def filled(self, field: int) -> NDArray[np.bool_]:
        if isinstance(cells := self.column(field), Texts):
            return cells.where(str.strip)
        return np.not_equal(cells, np.array(None)) if cells.dtype == object else ~np.isnan(cells)

    @cached_property
    def filled_rows(self) -> NDArray[np.bool_]:
        filled = np.zeros(len(self.lines), bool)
        for field in range(len(self.columns)):
            if not filled.all():
                filled |= self.filled(field)
        return filled

    def where(self, field: int, pattern: str) -> NDArray[np.bool_]:
        """The rows whose cell in this column is a text that starts with the pattern."""
        cells = self.column(field)
        if not isinstance(cells, Texts) and cells.dtype == object:
            cells = Texts.of([cell if type(cell) is str else "" for cell in cells])
        return cells.where(re.compile(pattern).match) if isinstance(cells, Texts) else np.zeros(len(cells), bool)


class Habits:
    """What the columns of some rows hold as a rule: figures, or a few texts that recur."""

    def __init__(self, rows: Sequence[Sequence[str]], missing: Iterable[str]) -> None:
        self._missing = MISSING_WORDS.union(missing)
        columns = islice(zip_longest(*rows[:60], fillvalue=""), 60)
        self._counts = [Counter(cell for cell in column if cell not in self._missing) for column in columns]

    def holds_figures(self, field: int) -> bool:
        counts = self._counts[field]
        return 2 * sum(count for text, count in counts.items() if _FIGURES.fullmatch(text)) >= counts.total()

    def judge(self, cells: Sequence[str]) -> tuple[int, int]:
        """How many of a row's cells are at home in their columns, and how many are words that are foreign there."""
        at_home = foreign = 0
        for field, (cell, counts) in enumerate(zip(cells, self._counts, strict=False)):
            if cell in self._missing or not counts:
                continue
            if self.holds_figures(field):
                at_home += bool(_FIGURES.fullmatch(cell))
                foreign += bool(_WORDS.match(cell)) and counts[cell] <= 1
            elif counts[cell] > 1:
                at_home += 1
            else:
                recurring = [text for text, count in counts.items() if count > 1]
                few = sum(map(counts.__getitem__, recurring)) > 0.8 * counts.total()
                foreign += few and len(cell) > max(map(len, recurring))
        return at_home, foreign

    def is_second_heading(self, cells: Sequence[str]) -> bool:
        """Such as a row of units, of a survey's questions, or of dashes."""
        at_home, foreign = self.judge(cells)
        lone_word = foreign == n_filled(cells) == 1 < len(cells) and self.holds_figures(extent(cells) - 1)
        return not at_home and (foreign > 1 or lone_word or bool(re.fullmatch(r"[-=+:]{6,}", "".join(cells))))


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def n_filled(cells: Iterable[str]) -> int:
    return sum(map(bool, cells))


def is_comment(cells: Sequence[str], width: int, separator: str | None) -> bool:
    """A line that starts with `#`, unless it passes for a row, as one that starts with a colour's code does."""
    if not cells[0].startswith("#") or cells[0] in MISSING_WORDS:
        return False
    prose = re.match(r"#+(\s|$)", cells[0]) and (separator in ALIGNED or not any(map(is_number, cells)))
    return bool(prose) or not extent(cells) <= width <= len(cells) or n_filled(cells) == 1 < width
