"""Takes a table's rows out of its file's sheets, and leaves what stands between and below them."""

import re
from functools import cache

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.model.phrases import counted
from bpsearch.storage.tables.cells import Mask
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.formats.header import TOP_ROWS, Expected, Top
from bpsearch.storage.tables.formats.sheet import ALIGNED, Habits, Sheet, is_comment
from bpsearch.storage.tables.grid import Chunk, Grid, Omission, name_lines

_PHRASE = r"\s*[^\W\d].* "


class Layout:
    """Settled on a file's first sheet, whose rows are the head of `grid`."""

    def __init__(self, file: File, sheet: Sheet, expected: Expected, separator: str | None = None) -> None:
        self._file, self._options, self._separator = file, file.options, separator
        top = Top(file, sheet, expected, separator)
        self._header, self._header_line = top.header, top.header_line
        names, self._above, rows = top.table()
        within = (sheet.lines > self._above) & ~self._options.skips(sheet.lines)
        self.fields = [at for at, name in enumerate(names) if name or (sheet.filled(at) & within).any()] or [0]
        """Where each column is in a line. Every other cell is blank."""
        self._width = self._required = self.fields[-1] + 1
        self._habits = Habits(rows, self._width, self._options.missing)
        self._skipped: list[int] = []
        self._empty: list[int] = []
        if not self._header and self._options.header is None:
            file.notes.append("Found no header, so columns go by position. If the first row is one, set header = true.")
        advice = " ".join(["", "If the header is on another line, set header_line.", *file.notes])
        self.grid = Grid(
            file.name,
            [names[at] or f"column_{number}" for number, at in enumerate(self.fields, 1)],
            self.chunk(sheet),
            named=bool(self._header),
            separator=separator,
            notes=file.notes,
            empty_lines=self._empty,
            name_advice=advice,
        )

    def chunk(self, sheet: Sheet) -> Chunk:
        lines = sheet.lines
        within = (lines > self._above) & ~self._options.skips(lines)
        kept = within & sheet.filled_rows
        kept[self._interruptions(sheet, kept)] = False
        if sheet.ends_file:
            kept &= lines < self._footer_line(sheet, kept)
            within &= lines < lines[kept].max(initial=0)
        self._skipped += lines[sheet.filled_rows & ~kept & (lines != self._header_line)].tolist()
        self._empty += lines[within & ~sheet.filled_rows].tolist()
        if sheet.ends_file and self._skipped:
            count = counted(len(self._skipped), "line")
            self._file.notes.append(Omission(f"Skipped {count} outside the table: {name_lines(self._skipped)}."))
        self._check_widths(sheet, kept)
        return Chunk(cache(lambda position: sheet.cells(self.fields[position], kept)), lines[kept])

    def _footer_line(self, sheet: Sheet, kept: Mask) -> float:
        upward, apart = np.flatnonzero(kept)[1:][::-1][:TOP_ROWS], _apart(kept)
        inward = ((sheet.lines[row], sheet.rows(np.array([row]))[0], apart[row]) for row in upward)
        return self._habits.margin(inward) or np.inf

    def _interruptions(self, sheet: Sheet, kept: Mask) -> list[int]:
        """The comments, the repeats of the header, and titles after an empty line. Few rows are read whole."""
        header, field = self._header, self.fields[0]
        titles = (sheet.widths == 1) & (self._width > 2) & _apart(kept)
        if titles.any():
            titles &= sheet.where(0, _PHRASE)
        suspects = sheet.where(0, "#")
        if suspects.any():
            suspects &= sheet.where(0, r"#+(\s|$)") | (sheet.widths != self._width) | ~sheet.filled(1)
        if len(header) > field + 1 and header[field]:
            suspects |= sheet.where(field, rf"\s*{re.escape(header[field])}\s*$")
        rows = np.flatnonzero((suspects | titles) & kept)
        return [
            row
            for row, line in zip(rows.tolist(), sheet.rows(rows), strict=True)
            if titles[row] or line == header or is_comment(line, self._width, self._separator)
        ]

    def _check_widths(self, sheet: Sheet, kept: Mask) -> None:
        """A row may end early where the last columns are often empty, unless spaces separate the cells."""
        while (kept & (sheet.widths < self._required)).any() and self._separator not in ALIGNED:
            n_empty = np.count_nonzero(kept & ~sheet.filled(self._required - 1))
            if n_empty <= np.clip(kept.sum() / 10, 1, 10):
                break
            self._required -= 1
        uneven, unnamed = sheet.widths < self._required, np.zeros(len(kept), bool)
        for field in set(range(len(sheet.columns))).difference(self.fields):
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
            raise InputError(f"{self._file.name}, line {sheet.lines[row]} {problem} {advice}", "data.skip_lines")


def _apart(kept: Mask) -> Mask:
    """The rows that follow a wider gap than the table's rows leave between them."""
    rows, apart = np.flatnonzero(kept), np.zeros(len(kept), bool)
    gaps = np.diff(rows)
    apart[rows[1:]] = gaps > (gaps.min() if len(gaps) > 1 else 1)
    return apart
