"""Takes a table's rows out of its sheets, by its layout, and leaves what stands between and below them."""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.phrases import counted
from bpsearch.storage.tables.cells.missing import MISSING_WORDS
from bpsearch.storage.tables.cells.numbers import is_number
from bpsearch.storage.tables.formats.layout import TOP_ROWS, Layout
from bpsearch.storage.tables.formats.sheet import ALIGNED, Sheet, extent, is_comment, n_filled
from bpsearch.storage.tables.grid import TOTAL, Chunk, Grid, Omission, name_lines
from bpsearch.storage.tables.options import ReadOptions


class Body:
    def __init__(self, layout: Layout, options: ReadOptions, notes: Sequence[str]) -> None:
        self._layout, self._options, self._notes = layout, options, list(notes)
        self._width = self._required = layout.fields[-1] + 1
        self._skipped: list[int] = []
        self._empty: list[int] = []

    def grid(self, head: Sheet, last: bool) -> Grid:
        layout, advice = self._layout, " If the header is on another line, set header_line."
        advice += "".join(f" {note}" for note in self._notes)
        if not layout.header and self._options.header is None:
            self._notes.append(
                "Found no header, so columns go by position. If the first row is one, set header = true."
            )
        chunk, named = self.chunk(head, last), bool(layout.header)
        return Grid(
            layout.file,
            layout.names,
            chunk,
            named=named,
            notes=self._notes,
            empty_lines=self._empty,
            name_advice=advice,
        )

    def chunk(self, sheet: Sheet, last: bool) -> Chunk:
        layout, lines = self._layout, sheet.lines
        within = (lines > layout.header_line) & ~self._options.skips(lines)
        kept = within & (lines >= layout.first_line) & sheet.filled_rows
        kept[self._interruptions(sheet, kept)] = False
        if last:
            kept &= lines < self._footer_line(sheet, np.flatnonzero(kept)[-TOP_ROWS:])
            within &= lines < lines[kept].max(initial=0)
        self._skipped += lines[sheet.filled_rows & ~kept & (lines != layout.header_line)].tolist()
        self._empty += lines[within & ~sheet.filled_rows].tolist()
        if last and self._skipped:
            count = counted(len(self._skipped), "line")
            self._notes.append(Omission(f"Skipped {count} outside the table: {name_lines(self._skipped)}."))
        self._check_widths(sheet, kept)
        return Chunk(cache(lambda position: sheet.cells(layout.fields[position], kept)), lines[kept])

    def _interruptions(self, sheet: Sheet, kept: NDArray[np.bool_]) -> list[int]:
        """The comments and repeats of the header. Few rows are read whole."""
        header, field, separator = self._layout.header, self._layout.fields[0], self._layout.separator
        suspects = sheet.where(0, "#")
        if suspects.any():
            suspects &= sheet.where(0, r"#+(\s|$)") | (sheet.widths != self._width) | ~sheet.filled(1)
        if len(header) > field + 1 and header[field]:
            suspects |= sheet.where(field, rf"\s*{re.escape(header[field])}\s*$")
        rows = np.flatnonzero(suspects & kept)
        found = zip(rows.tolist(), sheet.rows(rows), strict=True)
        return [row for row, cells in found if cells == header or is_comment(cells, self._width, separator)]

    def _footer_line(self, sheet: Sheet, rows: NDArray[np.intp]) -> float:
        """A footer is unlike the rows, and starts after an empty line or with a lone text."""
        habits, field = self._layout.habits, self._layout.fields[0]
        lines = sheet.lines[rows].tolist()
        start, spacing = np.inf, np.diff(lines).min(initial=TOP_ROWS) if len(lines) > 2 else 1
        for at in range(len(rows) - 1, 0, -1):
            (cells,) = sheet.rows(rows[at : at + 1])
            at_home, foreign = habits.judge(cells)
            first = cells[field] if extent(cells) == field + 1 < self._width else ""
            lone = n_filled(cells) == 1 and first not in MISSING_WORDS and not is_number(first)
            uneven = not extent(cells) <= self._width <= len(cells)
            closing = uneven and (lone or TOTAL.fullmatch(cells[0]))
            if at_home > foreign and not (lone or closing):
                break
            under_figures = lone and foreign and habits.holds_figures(field)
            apart = lines[at] - lines[at - 1] > spacing and (lone or foreign or uneven)
            if closing or under_figures or apart:
                start = lines[at]
        return start

    def _check_widths(self, sheet: Sheet, kept: NDArray[np.bool_]) -> None:
        """A row may end early where the last columns are often empty, unless spaces separate the cells."""
        layout = self._layout
        while (kept & (sheet.widths < self._required)).any() and layout.separator not in ALIGNED:
            n_empty = np.count_nonzero(kept & ~sheet.filled(self._required - 1))
            if n_empty <= np.clip(kept.sum() / 10, 1, 10):
                break
            self._required -= 1
        uneven, unnamed = sheet.widths < self._required, np.zeros(len(kept), bool)
        for field in set(range(len(sheet.columns))).difference(layout.fields):
            (unnamed if field < self._width else uneven)[sheet.filled(field)] = True
        if (broken := kept & (uneven | unnamed)).any():
            row = broken.argmax()
            problem = (
                f"has {counted(int(sheet.widths[row]), 'cell')}, but the table has {self._width} columns. "
                "Look for a cell left out, or a separator in a text that is not in quotes."
                if uneven[row]
                else "has a value in a column with no name. Name the column."
            )
            advice = f"If it is no row of the table, set skip_lines = [{sheet.lines[row]}], or set header_line."
            raise InputError(f"{layout.file}, line {sheet.lines[row]} {problem} {advice}", "data.skip_lines")
