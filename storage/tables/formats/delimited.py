"""CSV and its relatives. Arrow splits every block of lines into cells, on threads that work a few blocks ahead."""

import re
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bpsearch.model.errors import InputError
from bpsearch.storage.machine import usable_cores
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells.missing import MISSING_WORDS
from bpsearch.storage.tables.cells.numbers import is_number
from bpsearch.storage.tables.formats.arrow import cells_of_array, texts_of_dictionary
from bpsearch.storage.tables.formats.body import Body
from bpsearch.storage.tables.formats.files import TextFile
from bpsearch.storage.tables.formats.layout import TOP_ROWS, Expected, find_layout
from bpsearch.storage.tables.formats.sheet import ALIGNED, Sheet, extent
from bpsearch.storage.tables.grid import Chunk, Grid, NumberHints
from bpsearch.storage.tables.options import ReadOptions

SEPARATORS = ("\t", ";", "|", ",", *ALIGNED)
"""Ties go to the earlier, which is the less likely to be part of a cell."""
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_TOP_COMMENTS = re.compile(r"(?:(?:#(?:[ #].*)?)?\n(?=[#\n]))*+")
"""Their quotes need not close. The last is left out, as it may be the header."""
_GAP = re.compile(r" [ \t]+|\t[ \t]*")
_QUOTED = r'("[^"]*+(?:""[^"]*+)*+")'
_CACHED_BYTES = 500_000  # Arrow parses a quarter faster in pieces that stay in the processor's cache.
_TEXT = pa.dictionary(pa.int32(), pa.string())


def open_delimited(text: TextFile, options: ReadOptions, expected: Expected) -> Grid:
    blocks = text.blocks()
    head = next(blocks, "\n")
    if hint := _EXCEL_HINT.match(head):
        head = head[hint.end() - 1 :]
    head = _TOP_COMMENTS.sub(lambda comments: comments[0].replace('"', ""), head, count=1)
    separator = options.separator or (hint[1] if hint else _guess_separator(head, options, expected))
    splitter = _Splitter(text.name, separator, options.missing)
    following = next(blocks, "")
    while (sheet := splitter.split(head, 1, closed=not following)) is None:
        head, following = head + following, next(blocks, "")
    layout = find_layout(text.name, sheet, expected, options, separator)
    body = Body(layout, options, text.notes)
    grid = replace(body.grid(sheet, last=not following), separator=separator)

    def rest(hints: NumberHints) -> Iterator[Chunk]:
        numeric = {layout.fields[position]: mark for position, mark in hints.items()}
        rest_of_file = replace(splitter, width=int(np.median(sheet.widths)), numeric=numeric)
        for each, last in rest_of_file.sheets(chain([following], blocks), head.count("\n") + 1):
            yield body.chunk(each, last)
        pa.default_memory_pool().release_unused()  # Or Arrow keeps the blocks' memory for the rest of the study.

    return replace(grid, rest=rest, max_rows=lambda: text.file.max_lines) if following else grid


@dataclass(frozen=True)
class _Splitter:
    name: str
    separator: str
    missing: Sequence[str] = ()
    width: int = 0
    """The number of cells that most lines have, if that is known."""
    numeric: NumberHints | None = None

    @property
    def delimiter(self) -> str:
        """The one ASCII character that `regular` leaves between cells."""
        return "\t" if self.separator == "  " else self.separator if self.separator.isascii() else "\x1f"

    def sheets(self, blocks: Iterator[str], line: int) -> Iterator[tuple[Sheet, bool]]:
        """And whether each is the last. A block that ends within quotes is split again with the next."""
        n_threads, unfinished = min(usable_cores(), 4), ""
        ahead: deque[tuple[str, int, bool, Future[Sheet | None]]] = deque()
        pairs = pairwise(chain(blocks, [""]))
        with ThreadPoolExecutor(n_threads) as pool:
            while True:
                for block, following in islice(pairs, n_threads + 1 - len(ahead)):
                    ahead.append((block, line, not following, pool.submit(self.split, block, line, not following)))
                    line += _count_lines(block)
                if not ahead:
                    return
                block, start, last, future = ahead.popleft()
                sheet = self.split(unfinished + block, start - unfinished.count("\n"), last) if unfinished else None
                sheet = sheet if unfinished else future.result()
                unfinished = "" if sheet else unfinished + block
                if sheet:
                    yield sheet, last

    def split(self, text: str, line: int, closed: bool) -> Sheet | None:
        """Of whole lines, from this one on. None if they end within quotes, unless they have to be `closed`."""
        text = self.regular(text)
        lines = np.arange(line, line + _count_lines(text))
        if self.width:
            with suppress(pa.ArrowInvalid):
                return self._sheet(text, lines, np.full(len(lines), self.width))
        *records, (last_record, _) = self.records(text)
        lines = line + np.cumsum([0, *(record.count("\n") + 1 for record, _ in records)])
        for at in np.flatnonzero(np.diff(lines) > 1):
            if self._swallows_rows(*records[at]):
                raise self._open_quote(lines[at])
        if last_record != '""':
            if closed or len(text) > 4 * limits.MAX_LINE:
                raise self._open_quote(lines[-1])
            return None
        widths = np.array([n_cells for _, n_cells in records])
        width = int(widths.max())
        if width > 2 * limits.MAX_COLUMNS or width * len(records) > 10 * len(text) + 10_000_000:
            limits.check_columns(self.name, int(np.median(widths)))
            raise InputError(f"{self.name}, line {lines[widths.argmax()]} has {width:,} cells, far more than the rest.")
        padded = "".join(record + self.delimiter * (width - n_cells) + "\n" for record, n_cells in records)
        return self._sheet(padded, lines[:-1], widths)

    def records(self, text: str) -> list[tuple[str, int]]:
        """Each row's text and number of cells, and then an empty row unless a quote is still open.

        Asked for a single column, Arrow reports every wider row.
        """
        wide = {}

        def report(row: Any) -> str:
            wide[row.number] = row.text, row.actual_columns
            return "skip"

        cells = self._read(text, [pa.string()], 4 * len(text) + 10, invalid_row_handler=report).column(0).to_pylist()
        narrow = (('"' + cell.replace('"', '""') + '"', 1) for cell in cells)
        return [wide.get(number) or next(narrow) for number in range(1, len(wide) + len(cells) + 1)]

    def _sheet(self, text: str, lines: Any, widths: Any) -> Sheet:
        """Columns that should be numbers come as numbers, if all of them are and that hides nothing."""
        marks = list((self.numeric or {}).values())
        decimal = max(set(marks), key=marks.count, default=None)
        numeric = {field for field, mark in (self.numeric or {}).items() if mark == decimal}
        piece = max(_CACHED_BYTES, 2_000 * self.width) if widths.min() == self.width else 4 * len(text) + 10

        def read(numeric: set[int]) -> Sheet:
            types = [pa.float64() if field in numeric else _TEXT for field in range(widths.max())]
            table = self._read(text, types, piece, decimal).combine_chunks()
            if table.num_rows != len(lines) + 1:
                raise pa.ArrowInvalid("A cell spans lines.")
            arrays = (column.chunk(0)[:-1] for column in table.columns)
            columns = [texts_of_dictionary(each) if each.type == _TEXT else cells_of_array(each) for each in arrays]
            return Sheet(columns, lines, widths)

        with suppress(pa.ArrowInvalid):
            if numeric and (sheet := read(numeric)).filled_rows.all():
                return sheet
        piece = 4 * len(text) + 10
        return read(set())

    def _read(self, text: str, types: list[Any], piece: int, decimal: str | None = None, **parsing: Any) -> pa.Table:
        """With one more empty line, which comes out as a row only if every quote is closed."""
        names = list(map(str, range(len(types))))
        parsing |= {"delimiter": self.delimiter, "newlines_in_values": '"' in text, "ignore_empty_lines": False}
        return csv.read_csv(
            pa.BufferReader(text.encode() + b"\n"),
            csv.ReadOptions(column_names=names, block_size=piece, use_threads=False),
            csv.ParseOptions(**parsing),
            csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=[space + word for word in (*MISSING_WORDS, *self.missing) for space in ("", " ")],
                decimal_point=decimal or "\x01",  # While the mark is unknown, only whole numbers may pass.
            ),
        )

    def regular(self, text: str) -> str:
        """With one delimiter between cells, and no space before an opening quote."""
        mark = self.delimiter
        text = text.lstrip("\ufeff")
        if self.separator in ALIGNED:
            parts = re.split(rf"(?<!\S){_QUOTED}", text) if '"' in text else [text]
            parts[::2] = [_GAP.sub(mark, part) for part in parts[::2]]
            return "".join(parts).replace(f"\n{mark}", "\n").replace(f"{mark}\n", "\n").lstrip(mark)
        text = text if mark == self.separator else text.replace(self.separator, mark)
        if '"' in text and (f'{mark} "' in text or '  "' in text or '\n "' in text):
            return re.sub(rf"(?<![^{re.escape(mark)}\n]) *+{_QUOTED}", r"\1", text)
        return text

    def _swallows_rows(self, record: str, n_cells: int) -> bool:
        """A stray quote takes in the rows up to the next one, so that each line of the cell is a full row."""
        counts = {line.count(self.delimiter) + 1 for line in record.split("\n")}
        return n_cells > 1 and counts == {n_cells} and self.delimiter != " " and f"{self.delimiter} " not in record

    def _open_quote(self, line: int) -> InputError:
        return InputError(f'{self.name}, line {line} opens a quote (") that it does not close. Remove or close it.')


def _count_lines(text: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _guess_separator(head: str, options: ReadOptions, expected: Expected) -> str:
    """The one that splits the rows evenly and brings out the expected names."""
    lines = head.split("\n")
    numbers = np.arange(1, len(lines) + 1)
    wanted = ~options.skips(numbers) & (numbers >= (options.header_line or 0))
    lines = [line for line, is_wanted in zip(lines, wanted.tolist(), strict=True) if is_wanted and line.strip()]
    plain = [line for line in lines if not line.startswith("#")]
    last_comment = next((line for line, following in pairwise(lines) if line[0] == "#" != following[0]), "")
    lines = (plain if len(plain) > 1 else lines)[:TOP_ROWS]
    n_lines = max(5, int(np.searchsorted(np.cumsum([*map(len, lines)]), 200_000)))
    sample = "\n".join(lines[:n_lines]) + "\n"

    def merit(separator: str) -> tuple[bool, int, float, int]:
        splitter = _Splitter("", separator)
        records = splitter.records(splitter.regular(sample))
        records = records[:-1] or records
        rows = [record.replace('"', "").split(splitter.delimiter) for record, _ in records]
        header = max([*rows, last_comment.split(splitter.delimiter)], key=expected.matches)
        matches = expected.matches(header)
        spans = [(n - len(cells) + extent(cells), n) for (_, n), cells in zip(records, rows, strict=True)]
        widths = {width for span in spans for width in span if width > 1 or (matches and extent(header) == 1)}
        even = max((sum(low <= width <= high for low, high in spans) for width in widths), default=0) / len(rows)
        typical = rows[len(rows) // 2][:50]
        n_numbers = sum(is_number(cell.strip()) for cell in typical)
        if separator in ALIGNED and (even < 0.9 or 2 * n_numbers <= len(typical)):
            return even > 0.5, matches, even / 2, 0  # Spaces are common within texts.
        return even > 0.5 or (matches > 0 and even > 0), matches, even, n_numbers * (even > 0.5)

    present = [each for each in SEPARATORS if each in sample or each == "\t" or (each in ALIGNED and "\t" in sample)]
    merits = {each: merit(each) for each in present}
    best = max(present, key=merits.__getitem__)
    return best if merits[best] > (False, 0, 0, 0) else "\t"
