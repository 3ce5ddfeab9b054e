"""Finds the table in a sheet of cells, from a text file or a workbook alike: its header, columns and first row."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, islice, repeat, takewhile

import numpy as np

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
    if named and not options.header_line and (last := _last_heading(body, habits)):
        seconds = chain(next(iter(body.values())), repeat(""))
        names = [name or second for name, second in zip(names, seconds, strict=False)]
        body = {line: cells for line, cells in body.items() if line > last}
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


def _last_heading(body: dict[int, list[str]], habits: Habits) -> int | None:
    """The line of the last further heading above the first ordinary row."""
    last = None
    for line, cells in list(body.items())[:-1]:
        if habits.is_second_heading(cells):
            last = line
        elif not habits.judge(cells)[1]:
            break
    return last


def _find_start(
    plain: dict[int, list[str]], comments: dict[int, list[str]], expected: Expected, options: ReadOptions, aligned: bool
) -> tuple[int, bool]:
    """The table's first line, and whether it is a header. `comments` has those that are as wide as the table."""
    if options.header_line:
        return options.header_line, options.header is not False
    rows = plain | comments
    usual, width, typed = (_commonest(map(measure, plain.values())) for measure in (n_filled, extent, len))

    def heads(line: int, likely: bool) -> bool:
        return _is_heading(rows[line], [cells for at, cells in plain.items() if at > line], likely)

    def misfit(line: int) -> int:
        return max(width - n_filled(rows[line]), extent(rows[line]) - typed, 0)

    def is_title(cells: list[str]) -> bool:
        if aligned and len(cells) not in (width - 1, width):
            return 2 * sum(map(is_number, cells)) <= len(cells)
        return len(cells) < width and 2 * n_filled(cells) <= width + (len(cells) < width - 1 or width < 3)

    def lacks_corner(cells: list[str]) -> bool:
        return usual > 2 and (not cells[0] or len(cells) < width)

    matches = {line: expected.matches(cells) for line, cells in rows.items()}
    if options.header is not False and (most := max(matches.values())):
        # A title may hold a name too, so a heading that fits the table better is preferred.
        first, *others = (line for line in rows if matches[line] == most)
        return min([first, *(line for line in others if heads(line, likely=True))], key=misfit), True
    lines = [line for line, cells in plain.items() if not is_title(cells)] or list(plain)
    if options.header is False:
        return lines[0], False
    comment = max((line for line in comments if line < lines[0]), default=0)
    if comment and not heads(lines[0], likely=False) and heads(comment, likely=True):
        return comment, True
    # Titles padded with separators look like sparse data, so they are skipped only on the way to a header.
    full = [line for line in lines if n_filled(rows[line]) >= usual - lacks_corner(rows[line])]
    if full and (options.header or heads(full[0], expected.header_likely and full[0] == lines[0])):
        headings = [full[0], *takewhile(lambda line: heads(line, likely=False), full[1:10])]
        return min(headings, key=lambda line: len(rows[line]) < width or extent(rows[line]) > typed), True
    lone_words = {line for line in lines if usual > 2 and n_filled(rows[line]) == 1 and rows[line][0][:1].isalpha()}
    start = next((line for line in lines if line not in lone_words), lines[0])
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
