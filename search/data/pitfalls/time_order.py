"""Notices that a table is in order of time, where a random split would flatter a forecast."""

import re
from collections.abc import Mapping
from itertools import combinations

import numpy as np

from bpsearch.model.arrays import Doubles
from bpsearch.model.errors import InputError
from bpsearch.search.data.columns import Typed, all_columns, is_whole
from bpsearch.search.data.pitfalls.subjects import is_named_as_id
from bpsearch.storage.tables import Table

DAY = 86_400.0

_DATE_NAME = re.compile(r"(^|[\W_]|(?-i:(?<=[a-z])(?=[DT])))(date|datetime|timestamp)($|[\W_])", re.IGNORECASE)
_MIN_ROWS, _MIN_TIMES = 10, 4
_SORTED_SHARE, _STRETCHES_SHARE = 0.9, 0.6
"""The share of steps that go one way. It is lower in stretches, since each shop of a panel begins with a step back."""
_BEYOND_CHANCE = 5  # Standard deviations.
_DRIFT = 0.95  # The correlation of time with the row's number.
_UNIX_SECONDS = 6e8, 2.2e9  # From 1989 to 2039, as are the serial days.
_SERIAL_DAYS = 32_500, 51_000
_YEARS = 1800, 2100
_CALENDAR_STEPS = 1, 7, 14, 28, 29, 30, 31


def sorting_column(table: Table) -> str | None:
    """The first column of times that the table is sorted by, either way, as a whole or in stretches."""
    columns = all_columns(table)
    for name, column in columns.items():
        if column.role == "date" and _dates_are_sorted(_known(column.values)):
            return name
    for name, column in columns.items():
        if column.role == "numeric" and not is_named_as_id(name) and _are_sorted_times(name, column):
            return name
    return None


def times_in(table: Table, name: str) -> Doubles | None:
    """A row without a time goes with the one before it. None if the table has no such column of dates or numbers."""
    column = all_columns(table).get(name)
    if column is None or column.role not in ("numeric", "date"):
        return None
    known = np.flatnonzero(~np.isnan(column.values))
    if not len(known):
        return None
    previous = np.searchsorted(known, np.arange(len(table)), "right") - 1
    return column.values[known[np.maximum(previous, 0)]]


def is_wholly_sorted(times: Doubles) -> bool:
    steps = np.diff(times)
    return bool((steps >= 0).all() or (steps <= 0).all())


def refuse_earlier_files(times: Mapping[str, Doubles], name: str, remedy: str) -> None:
    """`times` has each table's, in the order train, validation, test. One file may end at the time the next begins."""
    for other, key in combinations(times, 2):
        if early := np.count_nonzero(times[key] < times[other].max()):
            raise InputError(
                f"The split is ordered by {name}, but {early:,} of the {len(times[key]):,} {key} rows are earlier than "
                f"the latest row of data.{other}, which would flatter a forecast. Give {key} later rows or, if the "
                f"model will not be used to forecast, {remedy}.",
                f"data.{key}",
            )


def _known(values: Doubles) -> Doubles:
    return values[~np.isnan(values)]


def _dates_are_sorted(seconds: Doubles) -> bool:
    """A time of day also rises from row to row, but starts again every midnight."""
    return _is_sorted(seconds) and (float(np.ptp(seconds)) >= DAY or is_wholly_sorted(seconds))


def _are_sorted_times(name: str, column: Typed) -> bool:
    if _DATE_NAME.search(name):
        return _is_sorted(_known(column.values))
    if not (column.values[:100] >= _YEARS[0]).any():
        return False
    values = _known(column.values)
    return _is_sorted(values) and _stand_for_times(np.unique(values))


def _is_sorted(times: Doubles) -> bool:
    if len(times) < _MIN_ROWS:
        return False
    steps = np.diff(times)
    rises, falls = int((steps > 0).sum()), int((steps < 0).sum())
    n_steps = rises + falls
    share = max(rises, falls) / max(n_steps, 1)
    # Among n shuffled values, the share of rises has a variance of about 1 / 12n.
    is_beyond_chance = (share - 0.5) * np.sqrt(12 * n_steps) > _BEYOND_CHANCE
    is_in_order = share >= _SORTED_SHARE or (share >= _STRETCHES_SHARE and is_beyond_chance)
    # Customers in the order they came, each with their visits, step back as often as forward, but drift one way.
    drifts = n_steps > 0 and abs(np.corrcoef(times, np.arange(len(times)))[0, 1]) >= _DRIFT
    return bool(is_in_order or drifts) and len(np.unique(times)) >= _MIN_TIMES


def _stand_for_times(distinct: Doubles) -> bool:
    """Whether these numbers are Unix times, a spreadsheet's serial days, years, or months written as 202103."""

    def lie_within(bounds: tuple[float, float], unit: float = 1) -> bool:
        return bool(bounds[0] <= distinct[0] // unit and distinct[-1] // unit <= bounds[1])

    if any(lie_within(_UNIX_SECONDS, unit) for unit in (1, 1e3, 1e6, 1e9)):
        return True
    steps = np.diff(distinct)
    if lie_within(_SERIAL_DAYS):
        # Salaries and prices lie in this range too, but do not keep to a calendar's steps.
        return bool(np.mean(np.isin(steps, _CALENDAR_STEPS) | (steps < 1)) > 0.7)
    if not is_whole(distinct):
        return False
    are_months = lie_within(_YEARS, 100) and np.isin(distinct % 100, range(1, 54)).all()  # Or weeks.
    return bool(are_months or (lie_within(_YEARS) and np.median(steps) == 1))
