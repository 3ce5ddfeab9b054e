"""The cells of a text file or a workbook, and what tells a table's rows from the other lines among them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import filterfalse, islice, zip_longest
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.tables.cells import MISSING_WORDS, Cells, Mask, Texts, cells_of, is_number, spell, tidy_all
from bpsearch.storage.tables.grid import TOTAL

Line: TypeAlias = list[str]
"""A line's cells, as many as it has."""
ALIGNED = (" ", "  ")
"""The separators of aligned columns: any run of spaces and tabs, or one that is wider than a space."""
_FIGURES = re.compile(r"\W*\d[\W\deETZ]*")
_WORDS = re.compile(r"[\W_]*[^\W\d]|\d+[a-z]$")
_RULE = re.compile(r"[-=+:]{6,}")
_SAMPLE = 60


@dataclass(frozen=True)
class Sheet:
    """A rectangle of cells. A workbook's columns are arrays of objects, with None for an empty cell."""

    columns: Sequence[Cells]
    lines: NDArray[np.intp]
    widths: NDArray[np.intp]
    """How many cells each line had, before it was padded."""
    ends_file: bool = True

    def column(self, field: int) -> Cells:
        return self.columns[field] if field < len(self.columns) else np.full(len(self.lines), np.nan)

    def cells(self, field: int, rows: Mask) -> Cells:
        cells = self.column(field) if rows.all() else self.column(field)[rows]
        return cells if isinstance(cells, Texts) or cells.dtype != object else cells_of(cells.tolist())

    def rows(self, rows: NDArray[np.intp]) -> list[Line]:
        def texts(cells: Cells) -> list[str]:
            if isinstance(cells, Texts):
                return [cells.levels[code] for code in cells.codes[rows].tolist()]
            return list(map(spell, cells[rows].tolist()))

        columns = map(texts, self.columns[: self.widths[rows].max(initial=0)])
        return [tidy_all(cells[:width]) for *cells, width in zip(*columns, self.widths[rows], strict=True)]

    def filled(self, field: int) -> Mask:
        if isinstance(cells := self.column(field), Texts):
            return cells.where(str.strip)
        return np.not_equal(cells, np.array(None)) if cells.dtype == object else ~np.isnan(cells)

    @cached_property
    def filled_rows(self) -> Mask:
        filled = np.zeros(len(self.lines), bool)
        for field in range(len(self.columns)):
            if not filled.all():
                filled |= self.filled(field)
        return filled

    def where(self, field: int, pattern: str) -> Mask:
        """The rows whose cell in this column is a text that starts with the pattern."""
        cells = self.column(field)
        if not isinstance(cells, Texts) and cells.dtype == object:
            cells = Texts.of([cell if type(cell) is str else "" for cell in cells])
        return cells.where(re.compile(pattern).match) if isinstance(cells, Texts) else np.zeros(len(cells), bool)


class Habits:
    """What a table's rows are like: how wide they are, and whether each column holds figures or texts that recur."""

    def __init__(self, rows: Sequence[Line], width: int, missing: Iterable[str]) -> None:
        self._width, self._missing = width, MISSING_WORDS.union(missing)
        self._columns = []
        for cells in islice(zip_longest(*rows[:_SAMPLE], fillvalue=""), _SAMPLE):
            counts = Counter(filterfalse(self._missing.__contains__, cells))
            n_figures = sum(map(counts.__getitem__, filter(_FIGURES.fullmatch, counts)))
            self._columns.append((counts, 2 * n_figures >= counts.total()))

    def margin(self, inward: Iterable[tuple[int, Line, bool]]) -> int | None:
        """Going in from the table's top or bottom until a sure row, the number of the last line that surely is none.

        Each line comes with its number, and with whether it stands apart from the rows.
        """
        margin = None
        for number, line, apart in inward:
            if self._is_aside(line, apart):
                margin = number
            elif self.is_row(line):
                break
        return margin

    def is_row(self, line: Line) -> bool:
        """Whether it surely is one."""
        n_at_home, n_foreign = self._judge(line)
        is_filled = n_at_home > 0 or n_filled(line) >= self._width
        return is_filled and not n_foreign and not self._is_aside(line, apart=False)

    def _is_aside(self, line: Line, apart: bool) -> bool:
        """Whether it surely is no row, but such as units or a footnote. One that stands `apart` takes less proof."""
        n_at_home, n_foreign = self._judge(line)
        uneven, text = not fits(line, self._width), "".join(line)
        if n_filled(line) == 1 < self._width and text not in self._missing and not is_number(text):
            among_figures = any(figures for _, _, figures in self._known(line))
            return uneven or (apart and not n_at_home) or (among_figures and n_foreign > 0)
        if (uneven and TOTAL.fullmatch(line[0])) or _RULE.fullmatch(text):
            return True
        if apart:
            return n_at_home <= n_foreign and (uneven or n_foreign > 0)
        return n_foreign > 1 and not n_at_home

    def is_heading(self, line: Line, likely: bool) -> bool:
        """Whether it has words above figures. With no figures, a `likely` one needs only words that do not recur."""
        counted = [int(cell) for cell in line if cell.isdecimal() and len(cell) < 5]
        if len(counted) > 2 and set(np.diff(counted)) == {1}:
            by_pandas = likely and counted[0] == 0 and len(counted) == n_filled(line)
            if by_pandas or 1800 < counted[0] < 2100:
                return True  # As pandas writes a frame without names, or with a column for each year.
        are_words, recurs = [], False
        for cell, counts, figures in self._known(line):
            if figures:  # A word that is common among them is a code, and no name.
                are_words.append(not _FIGURES.fullmatch(cell) and counts[cell] <= max(2, counts.total() / 10))
            else:
                recurs |= counts[cell] > 1
        if are_words:
            return all(are_words) or (any(are_words) and not recurs)
        return likely and not recurs

    def _judge(self, line: Line) -> tuple[int, int]:
        """How many cells are at home in their columns, and how many are words that are foreign there."""
        n_at_home = n_foreign = 0
        for cell, counts, figures in self._known(line):
            if figures:
                n_at_home += bool(_FIGURES.fullmatch(cell))
                n_foreign += bool(_WORDS.match(cell)) and counts[cell] <= 1
            elif counts[cell] > 1:
                n_at_home += 1
            else:
                recurring = [text for text, count in counts.items() if count > 1]
                are_usual = sum(counts[text] for text in recurring) > 0.8 * counts.total()
                n_foreign += are_usual and len(cell) > max(map(len, recurring))
        return n_at_home, n_foreign

    def _known(self, line: Line) -> Iterator[tuple[str, Counter[str], bool]]:
        """Each cell that has a value, with its column's texts and whether those are figures."""
        for cell, (counts, figures) in zip(line, self._columns, strict=False):
            if counts and cell not in self._missing:
                yield cell, counts, figures


def extent(line: Line) -> int:
    """The number of cells up to the last that is not blank."""
    return next((end for end in range(len(line), 0, -1) if line[end - 1].strip()), 0)


def n_filled(line: Line) -> int:
    return sum(map(bool, line))


def fits(line: Line, width: int) -> bool:
    return extent(line) <= width <= len(line)


def is_comment(line: Line, width: int, separator: str | None) -> bool:
    """A line that starts with `#`, unless it passes for a row, as one that starts with a colour's code does."""
    if not line[0].startswith("#") or line[0] in MISSING_WORDS:
        return False
    is_prose = re.match(r"#+(\s|$)", line[0]) and (separator in ALIGNED or not any(map(is_number, line)))
    return bool(is_prose) or not fits(line, width) or n_filled(line) == 1 < width
