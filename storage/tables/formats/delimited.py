"""CSV and its relatives. Arrow splits every block of lines into cells."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from bpsearch.model.errors import InputError
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import MISSING_WORDS, is_number
from bpsearch.storage.tables.formats import files
from bpsearch.storage.tables.formats.arrow import cells_of_array, texts_of_dictionary
from bpsearch.storage.tables.formats.header import TOP_ROWS, Expected
from bpsearch.storage.tables.formats.layout import Layout
from bpsearch.storage.tables.formats.sheet import ALIGNED, Sheet, extent
from bpsearch.storage.tables.grid import Chunk, Grid, NumberHints

SEPARATORS = ("\t", ";", "|", ",", *ALIGNED)
"""Ties go to the earlier, which is the less likely to be part of a cell."""
_EXCEL_HINT = re.compile(r'"?sep=(.)"?\n', re.IGNORECASE)
_TOP_COMMENTS = re.compile(r"(?:(?:#(?:[ #].*)?)?\n(?=[#\n]))*+")
"""Their quotes need not close. The last is left out, as it may be the header."""
_GAP = re.compile(r" [ \t]+|\t[ \t]*")
_QUOTED = r'("[^"]*+(?:""[^"]*+)*+")'
_CACHED_BYTES = 500_000  # Arrow parses a quarter faster in pieces that stay in the processor's cache.
_TEXT = pa.dictionary(pa.int32(), pa.string())


def open_delimited(file: files.File, expected: Expected) -> Grid:
    blocks = file.blocks()
    head = next(blocks, "\n")
    if hint := _EXCEL_HINT.match(head):
        head = head[hint.end() - 1 :]
    head = _TOP_COMMENTS.sub(lambda comments: comments[0].replace('"', ""), head, count=1)
    separator = file.options.separator or (hint[1] if hint else _guess_separator(file, head, expected))
    splitter = _Splitter(file, separator)
    sheets = splitter.sheets(chain([head], blocks))
    layout = Layout(file, first := next(sheets), expected, separator)

    def rest(hints: NumberHints) -> Iterator[Chunk]:
        splitter.numeric = {layout.fields[position]: mark for position, mark in hints.items()}
        yield from map(layout.chunk, sheets)
        pa.default_memory_pool().release_unused()  # Or Arrow keeps the blocks' memory for the rest of the study.

    return layout.grid if first.ends_file else replace(layout.grid, rest=rest, max_rows=lambda: file.max_lines)


class _Splitter:
    def __init__(self, file: files.File, separator: str) -> None:
        self._name, self._separator, self._line = file.name, separator, 1
        self._nulls = [space + word for word in (*MISSING_WORDS, *file.options.missing) for space in ("", " ")]
        self.delimiter = "\t" if separator == "  " else separator if separator.isascii() else "\x1f"
        """The one ASCII character that `regular` leaves between cells."""
        self.numeric: NumberHints = {}

    def sheets(self, blocks: Iterable[str]) -> Iterator[Sheet]:
        """A block is split with the next if it ends within quotes, or if the next is so short as to be a footer."""
        text = ""
        for block, following in pairwise(chain(blocks, [""])):
            text += block
            if 0 < len(following) < files.HEAD_CHARACTERS // 10:
                continue
            regular, n_lines = self.regular(text), _count_lines(text)
            if sheet := self._split_even(regular, n_lines) or self._split_uneven(regular, ends_file=not following):
                yield replace(sheet, ends_file=not following)
                self._line, text = self._line + n_lines, ""

    def _split_even(self, text: str, n_lines: int) -> Sheet | None:
        """If each line is a row as wide as the first."""
        (_, width), *_ = self.records(text[: text.index("\n") + 1])
        with suppress(pa.ArrowInvalid):
            if not _too_wide(width, n_lines, text):
                return self._sheet(text, self._line + np.arange(n_lines), np.full(n_lines, width))
        return None

    def _split_uneven(self, text: str, ends_file: bool) -> Sheet | None:
        """Pads the rows to one width. None if the text ends within quotes that may yet close."""
        *records, (last_record, _) = self.records(text)
        lines = self._line + np.cumsum([0, *(record.count("\n") + 1 for record, _ in records)])
        for at in np.flatnonzero(np.diff(lines) > 1):
            if self._swallows_rows(*records[at]):
                raise self._open_quote(lines[at])
        if last_record != '""':
            if ends_file or len(text) > 4 * limits.MAX_LINE:
                raise self._open_quote(lines[-1])
            return None
        widths = np.array([n_cells for _, n_cells in records])
        if _too_wide(width := int(widths.max()), len(records), text):
            limits.check_columns(self._name, int(np.median(widths)))
            line = lines[widths.argmax()]
            raise InputError(f"{self._name}, line {line} has {width:,} cells, far more than the rest.")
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

        cells = self._read(text, [pa.string()], invalid_row_handler=report).column(0).to_pylist()
        narrow = (('"' + cell.replace('"', '""') + '"', 1) for cell in cells)
        return [wide.get(number) or next(narrow) for number in range(1, len(wide) + len(cells) + 1)]

    def _sheet(self, text: str, lines: Any, widths: Any) -> Sheet:
        """Columns that should be numbers come as numbers, if all of them are and that hides nothing."""
        marks = list(self.numeric.values())
        decimal = max(set(marks), key=marks.count, default=None)
        numeric = {field for field, mark in self.numeric.items() if mark == decimal}

        def read(numeric: set[int], piece: int | None) -> Sheet:
            types = [pa.float64() if field in numeric else _TEXT for field in range(widths.max())]
            table = self._read(text, types, piece, decimal).combine_chunks()
            if table.num_rows != len(lines) + 1:
                raise pa.ArrowInvalid("A cell spans lines.")
            arrays = (column.chunk(0)[:-1] for column in table.columns)
            columns = [texts_of_dictionary(each) if each.type == _TEXT else cells_of_array(each) for each in arrays]
            return Sheet(columns, lines, widths)

        with suppress(pa.ArrowInvalid):
            if numeric and (sheet := read(numeric, max(_CACHED_BYTES, 2_000 * widths.max()))).filled_rows.all():
                return sheet
        return read(set(), None)

    def _read(
        self, text: str, types: Sequence[Any], piece: int | None = None, decimal: str | None = None, **parsing: Any
    ) -> pa.Table:
        """With one more empty line, which comes out as a row only if every quote is closed. Threads share pieces."""
        names, content = list(map(str, range(len(types)))), text.encode() + b"\n"
        parsing |= {"delimiter": self.delimiter, "newlines_in_values": '"' in text, "ignore_empty_lines": False}
        return csv.read_csv(
            pa.BufferReader(content),
            csv.ReadOptions(column_names=names, block_size=piece or len(content), use_threads=bool(piece)),
            csv.ParseOptions(**parsing),
            csv.ConvertOptions(
                column_types=dict(zip(names, types, strict=True)),
                null_values=self._nulls,
                decimal_point=decimal or "\x01",  # While the mark is unknown, only whole numbers may pass.
            ),
        )

    def regular(self, text: str) -> str:
        """With one delimiter between cells, and no space before an opening quote."""
        mark = self.delimiter
        text = text.lstrip("\ufeff")
        if self._separator in ALIGNED:
            parts = re.split(rf"(?<!\S){_QUOTED}", text) if '"' in text else [text]
            if "  " in text or "\t" in text:
                parts[::2] = [_GAP.sub(mark, part) for part in parts[::2]]
            return "".join(parts).replace(f"\n{mark}", "\n").replace(f"{mark}\n", "\n").lstrip(mark)
        text = text if mark == self._separator else text.replace(self._separator, mark)
        if '"' in text and (f'{mark} "' in text or '  "' in text or '\n "' in text):
            return re.sub(rf"(?<![^{re.escape(mark)}\n]) *+{_QUOTED}", r"\1", text)
        return text

    def _swallows_rows(self, record: str, n_cells: int) -> bool:
        """A stray quote takes in the rows up to the next one, so that each line of the cell is a full row."""
        counts = {line.count(self.delimiter) + 1 for line in record.split("\n")}
        return n_cells > 1 and counts == {n_cells} and self.delimiter != " " and f"{self.delimiter} " not in record

    def _open_quote(self, line: int) -> InputError:
        return InputError(f'{self._name}, line {line} opens a quote (") that it does not close. Remove or close it.')


def _too_wide(width: int, n_rows: int, text: str) -> bool:
    """Whether padding every row would take far more memory than the text does."""
    return width > 2 * limits.MAX_COLUMNS or width * n_rows > 10 * len(text) + 10_000_000


def _count_lines(text: str) -> int:
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord("\n")))


def _guess_separator(file: files.File, head: str, expected: Expected) -> str:
    """The one that splits the rows evenly and brings out the expected names."""
    lines = head.split("\n")
    numbers = np.arange(1, len(lines) + 1)
    wanted = ~file.options.skips(numbers)
    lines = [line for line, is_wanted in zip(lines, wanted.tolist(), strict=True) if is_wanted and line.strip()]
    plain = [line for line in lines if not line.startswith("#")]
    last_comment = next((line for line, following in pairwise(lines) if line[0] == "#" != following[0]), "")
    lines = (plain if len(plain) > 1 else lines)[:TOP_ROWS]
    n_lines = max(5, int(np.searchsorted(np.cumsum([*map(len, lines)]), 200_000)))
    sample = "\n".join(lines[:n_lines]) + "\n"

    def merit(separator: str) -> tuple[bool, int, float, int]:
        splitter = _Splitter(file, separator)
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
