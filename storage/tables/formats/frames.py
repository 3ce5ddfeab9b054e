"""Tables in memory, and JSON. Frames are known by their methods, so neither pandas nor Polars is imported."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain
from typing import Any

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import Column
from bpsearch.storage.tables import limits
from bpsearch.storage.tables.cells import Cells, Texts, cells_of, fold, keeps_digits, tidy
from bpsearch.storage.tables.formats.files import File
from bpsearch.storage.tables.grid import Chunk, Grid, numbered_names

NAME = "The table"
JSON_SIGNATURE = re.compile(r'\s*+(\[\s*+[{\[]|\{\s*+")')
_CATEGORY_TYPES = ("CategoricalDtype", "Categorical", "Enum")


def open_json(file: File) -> Grid:
    """An object on each line, or one list of objects."""
    whole, rows = "".join(file.blocks()), []
    for number, line in enumerate([whole] if whole.lstrip()[0] == "[" else whole.split("\n"), 1):
        try:
            value = json.loads(line) if line.strip() else []
        except (ValueError, RecursionError) as error:
            place, problem = number + getattr(error, "lineno", 1) - 1, getattr(error, "msg", "Too long or deep")
            raise InputError(f"{file.name}, line {place}: {problem}. JSON needs one object on each line.") from None
        rows += value if isinstance(value, list) else [value]
    if not all(isinstance(row, dict) for row in rows):
        raise InputError(f"{file.name} is JSON, but does not have an object for each row.")
    return replace(_from_rows(rows), name=file.name, notes=file.notes)


def open_memory(data: Any) -> Grid:
    if hasattr(data, "toarray"):
        limits.check_memory(NAME, *data.shape)
        data = data.toarray()
    if hasattr(data, "iloc") and data.ndim == 1:
        data = data.to_dict()
    if hasattr(data, "iloc"):
        return _from_pandas(data)
    if hasattr(data, "to_series") and hasattr(data, "shape"):
        return _grid(data.columns, data.shape, data.to_series, data.dtypes)
    if isinstance(data, Mapping):
        return _from_columns(data)
    if isinstance(data, Sequence) and data and all(isinstance(row, Mapping) for row in data):
        return _from_rows(data)
    array = np.array(data, object) if isinstance(data, Sequence) else np.asanyarray(data)
    if array.dtype.names:
        return _from_columns({name: array[name] for name in array.dtype.names})
    if array.ndim not in (1, 2) or (array.ndim == 1 and array.size and np.ndim(array[0])):
        raise InputError(
            "Expected a path, a data frame, a 2-D array, a dict of columns or a list of equally long rows, "
            f"but got a {type(data).__name__} of shape {array.shape}."
        )
    matrix = np.atleast_2d(array)
    return _grid(None, matrix.shape, lambda at: matrix[:, at])


def _from_pandas(frame: Any) -> Grid:
    """Dates in the index follow the columns, unless one of those has their name."""
    n_rows, width = frame.shape
    named = list(frame.columns) != list(range(width))
    names = list(frame.columns) if named else numbered_names(width)
    columns = [series for _, series in frame.items()]
    for level in map(frame.index.get_level_values, range(frame.index.nlevels)):
        name, level = str(level.name or "index"), level.to_timestamp() if hasattr(level, "to_timestamp") else level
        if level.dtype.kind == "M" and fold(name) not in {fold(str(taken)) for taken in names}:
            names.append(name)
            columns.append(level.to_series())
    grid = _grid(names, (n_rows, len(names)), columns.__getitem__, frame.dtypes)
    labels = () if named else tuple(map(str, range(width)))
    return replace(grid, named=named, n_index=len(names) - width, labels=labels)


def _from_rows(rows: Sequence[Mapping[Any, Any]]) -> Grid:
    """Keys that differ only in letter case are one column, unless a row has both."""
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    firsts = {fold(str(key)): key for key in reversed(keys)}
    if len(firsts) < len(keys):
        respelled = [{firsts[fold(str(key))]: value for key, value in row.items()} for row in rows]
        if list(map(len, respelled)) == list(map(len, rows)):
            return _from_rows(respelled)
    return _grid(keys, (len(rows), len(keys)), lambda at: [row.get(keys[at]) for row in rows])


def _from_columns(data: Mapping[Any, Any]) -> Grid:
    columns = [
        values if hasattr(values, "__len__") and not isinstance(values, str | bytes) else [values]
        for values in data.values()
    ]
    lengths = {len(values): name for name, values in zip(data, columns, strict=True)}
    if len(lengths) > 1:
        sizes = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise InputError(f"The columns differ in length: {sizes}.")
    dtypes = [getattr(values, "dtype", None) for values in columns]
    return _grid(list(data), (next(iter(lengths), 0), len(columns)), columns.__getitem__, dtypes)


def _grid(
    names: Sequence[Any] | None, shape: tuple[int, ...], column: Callable[[int], Any], dtypes: Iterable[Any] = ()
) -> Grid:
    n_rows, n_columns = shape
    limits.check_columns(NAME, n_columns)
    texts = numbered_names(n_columns)
    if names is not None:
        texts = [tidy(str(name)) or default for name, default in zip(names, texts, strict=True)]
    chunk = Chunk(cache(lambda position: _cells(column(position))), np.arange(1, n_rows + 1))
    categories = [texts[at] for at, dtype in enumerate(dtypes) if type(dtype).__name__ in _CATEGORY_TYPES]
    declared = {name: Column(name=name, role="categorical") for name in categories}
    return Grid(NAME, texts, chunk, named=names is not None, declared=declared)


def _cells(values: Any) -> Cells:
    if hasattr(values, "iloc"):
        return _pandas_cells(values)
    if hasattr(values, "to_arrow"):
        from bpsearch.storage.tables.formats.arrow import cells_of_array

        return cells_of(values.to_list()) if values.dtype.is_object() else cells_of_array(values.rechunk().to_arrow())
    if isinstance(values, np.ndarray):
        if values.ndim == 1 and values.dtype.kind in "fiuM" and not np.ma.is_masked(values):
            return np.asarray(values)
        if values.dtype.kind == "m":
            return _cells(values / np.timedelta64(1, "s"))
        values = values.tolist()
    return cells_of(values)


def _pandas_cells(series: Any) -> Cells:
    kind = series.dtype.kind
    if kind == "M":
        return np.asarray(series.to_numpy("datetime64[us]", na_value=np.datetime64("NaT", "us")))
    if kind == "m":
        return _pandas_cells(series.dt.total_seconds())
    if kind in "fiu":
        if isinstance(series.dtype, np.dtype) or not series.hasnans:
            return np.asarray(series.to_numpy())
        if keeps_digits(floats := np.asarray(series.to_numpy(np.float64, na_value=np.nan))):
            return floats
    try:
        codes, values = series.factorize()
    except (TypeError, NotImplementedError):  # Cells such as lists cannot be hashed.
        return _cells(series.tolist())
    return Texts.spelled(codes.astype(np.int32), values.tolist())
