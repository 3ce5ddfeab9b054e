"""Notices that a table is sorted by date, where a random split would flatter a forecast."""

import re
from collections.abc import Iterator, Mapping
from itertools import chain, combinations

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.encoder import DAY
from bpsearch.search.settings.keys import DataSettings
from bpsearch.storage.tables import ReadOptions, Source, Table, read_batches, read_like, read_table

Dates = tuple[str, NDArray[np.float64]]
"""A column's name, and each row's seconds since 1970, or the number that stands for its date."""

_DATE_NAME = re.compile(r"(^|[\W_]|(?-i:(?<=[a-z])(?=[DT])))(date|datetime|timestamp)($|[\W_])", re.IGNORECASE)
_MIN_ROWS, _MIN_STEPS = 10, 4
_SORTED_SHARE = 0.9  # Below 1, so that a table sorted by shop and then by date counts too.


def sorting_date(table: Table, data: DataSettings) -> Dates | None:
    """The first date column that the table is sorted by, either way."""
    for name, column in chain(_input_dates(table), _ignored_dates(table, data)):
        known = np.flatnonzero(~np.isnan(column))
        steps = np.sign(np.diff(column[known]))
        steps = steps[steps != 0]
        if len(known) < _MIN_ROWS or len(steps) < _MIN_STEPS:
            continue
        # A time of day also rises from row to row, but starts again every midnight.
        if abs(steps.mean()) >= (2 * _SORTED_SHARE - 1 if np.ptp(column[known]) >= DAY else 1):
            # A row without a date goes with the one before it.
            return name, column[known[np.maximum(np.searchsorted(known, np.arange(len(column)), "right") - 1, 0)]]
    return None


def dates_in(table: Table, source: Source, data: DataSettings, name: str) -> NDArray[np.float64]:
    """Of a held-out table. None are returned if the column is ignored, and this table has no full one."""
    if name in (dates := dict(_input_dates(table))):
        return dates[name]
    try:
        return read_like(source, table.schema, data, {"order_by": name}).extra["order_by"]
    except InputError:
        return np.empty(0)


def refuse_earlier_files(times: Mapping[str, NDArray[np.float64]], name: str, remedy: str) -> None:
    """`times` has each table's, in the order train, validation, test. One file may end at the time the next begins."""
    for other, key in combinations(times, 2):
        if early := np.count_nonzero(times[key] < np.nanmax(times[other], initial=-np.inf)):
            raise InputError(
                f"The split is ordered by {name}, but {early:,} of the {len(times[key]):,} {key} rows are earlier than "
                f"the latest row of data.{other}, which would flatter a forecast. Give {key} later rows or, if the "
                f"model will not be used to forecast, {remedy}.",
                f"data.{key}",
            )


def _input_dates(table: Table) -> Iterator[Dates]:
    """Numbers under a date's name count too: a spreadsheet's serial days, Unix times, or 20210315."""
    columns = zip(table.schema.numbers, table.features.numbers.T, strict=True)
    dates = set(table.schema.names("date"))
    return ((name, column) for name, column in columns if name in dates or _DATE_NAME.search(name))


def _ignored_dates(table: Table, data: DataSettings) -> Iterator[Dates]:
    """Rows are no less alike for their date being left out of the inputs. The first batch shows what to read whole."""
    if not data.ignore:
        return
    for name, first in next(read_batches(data.train, table.schema, data, data.ignore)).kept.items():
        if _as_dates(name, first, data) is not None:
            cells = [
                cell for batch in read_batches(data.train, table.schema, data, [name]) for cell in batch.kept[name]
            ]
            if (dates := _as_dates(name, cells, data)) is not None:
                yield name, dates[table.rows]


def _as_dates(name: str, cells: list[str], data: DataSettings) -> NDArray[np.float64] | None:
    options = ReadOptions(task="regression", missing=data.missing, date_format=data.date_format)
    try:
        table = read_table({name: cells, f"{name} row": np.arange(len(cells))}, -1, options)
    except InputError:
        return None
    return dict(_input_dates(table)).get(name)
