"""Finds input columns that give the target away, and so make a score that will not hold on new rows."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import Schema

MAX_ROWS = 20_000
MAX_CELLS = 2_000_000
MAX_TARGETS = 10
MIN_ROWS = 30
UNEXPLAINED = 0.005
"""A column gives the target away if it leaves at most this share of a constant guess's error."""
MIN_SUPPORT = 20
RARE_SHARE = 0.25


def find_leaks(schema: Schema, features: Features, targets: NDArray[Any], clock: str | None = None) -> list[str]:
    """A sentence for each suspect column, with the line that leaves it out.

    The `clock` orders the split. A forecast is always told the time that it is for, so that column is no suspect.
    """
    if len(schema.targets) == 1:
        return _leaks_of_one(schema, features, targets, clock)
    sentences = []
    for k, column in enumerate(targets.T[:MAX_TARGETS]):
        known = np.flatnonzero(~np.isnan(column))
        own_schema = schema.model_copy(update={"labels": schema.label_pairs[k]}) if schema.label_pairs else schema
        own_targets = column[known].astype(int if schema.label_pairs else float)
        sentences += _leaks_of_one(own_schema, features.take(known), own_targets, clock)
    return list(dict.fromkeys(sentences))


def _leaks_of_one(schema: Schema, features: Features, targets: NDArray[Any], clock: str | None) -> list[str]:
    n_columns = features.numbers.shape[1] + features.codes.shape[1]
    rows = _sample(schema, targets, min(MAX_ROWS, max(1_000, MAX_CELLS // n_columns)))
    if len(rows) < MIN_ROWS:
        return []
    sentences, sampled = [], targets[rows]
    if schema.task == "regression":  # Ranks keep a few huge targets from deciding the matter.
        sampled = np.searchsorted(np.sort(sampled), sampled).astype(np.float64)
    for name, values, levels in _columns(schema, features):
        if schema.task == "regression":
            finding = _fixes_amount(values[rows], sampled, ordered=levels is None)
        else:
            finding = _fixes_class(values[rows], sampled, ordered=levels is None)
            finding = finding or _marks_rare_class(values, targets, rows, levels, schema.labels)
        if finding and name != clock:
            sentences.append(
                f"{name!r} may give the target away: {finding}. If it is not known at the time of a prediction, "
                f"add ignore = {json.dumps([name], ensure_ascii=False)}."
            )
    return sentences


def _sample(schema: Schema, targets: NDArray[Any], size: int) -> NDArray[np.intp]:
    """Shuffled rows. Classes get equal room, so that a rare one is not sampled away."""
    rows = np.random.default_rng(0).permutation(len(targets))
    if schema.task == "regression" or len(rows) <= size:
        return rows[:size]
    shuffled, room = targets[rows], max(MIN_SUPPORT, size // len(schema.labels))
    return rows[
        np.sort(np.concatenate([np.flatnonzero(shuffled == label)[:room] for label in range(len(schema.labels))]))
    ]


def _columns(schema: Schema, features: Features) -> Iterator[tuple[str, NDArray[Any], tuple[str, ...] | None]]:
    for name, values in zip(schema.numbers, features.numbers.T, strict=True):
        yield name, values, None
    yield from zip(schema.coded, features.codes.T, features.levels, strict=True)


def _neighbours(values: NDArray[Any], targets: NDArray[Any], ordered: bool) -> tuple[NDArray[Any], NDArray[Any]]:
    """The targets of pairs of rows that are next to each other in this column: equal in it, if it has no order."""
    order = np.argsort(values)
    values, targets = values[order], targets[order]
    paired = values[1:] == values[:-1]
    if ordered and paired.mean() < 0.5:
        paired[:] = True
    elif ordered:  # Such as a refund, which is 0 for most rows and differs in each of the rest.
        is_lone = ~np.append(paired, False) & ~np.insert(paired, 0, False)
        paired |= is_lone[1:] & is_lone[:-1]
    paired |= np.isnan(values[1:]) & np.isnan(values[:-1])
    return targets[1:][paired], targets[:-1][paired]


def _fixes_class(values: NDArray[Any], targets: NDArray[Any], ordered: bool) -> str | None:
    first, second = _neighbours(values, targets, ordered)
    counts = np.bincount(first)
    if 2 * len(first) < len(targets) or len(first) - counts.max() < 10:
        return None
    by_chance = len(first) - (counts**2).sum() / len(first)
    boundaries = np.count_nonzero(counts) - 1 if ordered else 0
    exact = np.count_nonzero(first != second) <= boundaries + UNEXPLAINED * by_chance
    return "it alone tells the class of nearly every row" if exact and by_chance > 4 * boundaries else None


def _fixes_amount(values: NDArray[Any], ranks: NDArray[Any], ordered: bool) -> str | None:
    first, second = _neighbours(values, ranks, ordered)
    exact = 2 * len(first) >= len(ranks) and np.mean((first - second) ** 2) / 2 < UNEXPLAINED * first.var()
    return "it alone tells the target of nearly every row" if exact else None


def _marks_rare_class(
    values: NDArray[Any],
    targets: NDArray[Any],
    rows: NDArray[np.intp],
    levels: tuple[str, ...] | None,
    labels: tuple[str, ...],
) -> str | None:
    """One value that always means the rarest class, and accounts for a good part of it."""
    sizes = np.bincount(targets, minlength=len(labels))
    rare = int(np.where(sizes > 0, sizes, len(targets)).argmin())
    if sizes[rare] > (0.45 if len(labels) == 2 else RARE_SHARE / len(labels)) * len(targets):
        return None
    in_rare = targets[rows] == rare
    candidates, counts = np.unique(values[rows[in_rare]], return_counts=True)
    supported = counts >= max(MIN_SUPPORT, 0.05 * in_rare.sum())
    for value in candidates[supported]:
        holders = np.isnan(values) if np.isnan(value) else values == value
        if (targets[holders] == rare).all():
            blank = np.isnan(value) or (levels is not None and value < 0)
            shown = "missing" if blank else repr(levels[value]) if levels is not None else f"{value:g}"
            return f"all {holders.sum():,} rows where it is {shown} are of the rare class {labels[rare]!r}"
    return None
