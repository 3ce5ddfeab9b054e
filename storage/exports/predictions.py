"""Writes predictions as CSV."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.exports.csv import csv_cell, csv_lines

ROWS_AT_ONCE = 20_000


def write_predictions(out: TextIO, batches: Iterable[Mapping[str, NDArray[Any] | Sequence[Any]]]) -> None:
    """Each batch maps the same column names to equally long columns. Floats lose no precision."""
    for number, batch in enumerate(batches):
        if number == 0:
            out.write(csv_lines([map(csv_cell, batch)]))
        for start in range(0, max(map(len, batch.values())), ROWS_AT_ONCE):
            columns = [_cells(values[start : start + ROWS_AT_ONCE]) for values in batch.values()]
            out.write(csv_lines(zip(*columns, strict=True)))


def _cells(values: NDArray[Any] | Sequence[Any]) -> Iterable[str]:
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "fiu":
            return map("%.9g".__mod__ if values.dtype == np.float32 else repr, values.tolist())
        values = values.tolist()
    return map({value: csv_cell(value) for value in set(values)}.__getitem__, values)
