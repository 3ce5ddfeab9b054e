"""Finds the table in a sheet of cells, from a text file or a workbook alike: its header, columns and first row."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat, takewhile
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells.missing import MISSING_WORDS
from bpsearch.storage.tables.cells.numbers import is_number
from bpsearch.storage.tables.cells.spelling import fold
from bpsearch.storage.tables.formats.sheet import ALIGNED, Habits, Sheet, extent, is_comment, n_filled
from bpsearch.storage.tables.grid import numbered_names
from bpsearch.storage.tables.options import ReadOptions

TOP_ROWS = 100
"""The header is looked for in this many rows, not counting comments."""
_TOP_CELLS = 100_000
Rows: TypeAlias = dict[int, list[str]]
"""Cells, by their line."""


@dataclass(frozen=True)
class Expected:
    """What the caller already knows of a table."""

    names: frozenset[str] = frozenset()
    """The keys of names, some of which its header should hold."""
    widths: frozenset[int] = frozenset()
    """The numbers of columns that make sense without a header."""
    header_likely: bool = True

    def matches(self, cells: Sequence[str]) -> int:
        """Folding the whole row at once is many times faster than folding its cells."""
        keys = fold("\1".join(cells)).split("\1") if self.names else []
        return len(self.names.intersection(key.strip().lstrip("# ") or key for key in keys))


@dataclass(frozen=True)
class Layout:
    file: str
    header: list[str]
    """As typed. Empty if there is none."""
    header_line: int
    names: list[str]
    fields: list[int]
    """Where each column is in a row. Every other cell is blank."""
    first_line: int
    habits: Habits
    separator: str | None


def find_layout(file: str, sheet: Sheet, expected: Expected, options: ReadOptions, separator: str | None) -> Layout:
    wanted = sheet.filled_rows & ~options.skips(sheet.lines) & (sheet.lines >= (options.header_line or 0))
    rows = _first_rows(sheet, np.flatnonzero(wanted))
    if options.header_line and options.header_line not in rows:
        raise InputError(f"{file} has no header on line {options.header_line}.", "data.header_line")
    limits.check_columns(file, max(map(extent, rows.values()), default=0))
    top = _Top(rows, separator)
    start, named = top.start(expected, options)

    header = top.rows[start] if named else []
    body = {line: cells for line, cells in top.plain.items() if line >= start + named}
    habits, names = Habits(list(body.values()), options.missing), list(header)
    if named and not options.header_line and (last := _last_heading(body, habits)):
        seconds = chain(next(iter(body.values())), repeat(""))
        names = [name or second for name, second in zip(names, seconds, strict=False)]
        body = {line: cells for line, cells in body.items() if line > last}
    if not named:
        names = numbered_names(_width(list(body.values()) or [rows[start]], expected))
    elif _has_row_names(header, list(body.values())):
        names.insert(0, "")

    first_line = next(iter(body), max(rows) + 1)
    in_body = wanted & (sheet.lines >= first_line)
    fields = [at for at, name in enumerate(names) if name or (sheet.filled(at) & in_body).any()] or [0]
    names = [names[at] or default for at, default in zip(fields, numbered_names(len(fields)), strict=True)]
    return Layout(file, header, start if named else 0, names, fields, first_line, habits, separator)


def _first_rows(sheet: Sheet, chosen: NDArray[np.intp]) -> Rows:
    n_rows = np.clip(_TOP_CELLS // len(sheet.columns), TOP_ROWS // 5, TOP_ROWS)
    n_plain_so_far = np.cumsum(~sheet.where(0, "#")[chosen])
    chosen = chosen[n_plain_so_far <= n_rows][: 20 * n_rows]
    rows = zip(sheet.lines[chosen].tolist(), sheet.rows(chosen), strict=True)
    return {line: cells for line, cells in rows if any(cells)}


class _Top:
    """A file's first rows, among which the table starts."""

    def __init__(self, rows: Rows, separator: str | None) -> None:
        self._aligned = separator in ALIGNED
        unmarked = [cells for cells in rows.values() if not cells[0].startswith("#")]
        typed = self._typed = _commonest(map(len, unmarked or rows.values()))
        self.plain = {line: cells for line, cells in rows.items() if not is_comment(cells, typed, separator)} or rows
        self.rows = {line: cells[1:] if cells[0] == "#" and cells[typed:] else cells for line, cells in rows.items()}
        self._comments = [line for line, cells in self.rows.items() if line not in self.plain and len(cells) == typed]
        """Those that are as wide as the table, and so may be its header."""
        self._filled = _commonest(map(n_filled, self.plain.values()))
        self._width = _commonest(map(extent, self.plain.values()))

    def start(self, expected: Expected, options: ReadOptions) -> tuple[int, bool]:
        """The table's first line, and whether it is a header."""
        if options.header_line:
            return options.header_line, options.header is not False
        lines = [line for line, cells in self.plain.items() if not self._is_title(cells)] or list(self.plain)
        if options.header is False:
            return lines[0], False
        if line := self._named(expected) or self._commented(lines[0]) or self._full(lines, expected, options):
            return line, True
        start = next((line for line in lines if not self._is_padded_title(self.rows[line])), lines[0])
        return start, self._heads(start)

    def _named(self, expected: Expected) -> int | None:
        """The line with the most expected names. A title may hold one too, so a heading that fits is preferred."""
        matches = {line: expected.matches(self.rows[line]) for line in (*self.plain, *self._comments)}
        if not (most := max(matches.values())):
            return None
        first, *others = (line for line in matches if matches[line] == most)
        headings = [first, *(line for line in others if self._heads(line, likely=True))]
        return min(headings, key=lambda line: self._misfit(self.rows[line], n_filled))

    def _commented(self, first: int) -> int | None:
        comment = max((line for line in self._comments if line < first), default=None)
        return comment if comment and not self._heads(first) and self._heads(comment, likely=True) else None

    def _full(self, lines: list[int], expected: Expected, options: ReadOptions) -> int | None:
        """Of the headings among the first full lines, the one that fits best."""
        full = [line for line in lines if self._is_full(self.rows[line])]
        if not full or not (options.header or self._heads(full[0], expected.header_likely and full[0] == lines[0])):
            return None
        headings = [full[0], *takewhile(self._heads, full[1:10])]
        return min(headings, key=lambda line: self._misfit(self.rows[line], len))

    def _heads(self, line: int, likely: bool = False) -> bool:
        return _is_heading(self.rows[line], [cells for at, cells in self.plain.items() if at > line], likely)

    def _misfit(self, cells: list[str], count: Callable[[list[str]], int]) -> int:
        return max(self._width - count(cells), extent(cells) - self._typed, 0)

    def _is_full(self, cells: list[str]) -> bool:
        """Row names need no name of their own."""
        lacks_corner = self._filled > 2 and (not cells[0] or len(cells) < self._width)
        return n_filled(cells) + lacks_corner >= self._filled

    def _is_title(self, cells: list[str]) -> bool:
        n_lacking = self._width - len(cells)
        if self._aligned and n_lacking not in (0, 1):
            return 2 * sum(map(is_number, cells)) <= len(cells)
        return n_lacking > 0 and 2 * n_filled(cells) <= self._width + (n_lacking > 1)

    def _is_padded_title(self, cells: list[str]) -> bool:
        return self._filled > 2 and n_filled(cells) == 1 and cells[0][:1].isalpha()


def _commonest(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _last_heading(body: Rows, habits: Habits) -> int | None:
    """The line of the last further heading above the first ordinary row."""
    last = None
    for line, cells in list(body.items())[:-1]:
        _, n_foreign = habits.judge(cells)
        if habits.is_second_heading(cells):
            last = line
        elif not n_foreign:
            break
    return last


def _is_heading(cells: list[str], below: list[list[str]], likely: bool) -> bool:
    """Whether a row has words above columns of numbers. With no such columns, whether its words never recur."""
    counted = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 5]
    if len(counted) > 2 and set(np.diff(counted)) == {1}:
        numbered = likely and counted[0] == 0 and len(counted) == n_filled(cells)
        if numbered or 1800 < counted[0] < 2100:
            return True  # As pandas writes a frame without names, or with a column for each year.
    words_over_numbers, recurring = [], False
    for at, cell in islice(enumerate(cells), 200):
        column = [row[at] for row in below[:30] if at < len(row) and row[at] not in MISSING_WORDS]
        if cell in MISSING_WORDS or not column:
            continue
        if 2 * sum(map(is_number, column)) > len(column):
            words_over_numbers.append(not is_number(cell))
        else:
            recurring |= cell in column
    if words_over_numbers:
        return all(words_over_numbers) or (any(words_over_numbers) and not recurring)
    return likely and bool(below) and not recurring


def _has_row_names(header: list[str], body: list[list[str]]) -> bool:
    """As R writes them: each row starts with a name of its own, for which the header has no cell."""
    firsts = [cells[0] for cells in body if len(cells) == len(header) + 1]
    reach_end = 2 * sum(extent(cells) > len(header) for cells in body) > len(body)
    return reach_end and len(set(firsts)) == len(firsts) > 0.9 * len(body)


def _width(body: list[list[str]], expected: Expected) -> int:
    """Of a table with no header, where a blank last cell may be a stray separator or a missing value."""
    typed = _commonest(map(len, body))
    used = min(typed, max(map(extent, body)))
    if used in expected.widths and len(body) >= TOP_ROWS:
        return used
    return max((width for width in expected.widths if used <= width <= typed), default=used)
