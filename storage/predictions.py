"""Writes predictions as CSV."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

import numpy as np
from numpy.typing import NDArray

from bpsearch.storage.formulas import escape_cell

ROWS_AT_ONCE = 20_000
# Some spreadsheets split on semicolons or tabs, which would start a new cell, and perhaps a formula, within a text.
_NEEDS_QUOTES = re.compile(r'[",;\t\r\n]')


def write_predictions(out: TextIO, batches: Iterable[Mapping[str, NDArray[Any] | Sequence[Any]]]) -> None:
    """Each batch maps the same column names to equally long columns. Floats lose no precision."""
    for number, batch in enumerate(batches):
        if number == 0:
            out.write(",".join(map(_cell, batch)) + "\n")
        for start in range(0, max(map(len, batch.values())), ROWS_AT_ONCE):
            columns = [_cells(values[start : start + ROWS_AT_ONCE]) for values in batch.values()]
            out.write("\n".join([",".join(row) or '""' for row in zip(*columns, strict=True)]) + "\n")


def _cells(values: NDArray[Any] | Sequence[Any]) -> Iterable[str]:
    if isinstance(values, np.ndarray):
        if values.dtype.kind in "fiu":
            return map("%.9g".__mod__ if values.dtype == np.float32 else repr, values.tolist())
        values = values.tolist()
    return map({value: _cell(value) for value in set(values)}.__getitem__, values)


def _cell(value: object) -> str:
    text = escape_cell("" if value is None else str(value))
    return '"' + text.replace('"', '""') + '"' if _NEEDS_QUOTES.search(text) else text
