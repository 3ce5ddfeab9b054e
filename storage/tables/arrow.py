"""Parquet files and regular blocks of CSV, read by Arrow.

Arrow's own conversions to and from NumPy import pandas wherever it is installed, which takes longer than a small study.
So arrays are read here from their buffers.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import MISSING_CODE
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import MISSING_WORDS, Cells, Texts, keeps_digits, spell, tidy
from bpsearch.storage.tables.grid import Chunk, Grid, NumberHints

PARQUET_CHUNK_CELLS = 2_000_000
_CACHED_BYTES = 500_000  # Arrow parses a quarter faster in pieces that stay in the processor's cache.


def parse_block(
    block: str, separator: str, fields: Sequence[int], hints: NumberHints, missing: Sequence[str]
) -> Chunk | None:
    """None unless each line is one full row, in a form that Arrow and the `csv` module read alike."""
    if not separator.isascii() or ('"' in block and _has_odd_quotes(block, separator)):
        return None
    if separator == " ":
        block = "".join(" ".join(text.split()) + "\n" for text in block.removesuffix("\n").split("\n"))
    data = block.encode()
    n_lines = int(np.count_nonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n"))) + 1
    marks = list(hints.values())
    decimal = max(set(marks), key=marks.count, default=None)
    numeric = {fields[position] for position, mark in hints.items() if mark == decimal}
    # The first line may end in stray separators; if so, every line has to.
    width = fields[-1] + 1
    first_line = block[: block.find("\n")]
    n_stray = len(first_line) - len(first_line.rstrip(separator))
    for n_fields in dict.fromkeys([width, min(max(first_line.count(separator) + 1, width), width + n_stray)]):
        for typed in (numeric, set()) if numeric else (set(),):
            with suppress(pa.ArrowInvalid):
                table = _read_csv(data, separator, n_fields, typed, decimal, missing)
                return _chunk(table.combine_chunks(), fields) if table.num_rows == n_lines else None
    return None


def release_memory() -> None:
    """Arrow would keep the memory of parsed blocks for the rest of the study."""
    pa.default_memory_pool().release_unused()


def _has_odd_quotes(block: str, separator: str) -> bool:
    """One that is left open, or that opens after a space or before one."""
    return (
        block.count('"') % 2 == 1
        or ' "' in block.replace(f' "{separator}', "")
        or f'{separator}" ' in separator + block.replace("\n", separator)
    )


def _read_csv(
    data: bytes, separator: str, n_fields: int, numeric: set[int], decimal: str | None, missing: Sequence[str]
) -> pa.Table:
    types = {str(field): pa.float64() if field in numeric else pa.string() for field in range(n_fields)}
    return csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(column_names=list(types), block_size=max(_CACHED_BYTES, 2_000 * n_fields), use_threads=False),
        csv.ParseOptions(delimiter=separator, newlines_in_values=b'"' in data),
        csv.ConvertOptions(
            column_types=types,
            null_values=[space + word for word in (*MISSING_WORDS, *missing) for space in ("", " ")],
            # While the decimal mark is unknown, only whole numbers may pass.
            decimal_point=decimal or "\x01",
        ),
    )


def _chunk(table: pa.Table, fields: Sequence[int]) -> Chunk | None:
    @cache
    def column(field: int) -> Cells:
        """Without the spaces that follow a separator, as from the `csv` module."""
        cells = _cells(table.column(field).chunk(0))
        if isinstance(cells, Texts) and "\n " in "\n".join(["", *cells.levels]):
            return cells.map(lambda text: text.lstrip(" "))
        return cells

    def blank(field: int) -> NDArray[np.bool_]:
        cells = column(field)
        if isinstance(cells, Texts):
            return cells.spread((not text.strip() for text in cells.levels), True, bool)
        return np.isnan(cells)

    if not all(blank(field).all() for field in set(range(table.num_columns)).difference(fields)):
        return None
    empty_rows = np.ones(table.num_rows, bool)
    for field in fields:
        empty_rows &= blank(field)
        if not empty_rows.any():
            return Chunk(lambda position: column(fields[position]), np.arange(table.num_rows))
    return None


def open_parquet(path: Path) -> Grid:
    from pyarrow.parquet import ParquetFile

    def read() -> Iterator[Any]:
        try:
            with ParquetFile(path) as file:
                yield file
                size = PARQUET_CHUNK_CELLS // len(file.schema_arrow)
                yield from file.iter_batches(size, use_threads=False)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path.name} cannot be read as Parquet: {error}") from None

    def chunks() -> Iterator[Chunk]:
        row = 1
        for batch in batches:
            yield _batch_chunk(batch, row)
            row += batch.num_rows

    batches = read()
    file = next(batches)
    names, metadata = [tidy(name) for name in file.schema_arrow.names], file.metadata
    if not names:
        raise InputError(f"{path.name} is empty.")
    limits.check_columns(path.name, len(names))
    limits.check_size(path, sum(metadata.row_group(group).total_byte_size for group in range(metadata.num_row_groups)))
    declared = frozenset(tidy(field.name) for field in file.schema_arrow if pa.types.is_dictionary(field.type))
    rest = chunks()
    head = next(rest, Chunk(lambda position: Texts.of([]), np.arange(0)))
    return Grid(path.name, names, head, lambda hints: rest, lambda: int(metadata.num_rows), categorical=declared)


def _batch_chunk(batch: pa.RecordBatch, row: int) -> Chunk:
    return Chunk(cache(lambda position: _cells(batch.column(position))), np.arange(row, row + batch.num_rows))


def _cells(array: pa.Array) -> Cells:
    kind = array.type
    if pa.types.is_floating(kind):
        return _values(array, f"float{kind.bit_width}", np.nan)
    if pa.types.is_dictionary(kind):
        return _cells(array.dictionary_decode())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        microseconds = array.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return _values(microseconds, "datetime64[us]", np.datetime64("NaT", "us"))
    if pa.types.is_integer(kind) and not array.null_count:
        return _values(array, str(kind), 0)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        floats = _values(array.cast(pa.float64(), safe=False), "float64", np.nan)
        if keeps_digits(floats):
            return floats
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType):
        return Texts.of([spell(value) for value in array.to_pylist()])
    encoded = array.dictionary_encode()
    codes, levels = _values(encoded.indices, "int32", MISSING_CODE), encoded.dictionary.to_pylist()
    return Texts(codes, levels) if kind == pa.string() else Texts.spelled(codes, levels)


def _values(array: pa.Array, dtype: str, missing: Any) -> NDArray[Any]:
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data, dtype, rows.stop)[rows]
    if array.null_count:
        valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
        return np.where(valid, values, missing)
    return values
