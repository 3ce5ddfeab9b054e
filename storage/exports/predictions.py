"""Writes predictions as CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.exports.csv import csv_cell, csv_lines

ROWS_AT_ONCE = 20_000
_LONG_NUMBER = re.compile(r"-?(?=[\d.]{9})\d+\.\d+(e[-+]\d+)?|-?\d{7,8}[1-9]")

Batch = Mapping[str, NDArray[Any] | Sequence[Any]]


def write_predictions(out: TextIO, batches: Iterable[Batch]) -> None:
    """Each batch maps the same column names to equally long columns. Floats lose no precision."""
    for number, batch in enumerate(batches):
        if number == 0:
            out.write(_header(batch))
        for start in range(0, max(map(len, batch.values())), ROWS_AT_ONCE):
            columns = [_cells(values[start : start + ROWS_AT_ONCE]) for values in batch.values()]
            out.write(csv_lines(zip(*columns, strict=True)))


def is_earlier_output(first: Batch, head: bytes) -> bool:
    """Whether a file that starts with `head` has the header of this batch, and numbers that a model gave.

    A user's own file can have that header too, as in `id,prediction`. Its numbers are rounded, or written otherwise.
    """
    header = _header(first).encode()
    if len(head) <= len(header) or not head.startswith(header):
        return header.startswith(head)
    *whole_lines, _ = head.removeprefix(header).decode(errors="replace").split("\n")
    old = [line.rpartition(",")[2] for line in whole_lines]
    new = np.asarray([*first.values()][-1])
    is_unchanged = bool(old) and old == list(_cells(new[: len(old)]))
    return is_unchanged or any(_is_in_full(cell, new.dtype) for cell in old)


def _is_in_full(cell: str, dtype: np.dtype[Any]) -> bool:
    """Whether the cell is a number of this type, with all the digits that we would write."""
    return bool(_LONG_NUMBER.fullmatch(cell)) and [cell] == list(_cells(np.array([float(cell)], dtype)))


def _header(batch: Batch) -> str:
    return csv_lines([map(csv_cell, batch)])


def _cells(values: NDArray[Any] | Sequence[Any]) -> Iterable[str]:
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "fiu":
            return map("%.9g".__mod__ if values.dtype == np.float32 else repr, values.tolist())
        values = values.tolist()
    return map({value: csv_cell(value) for value in set(values)}.__getitem__, values)
