"""Where the table is among a file's rows: its header, its width, and the titles and footers around it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice
from typing import TypeAlias

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.model.phrases import counted
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import MISSING_WORDS, Texts, fold, tidy, tidy_all
from bpsearch.storage.tables.grid import Chunk, Grid, numbered_names
from bpsearch.storage.tables.numbers import is_number

Row: TypeAlias = tuple[int, list[str]]
"""A line number and that line's cells."""

TOP_ROWS = 100
"""The header is looked for in this many rows."""
CHUNK_CELLS = 250_000


@dataclass(frozen=True)
class Expected:
    """What the caller already knows of a table."""

    names: frozenset[str] = frozenset()
    """Folded names, some of which its header should hold."""
    widths: frozenset[int] = frozenset()
    """The numbers of columns that make sense without a header."""
    header_likely: bool = True

    def matches(self, cells: Sequence[str]) -> int:
        """Folding the whole row at once is many times faster than folding its cells."""
        if not self.names:
            return 0
        return len(self.names.intersection(map(str.strip, fold("\1".join(cells).replace("\0", "")).split("\1"))))


@dataclass(frozen=True)
class Layout:
    file: str
    names: list[str]
    fields: list[int]
    """Where each column is in a row. Every other cell is blank."""
    named: bool
    notes: list[str]

    def chunk(self, rows: Sequence[Row], last: bool) -> Chunk:
        """Checks each row's width. The last rows of a file may be footnotes."""
        width = self.fields[-1] + 1
        gaps = sorted(set(range(width)).difference(self.fields))
        end = self._footer_start(rows) if last else len(rows)
        if end < len(rows):
            self.notes.append(f"Skipped {counted(len(rows) - end, 'line')} below the table, from line {rows[end][0]}.")
        rows = rows[:end]
        for line, cells in rows:
            if len(cells) < width or (len(cells) > width and extent(cells) > width):
                raise InputError(
                    f"{self.file}, line {line} has {counted(len(cells), 'cell')}, but the table has {width} columns. "
                    "Look for a cell left out, or a separator in a text that is not in quotes.",
                    "data.separator",
                )
            if gaps and any(cells[gap].strip() for gap in gaps):
                raise InputError(f"{self.file}, line {line} has a value in a column with no name. Name the column.")
        columns = list(zip(*(cells for _, cells in rows), strict=False)) or [()] * width
        lines = np.array([line for line, _ in rows], np.intp)
        return Chunk(cache(lambda position: Texts.of(columns[self.fields[position]])), lines)

    def may_be_footnote(self, cells: Sequence[str]) -> bool:
        """Whether a row holds nothing but one text, at its start."""
        texts = [text for text in map(tidy, cells) if text]
        alone = len(self.fields) > 1 and len(texts) == 1 and extent(cells) <= self.fields[0] + 1
        return alone and not is_number(texts[0])

    def _footer_start(self, rows: Sequence[Row]) -> int:
        """A footnote that is padded to the table's width looks like sparse data, so it takes a further sign."""
        start = len(rows)
        while start and self.may_be_footnote(rows[start - 1][1]):
            start -= 1
        for at in range(start, len(rows)):
            cells, above = rows[at][1], rows[max(0, at - TOP_ROWS) : at]
            if len(cells) <= self.fields[-1]:
                return at
            if above and tidy(cells[extent(cells) - 1]) not in MISSING_WORDS and _stands_apart(rows[at], above):
                return at
        return len(rows)


def _stands_apart(row: Row, above: Sequence[Row]) -> bool:
    """Whether a lone text follows a blank line, in a table that is not double-spaced, or stands below numbers."""
    line, cells = row
    spacing = above[-1][0] - above[-2][0] if len(above) > 1 else 1
    at = extent(cells) - 1
    column = {tidy(other[at]) for _, other in above if at < len(other)} - MISSING_WORDS
    return line - above[-1][0] > spacing or (bool(column) and all(map(is_number, column)))


def is_blank(cells: Sequence[str]) -> bool:
    return not any(map(str.strip, cells))


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last that is not blank."""
    return next((end for end in range(len(cells), 0, -1) if cells[end - 1].strip()), 0)


def find_layout(file: str, rows: list[Row], expected: Expected, header: bool | None) -> tuple[Layout, list[Row]]:
    """The layout shown by a file's first rows that are not blank, and the data rows among them."""
    if not rows:
        raise InputError(f"{file} is empty.")
    limits.check_columns(file, max(extent(cells) for _, cells in rows[:TOP_ROWS]))
    top = [tidy_all(cells) for _, cells in rows[:TOP_ROWS]]
    start = None if header is False else _row_with_names(top, expected)
    named = start is not None
    if start is None:
        start, named = _first_row(top, expected, header)
    notes = (
        [f"Skipped {counted(start, 'row')} above the table, which starts at line {rows[start][0]}."] if start else []
    )
    body = rows[start + named :]
    if named:
        fields = [
            at
            for at, name in enumerate(top[start])
            if name or any(row[at : at + 1] and row[at].strip() for _, row in body)
        ]
        names = [top[start][at] or default for at, default in zip(fields, numbered_names(len(fields)), strict=True)]
    else:
        names = numbered_names(_width([cells for _, cells in body], expected))
        fields = list(range(len(names)))
        notes.append("Found no header, so columns go by position. If the first row is one, set header = true.")
    return Layout(file, names, fields, named, notes if header is None else notes[: bool(start)]), body


def grid_of_rows(layout: Layout, rows: Iterator[Row], max_rows: int) -> Grid:
    """For sources that hand over one row at a time."""
    size = CHUNK_CELLS // len(layout.fields)

    def read() -> Iterator[Chunk]:
        batch = list(islice(rows, size))
        while len(following := list(islice(rows, size))) == size:
            yield layout.chunk(batch, last=False)
            batch = following
        yield layout.chunk(batch + following, last=True)

    chunks = read()
    head = next(chunks)
    return Grid(
        layout.file, layout.names, head, lambda hints: chunks, lambda: max_rows, layout.named, notes=layout.notes
    )


def _filled(cells: Iterable[str]) -> int:
    return sum(map(bool, cells))


def _commonest(counts: Iterable[int]) -> int:
    return max(Counter(counts).items(), key=lambda item: item[::-1])[0]


def _row_with_names(top: list[list[str]], expected: Expected) -> int | None:
    """The first row with the most expected names. A title may hold one too, so a full row is preferred."""
    matches = [expected.matches(cells) for cells in top]
    if not (most := max(matches)):
        return None
    holders = [at for at, count in enumerate(matches) if count == most]
    first = holders[0]
    for at in holders[1:]:
        if _filled(top[at]) > _filled(top[first]) and _is_heading(top[at], top[at + 1 :], likely=True):
            first = at
    return first


def _first_row(top: list[list[str]], expected: Expected, header: bool | None) -> tuple[int, bool]:
    """Where a table starts when no name marks it, and whether that row is a header."""
    usual = _commonest(map(_filled, top))
    width = _commonest(map(extent, top))

    def is_title(cells: list[str]) -> bool:
        return len(cells) < width and 2 * _filled(cells) <= width + 1

    start = next(at for at, cells in enumerate(top) if not is_title(cells))
    if header is False:
        return start, False
    # Titles padded with separators look like sparse data, so they are skipped only on the way to a header.
    for at in range(start, len(top)):
        if _filled(top[at]) >= usual or (_filled(top[at]) == usual - 1 > 1 and not top[at][0]):
            if header or _is_heading(top[at], top[at + 1 :], expected.header_likely and at == start):
                return at, True
            break
    while usual > 2 and _filled(top[start]) == 1 and top[start][0] and not is_number(top[start][0]):
        start += 1
    return start, _is_heading(top[start], top[start + 1 :], likely=False)


def _is_heading(cells: list[str], below: list[list[str]], likely: bool) -> bool:
    """Whether a row has words above columns of numbers. With no such columns, whether its words never recur."""
    labels = cells[1:] if cells[:1] == [""] else cells
    if likely and len(cells) > 2 and labels == [str(at) for at in range(len(labels))]:
        return True  # As pandas writes a frame without names, with or without its index.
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


def _width(body: list[list[str]], expected: Expected) -> int:
    """Of a table with no header, where a blank last cell may be a stray separator or a missing value."""
    typed = _commonest(map(len, body))
    used = min(typed, max(map(extent, body)))
    if used in expected.widths and len(body) >= TOP_ROWS:
        return used
    return max((width for width in expected.widths if used <= width <= typed), default=used)
