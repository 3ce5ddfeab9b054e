"""Finds the columns in which new rows differ from those that a study learned from."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bpsearch.model.arrays import Doubles
from bpsearch.model.record import Record
from bpsearch.search.data.columns import Typed, input_columns
from bpsearch.search.data.parts import Part

_MAX_ROWS = 5_000
_QUANTILES = np.linspace(0, 1, 11)
_MAX_LEVELS, _MIN_LEVEL_ROWS = 20, 40
_MIN_SHIFT = 0.15
"""The share of rows that must have moved."""
_BEYOND_CHANCE = 2.0  # Kolmogorov and Smirnov's statistic passes this by chance for one column in 1,500.


class Spread(Record):
    """The share of a column's cells that lie at or below each cut, or that have each of the commonest levels."""

    rows: int
    missing: float
    shares: tuple[float, ...]
    cuts: tuple[float, ...] = ()
    levels: tuple[str, ...] = ()


class Shift(NamedTuple):
    column: str
    cells: str
    """Which cells, such as "above 71.3"."""
    old: float
    new: float


def spreads_of(part: Part, order: str | None) -> dict[str, Spread]:
    """Of the targets and the inputs. Dates, and the column that gives the `order`, move on by their nature."""
    spreads = {}
    for name, column in _sampled_columns(part).items():
        known = _known(column)
        if name == order or column.role not in ("numeric", "categorical"):
            continue
        spread = Spread(rows=len(column.values), missing=1 - len(known) / len(column.values), shares=())
        if len(known) and column.role == "numeric":
            cuts = np.unique(np.quantile(known, _QUANTILES, method="inverted_cdf"))
            spread = spread.model_copy(update={"cuts": tuple(cuts.tolist())})
        elif len(known):
            spread = spread.model_copy(update={"levels": _common_levels(column)})
        spreads[name] = spread.model_copy(update={"shares": tuple(_shares(column, spread).tolist())})
    return spreads


def find_shifts(spreads: dict[str, Spread], new: Part) -> list[Shift]:
    """For each column that has shifted, the cells whose share has changed most. The largest shifts come first."""
    shifts = []
    for name, column in _sampled_columns(new).items() if len(new) else ():
        if spread := spreads.get(name):
            shift = max(_changes(name, column, spread), key=_size)
            chance = _BEYOND_CHANCE * math.sqrt(1 / spread.rows + 1 / len(column.values))
            shifts += [shift] if _size(shift) > max(_MIN_SHIFT, chance) else []
    return sorted(shifts, key=_size, reverse=True)


def _common_levels(column: Typed) -> tuple[str, ...]:
    """Of many levels with few rows each, the commonest are so by luck, and new rows would seem to have left them."""
    counts = np.bincount(_known(column))
    fewest_rows = 1 if np.count_nonzero(counts) <= _MAX_LEVELS else _MIN_LEVEL_ROWS
    commonest = np.argsort(-counts, kind="stable")[:_MAX_LEVELS]
    return tuple(column.levels[code] for code in commonest if counts[code] >= fewest_rows)


def _size(shift: Shift) -> float:
    return abs(shift.new - shift.old)


def _changes(name: str, column: Typed, spread: Spread) -> Iterator[Shift]:
    n_known = len(_known(column))
    yield Shift(name, "missing", spread.missing, 1 - n_known / len(column.values))
    is_read_alike = bool(spread.cuts if column.role == "numeric" else spread.levels)
    if not (n_known and is_read_alike):
        return
    shares = _shares(column, spread).tolist()
    for cut, old, new in zip(spread.cuts, spread.shares, shares, strict=False):
        yield Shift(name, f"up to {cut:g}", old, new) if new > old else Shift(name, f"above {cut:g}", 1 - old, 1 - new)
    for level, old, new in zip(spread.levels, spread.shares, shares, strict=False):
        yield Shift(name, repr(level), old, new)
    if spread.levels:
        yield Shift(name, "rare or new", max(1 - sum(spread.shares), 0), max(1 - sum(shares), 0))


def _shares(column: Typed, spread: Spread) -> Doubles:
    """Among the cells that are not missing."""
    known = _known(column)
    if column.role == "numeric":
        return np.searchsorted(np.sort(known), spread.cuts, "right") / max(len(known), 1)
    counts = dict(zip(column.levels, np.bincount(known, minlength=len(column.levels)), strict=True))
    return np.array([counts.get(level, 0) / max(len(known), 1) for level in spread.levels])


def _known(column: Typed) -> Doubles:
    return column.values[column.values >= 0 if column.values.dtype.kind == "i" else ~np.isnan(column.values)]


def _sampled_columns(part: Part) -> dict[str, Typed]:
    schema = part.table.schema
    rows = np.random.default_rng(0).choice(part.rows, min(len(part), _MAX_ROWS), replace=False)
    targets = part.table.targets.reshape(len(part.table), -1).T
    columns = {
        name: Typed("categorical" if schema.labels else "numeric", values, schema.labels)
        for name, values in zip(schema.names("target"), targets, strict=True)
    }
    columns |= input_columns(part.table)
    return {name: Typed(column.role, column.values[rows], column.levels) for name, column in columns.items()}
