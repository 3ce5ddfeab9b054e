"""The forecast that needs no model: each series' last value, or its value a season before.

Like the picks, it forecasts all held-out rows at once, and so sees none of their targets.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpsearch.model.arrays import Doubles, Floats, Indices
from bpsearch.search.data.columns import all_columns, as_numbers, input_columns, is_whole
from bpsearch.search.data.parts import Part
from bpsearch.search.data.pitfalls.time_order import DAY

_DATE_SEASONS = {"a day": DAY, "a week": 7 * DAY, "a year": 365.25 * DAY, "52 weeks": 364 * DAY}
_STEP_SEASONS = 4, 7, 12, 24, 52, 168, 365
"""For times that are not dates, in their usual step."""
_MAX_SERIES_COLUMNS = 2
_PANEL_ROWS_PER_TIME, _MIN_SERIES_ROWS = 1.5, 2
_TRIAL_ROWS = 20_000


class Stretch(NamedTuple):
    """Rows with their times, and with their targets in the form of a model's outputs."""

    part: Part
    times: Doubles
    outputs: Floats

    def take(self, places: Indices) -> "Stretch":
        return Stretch(Part(self.part.table, self.part.rows[places]), self.times[places], self.outputs[places])


@dataclass(frozen=True)
class Rule:
    series: tuple[str, ...] = ()
    """The columns that tell the series of a panel apart."""
    season: float | None = None
    season_name: str = ""

    def describe(self) -> str:
        value = f"value {self.season_name} before" if self.season else "last value"
        return f"{value}, by {' and '.join(self.series)}" if self.series else value

    def forecast(self, past: list[Stretch], future: Stretch) -> Floats:
        """A series that has no past gets the mean over all series."""
        stretches = [*past, future]
        series = _series_numbers([stretch.part for stretch in stretches], self.series)
        n_past = len(series) - len(future.times)
        times = np.concatenate([stretch.times for stretch in past])
        outputs = np.concatenate([stretch.outputs for stretch in past])
        wanted = np.full(len(future.times), times.max())
        if self.season:
            seasons_back = np.maximum(np.ceil((future.times - times.max()) / self.season), 1)
            wanted = future.times - seasons_back * self.season
        found = _nearest(series[:n_past], times, outputs, series[n_past:], wanted)
        is_new = ~np.isin(series[n_past:], series[:n_past])
        if is_new.any():
            found[is_new] = _nearest(np.zeros(n_past, int), times, outputs, np.zeros(is_new.sum(), int), wanted[is_new])
        return found


def best_rule(past: Stretch, future: Stretch, order: str | None, badness: Callable[[Floats, Part], float]) -> Rule:
    """The rule that forecasts `future` best. `order` names the column of times."""
    series = _series_columns(past, future, badness)
    seasons = {name: length for name, length in _seasons(past, order).items() if length <= np.ptp(past.times)}
    rules = [Rule(series)] + [Rule(series, length, name) for name, length in seasons.items()]
    return min(rules, key=lambda rule: badness(rule.forecast([past], future), future.part))


def _seasons(past: Stretch, order: str | None) -> dict[str, float]:
    steps = np.diff(np.unique(past.times))
    if not len(steps):
        return {}
    step = float(np.median(steps))
    if order and all_columns(past.part.table)[order].role == "date":
        return {name: length for name, length in _DATE_SEASONS.items() if length > step}
    return {f"{count} steps": count * step for count in _STEP_SEASONS}


def _series_columns(past: Stretch, future: Stretch, badness: Callable[[Floats, Part], float]) -> tuple[str, ...]:
    """While rows of a series share their times, adds the input that helps the last value most."""
    past = past.take(np.argsort(past.times, kind="stable")[-_TRIAL_ROWS:])
    future = future.take(np.argsort(future.times, kind="stable")[:_TRIAL_ROWS])
    candidates = []
    for name, column in input_columns(past.part.table).items():
        values = column.values[past.part.rows]
        is_label = column.role == "categorical" or (column.role == "numeric" and is_whole(values))
        if is_label and 1 < len(np.unique(values)) <= len(values) / _MIN_SERIES_ROWS:
            candidates.append(name)
    chosen: tuple[str, ...] = ()
    while len(chosen) < _MAX_SERIES_COLUMNS and _is_panel(past, chosen):
        options = [chosen] + [(*chosen, name) for name in candidates if name not in chosen]
        best = min(options, key=lambda series: badness(Rule(series).forecast([past], future), future.part))
        if best == chosen:
            break
        chosen = best
    return chosen


def _is_panel(stretch: Stretch, series: tuple[str, ...]) -> bool:
    moments = np.unique(stretch.times, return_inverse=True)[1]
    cells = _series_numbers([stretch.part], series) * len(moments) + moments
    return len(cells) >= _PANEL_ROWS_PER_TIME * len(np.unique(cells))


def _series_numbers(parts: list[Part], names: tuple[str, ...]) -> Indices:
    """A number for each row of the parts, in turn, which is the same for rows that agree in these columns."""
    numbers = np.zeros(sum(map(len, parts)), np.intp)
    for name in names:
        known: dict[str, int] = {}  # Codes differ from table to table.
        values = []
        for part in parts:
            column = input_columns(part.table)[name]
            shared = np.array([known.setdefault(level, len(known)) for level in column.levels] + [np.nan])
            values.append(shared[column.values[part.rows]] if column.levels else as_numbers(column)[part.rows])
        distinct, codes = np.unique(np.concatenate(values), return_inverse=True)
        numbers = np.unique(numbers * len(distinct) + codes, return_inverse=True)[1]
    return numbers


def _nearest(series: Indices, times: Doubles, outputs: Floats, own_series: Indices, wanted: Doubles) -> Floats:
    """For each wanted time, the mean of the outputs at the nearest time that its own series has."""
    start, span = times.min(), np.ptp(times) or 1.0
    # The series lie on one line, far enough apart that the nearest point is always of the same series.
    line, point_of_row = np.unique(3 * series + (times - start) / span, return_inverse=True)
    sums = np.zeros((len(line), outputs.shape[1]))
    np.add.at(sums, point_of_row, outputs)
    means = sums / np.bincount(point_of_row)[:, None]
    places = 3 * own_series + np.clip((wanted - start) / span, 0, 1)
    return np.asarray(means[np.searchsorted((line[1:] + line[:-1]) / 2, places)])
