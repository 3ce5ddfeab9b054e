"""Parquet and Feather files, and Arrow's arrays as cells.

Arrow's own conversions to and from NumPy import pandas wherever it is installed, which takes longer than a small study.
So arrays are read here from their buffers.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, partial
from json import JSONDecodeError
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import MISSING_CODE
from bpsearch.model.inputs.schema import Column
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import Cells, Texts, keeps_digits, spell, tidy
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.grid import Chunk, Grid

CHUNK_CELLS = 2_000_000
_PERIOD = re.compile(r"period\[(Y|A|Q|M|W|D|h|min|s)(?:-DEC|-SUN)?\]")
_PERIOD_STARTS = {"A": ("Y", 1, 0), "Q": ("M", 3, 0), "W": ("D", 7, -10), "min": ("m", 1, 0)}
"""pandas numbers its periods from 1970. Each starts at `step * number + offset` of one of NumPy's units."""


def open_columnar(file: File) -> Grid:
    batches = _read(file)
    schema, n_rows = next(batches)
    with _as_input_error(file):
        names, pandas = [tidy(name) for name in schema.names], schema.pandas_metadata or {}
        described = {each.get("field_name"): each for each in pandas.get("columns", ())}
        kinds = [described.get(name, {}) for name in schema.names]
    limits.check_columns(file.name, len(names))
    declared = {
        name: Column(name=name, role="categorical")
        for name, field, kind in zip(names, schema, kinds, strict=True)
        if pa.types.is_dictionary(field.type) or kind.get("pandas_type") == "categorical"
    }

    @_as_input_error(file)
    def column(batch: pa.RecordBatch, at: int) -> Cells:
        period = _PERIOD.fullmatch(str(kinds[at].get("numpy_type")))
        return _period_starts(batch.column(at), period[1]) if period else cells_of_array(batch.column(at))

    def chunks() -> Iterator[Chunk]:
        row = 1
        for batch in batches:
            yield Chunk(cache(partial(column, batch)), np.arange(row, row + batch.num_rows))
            row += batch.num_rows

    rest = chunks()
    head = next(rest, Chunk(lambda position: Texts.of([]), np.arange(0)))
    n_index = sum(name in pandas.get("index_columns", ()) for name in schema.names)
    return Grid(file.name, names, head, lambda hints: rest, lambda: n_rows, declared=declared, n_index=n_index)


@contextmanager
def _as_input_error(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, UnicodeError, JSONDecodeError) as error:
        raise InputError(f"{file.name} cannot be read as Parquet or Feather: {error}") from None


def _read(file: File) -> Iterator[Any]:
    """First the schema and the number of rows, and then the batches."""
    with file.open() as stream, _as_input_error(file):
        if file.start.startswith(b"PAR1"):
            from pyarrow.parquet import ParquetFile

            parquet = ParquetFile(stream, coerce_int96_timestamp_unit="us")
            groups = map(parquet.metadata.row_group, range(parquet.metadata.num_row_groups))
            limits.check_size(file.path, sum(group.total_byte_size for group in groups))
            yield parquet.schema_arrow, parquet.metadata.num_rows
            yield from parquet.iter_batches(CHUNK_CELLS // len(parquet.schema_arrow), use_threads=False)
        else:
            table = pa.ipc.open_file(stream).read_all()
            table.validate(full=True)
            yield table.schema, table.num_rows
            yield from table.to_batches()


def _period_starts(array: pa.Array, frequency: str) -> Cells:
    unit, step, offset = _PERIOD_STARTS.get(frequency, (frequency, 1, 0))
    numbers = _values(getattr(array, "storage", array), "int64", np.nan)
    return np.asarray((step * numbers + offset).astype(f"datetime64[{unit}]"), "datetime64[us]")


def cells_of_array(array: pa.Array) -> Cells:
    kind = array.type
    if pa.types.is_floating(kind):
        return _values(array, f"float{kind.bit_width}", np.nan)
    if pa.types.is_dictionary(kind):
        return cells_of_array(array.dictionary_decode())
    if pa.types.is_timestamp(kind) or pa.types.is_date(kind):
        microseconds = array.cast(pa.timestamp("us", getattr(kind, "tz", None)), safe=False)
        return _values(microseconds, "datetime64[us]", np.datetime64("NaT", "us"))
    if pa.types.is_integer(kind) and not array.null_count:
        return _values(array, str(kind), 0)
    if pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        exact = array.cast(pa.string()) if pa.types.is_decimal(kind) else array  # A direct cast is off in the last bit.
        if keeps_digits(floats := _values(exact.cast(pa.float64(), safe=False), "float64", np.nan)):
            return floats
    if pa.types.is_nested(kind) or pa.types.is_null(kind) or isinstance(kind, pa.BaseExtensionType):
        return Texts.of([spell(value) for value in array.to_pylist()])
    texts = texts_of_dictionary(array.dictionary_encode())
    return texts if kind in (pa.string(), pa.large_string()) else Texts.spelled(texts.codes, texts.levels)


def texts_of_dictionary(array: pa.DictionaryArray) -> Texts:
    return Texts(_values(array.indices, "int32", MISSING_CODE), array.dictionary.to_pylist())


def _values(array: pa.Array, dtype: str, missing: Any) -> NDArray[Any]:
    validity, data = array.buffers()
    rows = slice(array.offset, array.offset + len(array))
    values = np.frombuffer(data or b"", dtype, rows.stop)[rows]
    if array.null_count:
        valid = np.unpackbits(np.frombuffer(validity, np.uint8), bitorder="little")[rows]
        return np.where(valid, values, missing)
    return values
