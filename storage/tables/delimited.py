"""CSV and its relatives.

The `csv` module reads the head, and any later block with something irregular in it. Arrow reads the regular blocks,
many times faster and to the same result, on threads that work a few blocks ahead.
"""

import csv
import re
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from io import StringIO
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING

from bpsearch.model.errors import InputError
from bpsearch.storage.machine import usable_cores
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.grid import Chunk, Grid, NumberHints
from bpsearch.storage.tables.layout import TOP_ROWS, Expected, Layout, Row, extent, find_layout, is_blank
from bpsearch.storage.tables.numbers import is_number
from bpsearch.storage.tables.options import ReadOptions
from bpsearch.storage.tables.textfile import TextFile

if TYPE_CHECKING:
    from _csv import Reader

SEPARATORS = "\t;|, "
"""Ties go to the earlier, which is the less likely to be part of a cell."""
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_END = "\ue000end"
_THREADS = min(usable_cores(), 4)


def open_delimited(file: TextFile, options: ReadOptions, expected: Expected) -> Grid:
    csv.field_size_limit(max(csv.field_size_limit(), limits.MAX_LINE))
    blocks = file.blocks()
    head = next(blocks, "")
    if head.lstrip()[:2] in ('{"', "[{", "{\n", "[\n", "<?", "<!"):
        raise InputError(f"{file.name} looks like JSON, XML or HTML. Save the table as CSV, Parquet, Excel or ARFF.")
    if hint := _EXCEL_HINT.match(head):
        head = head[hint.end() - 1 :]
    separator = options.separator or (hint[1] if hint else _guess_separator(head, expected))
    scanner = _Scanner(file.name, blocks, separator)
    layout, rows = find_layout(file.name, scanner.rows(head), expected, options.header)
    layout.notes[:0] = file.notes
    first = layout.chunk(rows, scanner.at_end)
    grid = Grid(file.name, layout.names, first, named=layout.named, separator=separator, notes=layout.notes)
    if scanner.at_end:
        return grid
    return replace(grid, rest=lambda hints: _rest(scanner, layout, hints, options), max_rows=lambda: file.max_lines)


def _rest(scanner: "_Scanner", layout: Layout, hints: NumberHints, options: ReadOptions) -> Iterator[Chunk]:
    from bpsearch.storage.tables.arrow import parse_block, release_memory

    started: deque[Future[Chunk | None]] = deque()
    with ThreadPoolExecutor(_THREADS) as pool:
        while not scanner.at_end:
            for block in scanner.peek(_THREADS + 1)[len(started) :]:
                started.append(
                    pool.submit(parse_block, block, scanner.separator, layout.fields, hints, options.missing)
                )
            block, chunk = scanner.next_block(), started.popleft().result()
            last_line = _reader([block.rpartition("\n")[2]], scanner.separator) if scanner.at_end else ()
            if chunk and not any(map(layout.may_be_footnote, last_line)):
                yield replace(chunk, lines=chunk.lines + scanner.line)
                scanner.line += len(chunk)
            else:
                started.clear()  # An open quote takes in the blocks ahead.
                yield layout.chunk(scanner.rows(block), scanner.at_end)
    release_memory()


class _Scanner:
    """Splits blocks into rows, and keeps count of the lines."""

    def __init__(self, name: str, blocks: Iterator[str], separator: str) -> None:
        self._name, self.separator, self.line = name, separator, 1
        pairs = pairwise(chain(blocks, [""]))
        self._blocks = filter(None, (block if following else block.rstrip("\n") for block, following in pairs))
        self._ahead: deque[str] = deque()

    @property
    def at_end(self) -> bool:
        return not self.peek(1)

    def peek(self, count: int) -> list[str]:
        """At least this many of the next blocks, or all that are left."""
        self._ahead.extend(islice(self._blocks, max(0, count - len(self._ahead))))
        return list(self._ahead)

    def next_block(self) -> str:
        return "" if self.at_end else self._ahead.popleft()

    def rows(self, block: str) -> list[Row]:
        """Takes in further blocks while a quoted cell is still open."""
        while True:
            reader = _reader(chain(StringIO(block), [_END]), self.separator)
            rows: list[Row] = []
            line = self.line
            with suppress(csv.Error):
                for cells in reader:
                    if cells[-1:] == [_END]:
                        self.line = line
                        return rows
                    start, line = line, self.line + reader.line_num
                    if line - start > 1:
                        self._check_lines_within(cells, start)
                    if not is_blank(cells):
                        rows.append((start, cells))
            if self.at_end or len(block) > 4 * limits.MAX_LINE:
                raise self._open_quote(rows[-1][0] if rows else line)
            block += self.next_block()

    def _check_lines_within(self, cells: list[str], line: int) -> None:
        """A stray quote swallows the rows up to the next one, leaving whole rows of separators in a cell."""
        if len(cells) > 1 and self.separator != " ":
            for cell in cells:
                counts = [part.count(self.separator) for part in cell.split("\n")]
                inner = set(counts[1:-1]) | {counts[0] + counts[-1]}
                if len(counts) > 1 and inner == {len(cells) - 1} and self.separator + " " not in cell:
                    raise self._open_quote(line)

    def _open_quote(self, line: int) -> InputError:
        return InputError(f'{self._name}, line {line} opens a quote (") that it does not close. Remove or close it.')


def _reader(lines: Iterable[str], separator: str) -> "Reader":
    if separator == " ":
        lines = (line.replace("\t", " ") for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _guess_separator(head: str, expected: Expected) -> str:
    """The one that splits the rows evenly and brings out the expected names."""
    lines = list(islice(filter(str.strip, StringIO(head)), TOP_ROWS))

    def merit(separator: str) -> tuple[bool, int, float]:
        rows = [cells for cells in _reader(lines, separator) if not is_blank(cells)]
        if not rows:
            return False, 0, 0
        header = max(rows[: TOP_ROWS // 2], key=expected.matches)
        matches = expected.matches(header)
        spans = [(extent(cells), len(cells)) for cells in rows]
        widths = {width for span in spans for width in span if width > 1 or (matches and extent(header) == 1)}
        even = max((sum(low <= width <= high for low, high in spans) for width in widths), default=0) / len(rows)
        if separator == " " and not all(map(is_number, filter(None, rows[-1][:50]))):
            return even > 0.5, matches, even / 2  # Spaces are common within texts.
        return even > 0.5 or (matches > 0 and even > 0), matches, even + (separator == " " and even > 0.5) / 1000

    best = max((each for each in SEPARATORS if each in head or each == "\t"), key=merit)
    return best if merit(best) > (False, 0, 0) else "\t"
