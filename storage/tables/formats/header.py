"""Finds a table's header and first row among the first lines of a text file or a workbook."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, zip_longest

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import fold
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.formats.sheet import ALIGNED, Habits, Line, Sheet, extent, is_comment, n_filled
from bpsearch.storage.tables.grid import numbered_names

TOP_ROWS = 100
"""The header is looked for in this many rows, not counting comments."""
_TOP_CELLS = 100_000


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


class Top:
    """A file's first lines that are not blank, by their numbers."""

    def __init__(self, file: File, sheet: Sheet, expected: Expected, separator: str | None) -> None:
        self._options, self._expected, self._separator = file.options, expected, separator
        lines = _first_lines(file, sheet)
        typed = _commonest([len(line) for line in lines.values() if line[0][:1] != "#"] or map(len, lines.values()))
        plain = {number: line for number, line in lines.items() if not is_comment(line, typed, separator)}
        self._plain = plain or lines
        self._lines = {number: line[1:] if line[0] == "#" and line[typed:] else line for number, line in lines.items()}
        self._typed = typed
        """The number of cells that most lines have."""
        self.header_line = 0 if file.options.header is False else file.options.header_line or self._find_header()
        self.header = self._lines.get(self.header_line, [])

    def table(self) -> tuple[list[str], int, list[Line]]:
        """Its names, of which some may be blank, the number of the line above its rows, and its first rows."""
        below = {number: line for number, line in self._plain.items() if number > self.header_line}
        rows = list(below.values())
        width = len(self.header) or self._headerless_width(rows)
        inward = [(number, line, not self.header) for number, line in below.items()][:-1]
        margin = None if self._options.header_line else Habits(rows, width, self._options.missing).margin(inward)
        names = self._names(margin or self.header_line, width) if self.header else numbered_names(width)
        rows = [line for number, line in below.items() if number > (margin or 0)]
        if self.header and _has_row_names(width, rows):
            names = ["", *names]
        return names, margin or self.header_line or min(below) - 1, rows

    def _names(self, last_heading: int, width: int) -> list[str]:
        """The other headings fill in a blank name, and tell apart the columns that share one, as `Soil N`, `Leaf N`."""
        above = self._plain.get(self.header_line - 1, [])
        lower = [line for number, line in self._plain.items() if self.header_line < number <= last_heading]
        seconds = lower[0] if lower and len(lower[0]) >= width else [""] * width
        names = [name or second for name, second in zip(self.header, seconds, strict=False)]
        upper = [_spread(line) for line in (above, self.header) if n_filled(line) > 1]
        stacks, counts = zip_longest(*upper, *lower, names, fillvalue=""), Counter(filter(None, names))
        return [
            " ".join(dict.fromkeys(filter(None, stack))) if counts[name] > 1 else name
            for name, stack in zip(names, stacks, strict=False)
        ]

    def _find_header(self) -> int:
        """The line with the most expected names, or else the heading that fits the rows best. 0 if there is none."""
        lines, width = self._lines, _commonest(map(extent, self._plain.values()))
        comments = [number for number in lines if number not in self._plain and len(lines[number]) == self._typed]
        full = self._full_lines(width)
        habits = Habits([lines[number] for number in reversed(full)], width, self._options.missing)
        first_row = next((number for number in full if habits.is_row(lines[number])), full[-1])
        titles = [number for number, line in self._plain.items() if number < first_row and len(line) < width - 1]
        widest = max(len(lines[number]) for number in full if number >= first_row)

        def is_heading(number: int) -> bool:
            likely = self._expected.header_likely and len(lines) > 1 and number <= full[0]
            return number <= first_row and habits.is_heading(lines[number], likely)

        def misfit(number: int) -> tuple[int, bool, bool, int]:
            """Row names need no name of their own. Ties go to the first line under the titles, or the last comment."""
            line, is_comment = lines[number], number in comments
            lacks_corner = width > 2 and (not line[0] or len(line) < width)
            n_cells_off = max(width - n_filled(line) - lacks_corner, extent(line) - widest, 0)
            return n_cells_off, is_comment, number < max(titles, default=0), -number if is_comment else number

        matches = {number: self._expected.matches(lines[number]) for number in sorted([*self._plain, *comments])}
        if most := max(matches.values()):
            first, *others = (number for number in matches if matches[number] == most)
            return min([first, *filter(is_heading, others)], key=misfit)
        return min(filter(is_heading, [*full, *comments]), key=misfit, default=full[0] if self._options.header else 0)

    def _full_lines(self, width: int) -> list[int]:
        """Those that are no titles. In aligned columns, a title's words pass for cells."""
        usual = _commonest(map(n_filled, self._plain.values()))
        fewest = max(width - 1, min(self._typed, 2))
        most = self._typed if self._separator in ALIGNED else np.inf
        filled = [number for number, line in self._plain.items() if 2 * n_filled(line) + (not line[0]) > usual]
        return [number for number in filled if fewest <= len(self._plain[number]) <= most] or filled

    def _headerless_width(self, rows: list[Line]) -> int:
        """A blank last cell may be a stray separator or a missing value."""
        used = min(self._typed, max(map(extent, rows)))
        if used in self._expected.widths and len(rows) >= TOP_ROWS:
            return used
        return max((width for width in self._expected.widths if used <= width <= self._typed), default=used)


def _first_lines(file: File, sheet: Sheet) -> dict[int, Line]:
    rows = np.flatnonzero(sheet.filled_rows & ~file.options.skips(sheet.lines))
    n_rows = np.clip(_TOP_CELLS // len(sheet.columns), TOP_ROWS // 5, TOP_ROWS)
    n_plain_so_far = np.cumsum(~sheet.where(0, "#")[rows])
    rows = rows[n_plain_so_far <= n_rows][: 20 * n_rows]
    lines = {int(number): line for number, line in zip(sheet.lines[rows], sheet.rows(rows), strict=True) if any(line)}
    if (stated := file.options.header_line) and stated not in lines:
        raise InputError(f"{file.name} has no header on line {stated}.", "data.header_line")
    limits.check_columns(file.name, max(map(extent, lines.values()), default=0))
    return lines


def _spread(heading: Line) -> Line:
    """A text that spans several columns stands in the first of them."""
    spread: Iterable[str] = accumulate(heading, lambda left, cell: cell or left)
    return list(spread)


def _commonest(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _has_row_names(n_names: int, rows: list[Line]) -> bool:
    """As R writes them: each row starts with a name of its own, for which the header has no cell."""
    firsts = [line[0] for line in rows if len(line) == n_names + 1]
    reach_end = 2 * sum(extent(line) > n_names for line in rows) > len(rows)
    return reach_end and len(set(firsts)) == len(firsts) > 0.9 * len(rows)
