"""Finds the table in a sheet of cells, from a text file or a workbook alike: its header, columns and first row."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells.missing import MISSING_WORDS
from bpsearch.storage.tables.cells.numbers import is_number
from bpsearch.storage.tables.cells.spelling import fold, tidy_all
from bpsearch.storage.tables.cells.texts import Cells, Texts, as_texts, cells_of
from bpsearch.storage.tables.grid import numbered_names
from bpsearch.storage.tables.options import ReadOptions

TOP_ROWS = 100
"""The header is looked for in this many rows, not counting comments."""
ALIGNED = (" ", "  ")
"""The separators of aligned columns: any run of spaces and tabs, or one that is wider than a space."""
_FIGURES = re.compile(r"\W*\d[\W\deETZ]*")
_WORDS = re.compile(r"[\W_]*[^\W\d]")


@dataclass(frozen=True)
class Sheet:
    """A rectangle of cells. A workbook's columns are arrays of objects, with None for an empty cell."""

    columns: Sequence[Cells]
    lines: NDArray[np.intp]
    widths: NDArray[np.intp]
    """How many cells each line had, before it was padded."""

    def cells(self, field: int, rows: NDArray[Any] | slice) -> Cells:
        cells = self.columns[field][rows] if field < len(self.columns) else np.full(len(self.lines), np.nan)[rows]
        return cells if isinstance(cells, Texts) or cells.dtype != object else cells_of(cells.tolist())

    def rows(self, rows: NDArray[np.intp]) -> list[list[str]]:
        columns = [as_texts(self.cells(field, rows)).tolist() for field in range(self.widths[rows].max(initial=0))]
        return [tidy_all(cells[:width]) for *cells, width in zip(*columns, self.widths[rows], strict=True)]

    def filled(self, field: int) -> NDArray[np.bool_]:
        cells = self.columns[field] if field < len(self.columns) else np.full(len(self.lines), np.nan)
        if isinstance(cells, Texts):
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
        cells = self.cells(field, slice(None))
        return cells.where(re.compile(pattern).match) if isinstance(cells, Texts) else np.zeros(len(cells), bool)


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
        lone_unit = foreign == n_filled(cells) == 1 and not cells[0]
        return not at_home and (foreign > 1 or lone_unit or bool(re.fullmatch(r"[-=+:]{6,}", "".join(cells))))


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


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def n_filled(cells: Iterable[str]) -> int:
    return sum(map(bool, cells))


def is_comment(cells: Sequence[str], width: int) -> bool:
    """A line that starts with `#`, unless it passes for a row, as one that starts with a colour's code does."""
    if not cells[0].startswith("#") or cells[0] in MISSING_WORDS:
        return False
    prose = re.match(r"#+(\s|$)", cells[0]) and (cells[0] == "#" or not any(map(is_number, cells)))
    return bool(prose) or not extent(cells) <= width <= len(cells) or n_filled(cells) == 1 < width


def find_layout(file: str, sheet: Sheet, expected: Expected, options: ReadOptions, separator: str | None) -> Layout:
    wanted = sheet.filled_rows & ~options.skips(sheet.lines) & (sheet.lines >= (options.header_line or 0))
    chosen = np.flatnonzero(wanted)
    chosen = chosen[np.cumsum(~sheet.where(0, "#")[chosen]) <= TOP_ROWS][: 20 * TOP_ROWS]
    rows = dict(zip(sheet.lines[chosen].tolist(), sheet.rows(chosen), strict=True))
    if options.header_line and options.header_line not in rows:
        raise InputError(f"{file} has no header on line {options.header_line}.", "data.header_line")
    if not (rows := {line: cells for line, cells in rows.items() if any(cells)}):
        raise InputError(f"{file} is empty.")
    limits.check_columns(file, max(map(extent, rows.values())))
    width = _commonest([len(cells) for cells in rows.values() if cells[0][:1] != "#"] or map(len, rows.values()))
    plain = {line: cells for line, cells in rows.items() if not is_comment(cells, width)} or rows
    unmarked = {line: cells[cells[0] == "#" and len(cells) > width :] for line, cells in rows.items()}
    comments = {line: cells for line, cells in unmarked.items() if line not in plain and len(cells) == width}
    start, named = _find_start(plain, comments, expected, options, separator in ALIGNED)

    header = unmarked[start] if named else []
    body = {line: cells for line, cells in plain.items() if line >= start + named}
    habits, names = Habits(list(body.values()), options.missing), list(header)
    for line, cells in list(body.items())[:-1] if named and not options.header_line else ():
        if not habits.is_second_heading(cells):
            break
        names = [name or second for name, second in zip(names, [*cells, *[""] * len(names)], strict=False)]
        del body[line]
    first_line = next(iter(body), max(rows) + 1)
    if not named:
        names = numbered_names(_width(list(body.values()), expected))
    elif _has_row_names(header, list(body.values())):
        names.insert(0, "")
    in_body = wanted & (sheet.lines >= first_line)
    fields = [at for at, name in enumerate(names) if name or (sheet.filled(at) & in_body).any()] or [0]
    names = [names[at] or default for at, default in zip(fields, numbered_names(len(fields)), strict=True)]
    return Layout(file, header, start * named, names, fields, first_line, habits, separator)


def _commonest(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _find_start(
    plain: dict[int, list[str]], comments: dict[int, list[str]], expected: Expected, options: ReadOptions, aligned: bool
) -> tuple[int, bool]:
    """The table's first line, and whether it is a header. `comments` has those that are as wide as the table."""
    if options.header_line:
        return options.header_line, options.header is not False
    rows = plain | comments
    usual, width = _commonest(map(n_filled, plain.values())), _commonest(map(extent, plain.values()))

    def misfit(line: int) -> int:
        return abs(n_filled(rows[line]) - width) if aligned else -n_filled(rows[line])

    def heads(line: int, likely: bool) -> bool:
        return _is_heading(rows[line], [cells for at, cells in plain.items() if at > line], likely)

    matches = {line: expected.matches(cells) for line, cells in rows.items()}
    if options.header is not False and (most := max(matches.values())):
        # A title may hold a name too, so a row that is nearer to the table's width is preferred.
        first, *others = (line for line in rows if matches[line] == most)
        for line in others:
            if misfit(line) < misfit(first) and heads(line, likely=True):
                first = line
        return first, True

    def is_title(cells: list[str]) -> bool:
        if aligned and abs(len(cells) - width + 0.5) > 1:
            return 2 * sum(map(is_number, cells)) <= len(cells)
        return len(cells) < width and 2 * n_filled(cells) <= width + (len(cells) < width - 1 or width < 3)

    lines = [line for line, cells in plain.items() if not is_title(cells)] or list(plain)
    if options.header is False:
        return lines[0], False
    if lines[0] - 1 in comments and not heads(lines[0], likely=False) and heads(lines[0] - 1, likely=True):
        return lines[0] - 1, True
    # Titles padded with separators look like sparse data, so they are skipped only on the way to a header.
    for line in lines:
        cells = plain[line]
        if n_filled(cells) >= usual or (n_filled(cells) == usual - 1 > 1 and (not cells[0] or len(cells) < width)):
            if options.header or heads(line, expected.header_likely and line == lines[0]):
                return line, True
            break
    lone_words = (usual > 2 and n_filled(plain[line]) == 1 and _WORDS.match(plain[line][0]) for line in lines)
    start = next((line for line, lone in zip(lines, lone_words, strict=True) if not lone), lines[0])
    return start, heads(start, likely=False)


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
