"""What the report shows of the data, measured as a run ends and stored as JSON.

Each finding is held to a counted amount of work, so that it is quick on any table and the same on every run.
"""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats, Indices
from bpsearch.model.heads import Head, Several
from bpsearch.model.inputs.features import MISSING_CODE, Features
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.model import Model
from bpsearch.model.network.cost import prediction_work
from bpsearch.model.scoring.metrics import Outcome
from bpsearch.model.stop import Stop
from bpsearch.search.data.parts import Part

WORK = 5e9
"""Multiply-adds for each finding that runs a network."""
MAX_COUNTED_ROWS, MAX_CELLS, MAX_POINTS = 200_000, 2000, 400
_CALIBRATION_BINS, _MAX_TARGETS = 10, 6
_MIN_SHUFFLED_ROWS, _MAX_SHUFFLED_ROWS, _MAX_FOLDS = 40, 2000, 5
_MIN_SIDE, _MAX_SIDE = 16, 100
_MAX_EFFECTS, _EFFECT_STEPS, _MAX_LEVELS, _MAX_CURVES = 3, 15, 8, 3
_MIN_EFFECT_ROWS, _MAX_EFFECT_ROWS = 20, 100
_NOTABLE_FACTOR = 1.02
"""A column whose shuffling adds less to the loss has no effect worth drawing."""


def describe_errors(head: Head, outcome: Outcome) -> dict[str, Any]:
    """For classes, `confusion` and `calibration`. For values, a sample of `actual` and `predicted`.

    For several targets, `targets` has such a description of each of the first few.
    """
    if isinstance(head, Several):
        shown = islice(head.each_target(outcome), _MAX_TARGETS)
        each = {target.name: describe_errors(target.head, target.outcome) for target in shown}
        return {"rows": len(outcome.actual), "targets": each}
    rows = _sample(np.flatnonzero(outcome.weights), MAX_COUNTED_ROWS)
    n_classes = outcome.outputs.shape[1]
    if n_classes == 1:
        rows = _sample(rows, MAX_POINTS)
        return {"rows": len(rows), "actual": _short(outcome.actual[rows]), "predicted": _short(outcome.predicted[rows])}
    actual, predicted = outcome.actual[rows], outcome.predicted[rows]
    claimed = predicted if outcome.positive is None else outcome.positive
    return {
        "rows": len(rows),
        "confusion": _confusion(actual, predicted, n_classes),
        "calibration": _calibration(outcome.outputs[rows, claimed], actual == claimed, outcome.weights[rows]),
    }


def _confusion(actual: NDArray[Any], predicted: NDArray[Any], n_classes: int) -> Any:
    """The actual class, predicted class and rows of each cell, fullest first. A label unseen in training is -1."""
    cells, counts = np.unique(actual.astype(np.int64) * n_classes + predicted, return_counts=True)
    return np.column_stack([*np.divmod(cells, n_classes), counts])[
        np.argsort(-counts, stable=True)[:MAX_CELLS]
    ].tolist()


def _calibration(probabilities: NDArray[Any], came_true: NDArray[np.bool_], weights: NDArray[np.float64]) -> Any:
    """The mean probability, the share that came true, and the rows, for each tenth of the range that has any."""
    bins = np.minimum(probabilities * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    rows = np.bincount(bins)
    said, happened, total = (np.bincount(bins, weights * values)[rows > 0] for values in (probabilities, came_true, 1))
    return [*zip(_short(said / total), _short(happened / total), rows[rows > 0].tolist(), strict=True)]


def column_importance(models: Sequence[Model], parts: Sequence[Part], stop: Stop) -> list[dict[str, Any]]:
    """By what `factor` the loss grows when `columns` are shuffled (Breiman 2001), most first.

    Each model is scored on its own part. Where columns are too many to shuffle one by one, neighbours go together.
    """
    names = models[0].schema.inputs
    affordable = _affordable_rows(models[0])
    n_groups = min(len(names), affordable // _MIN_SHUFFLED_ROWS - 1)
    if n_groups < min(len(names), 2):
        return []
    groups = [[names[j] for j in group] for group in np.array_split(np.arange(len(names)), n_groups)]
    n_rows = min(affordable // (n_groups + 1), _MAX_SHUFFLED_ROWS)
    n_folds = min(len(models), _MAX_FOLDS, n_rows // _MIN_SHUFFLED_ROWS)
    whole, *shuffled = np.sum(
        [_losses(models[k], parts[k], [[], *groups], n_rows // n_folds, stop) for k in range(n_folds)], axis=0
    )
    factors = np.array(shuffled) / whole if whole else np.full(n_groups, np.nan)
    found = [{"columns": g, "factor": f} for g, f in zip(groups, _short(factors), strict=True) if math.isfinite(f)]
    return sorted(found, key=lambda row: -row["factor"])


def _losses(model: Model, part: Part, groups: list[list[str]], n_rows: int, stop: Stop) -> list[float]:
    """The loss with each group shuffled. A small part's rows repeat, and so are shuffled several times."""
    usable = part.rows[model.head.scorable(part.truth)]
    if not len(usable):
        return [0.0] * len(groups)
    sample = Part(part.table, np.resize(_sample(usable, n_rows), n_rows))
    features, donors = sample.features, np.random.default_rng(0).permutation(n_rows)

    def copies(cells: NDArray[Any], names: list[str]) -> NDArray[Any]:
        shuffles = np.array([[name in group for name in names] for group in map(set, groups)], bool)
        return np.where(shuffles[:, None], cells[donors], cells).reshape(len(groups) * n_rows, len(names))

    numbers = copies(features.numbers, model.schema.numbers)
    codes = copies(features.codes, model.schema.coded)
    outputs = np.split(model.outputs(Features(numbers, codes, features.levels), stop), len(groups))
    return [model.head.loss(copy, sample.truth) for copy in outputs]


def column_effects(model: Model, part: Part, importance: list[dict[str, Any]], stop: Stop) -> list[dict[str, Any]]:
    """For the most important columns: the mean prediction, were every row given each of some `values` in turn.

    This is partial dependence (Friedman 2001).
    """
    n_rows = min(_affordable_rows(model) // (_MAX_EFFECTS * _EFFECT_STEPS), _MAX_EFFECT_ROWS)
    if n_rows < _MIN_EFFECT_ROWS:
        return []
    drawable = set(model.schema.names("numeric", "date", "categorical"))
    alone = [row["columns"][0] for row in importance if len(row["columns"]) == 1 and row["factor"] >= _NOTABLE_FACTOR]
    features = part.table.features.take(_sample(part.rows, _MAX_SHUFFLED_ROWS))
    rows = features.take(_sample(np.arange(len(features)), n_rows))
    effects = []
    for name in [name for name in alone if name in drawable][:_MAX_EFFECTS]:
        vary = _vary_number if name in model.schema.numbers else _vary_category
        values, variants = vary(model.schema, name, features, rows)
        if len(values) > 1:
            outputs = [model.outputs(variant, stop) for variant in variants]
            means = np.mean(outputs, axis=1)
            effects.append({"column": name, "values": values, "curves": _liveliest_curves(model, means)})
    return effects


def _vary_number(schema: Schema, name: str, features: Features, rows: Features) -> tuple[list[Any], list[Features]]:
    """Evenly spaced quantiles of the column in `features`, short of its extremes, and `rows` with each put in."""
    at = schema.numbers.index(name)
    cells = features.numbers[:, at]
    known = cells[np.isfinite(cells)]
    shares = np.linspace(0.02, 0.98, _EFFECT_STEPS)
    values = np.unique(np.quantile(known, shares, method="nearest")).tolist() if len(known) else []
    return values, [replace(rows, numbers=_with_column(rows.numbers, at, value)) for value in values]


def _vary_category(schema: Schema, name: str, features: Features, rows: Features) -> tuple[list[Any], list[Features]]:
    """The commonest levels of the column in `features`, and `rows` with each put in."""
    at = schema.coded.index(name)
    counts = Counter(code for code in features.codes[:, at].tolist() if code != MISSING_CODE)
    codes = [code for code, _ in counts.most_common(_MAX_LEVELS)]
    levels = [features.levels[at][code] for code in codes]
    return levels, [replace(rows, codes=_with_column(rows.codes, at, code)) for code in codes]


def _with_column(cells: NDArray[Any], at: int, value: float) -> NDArray[Any]:
    changed = cells.copy()
    changed[:, at] = value
    return changed


def _liveliest_curves(model: Model, outputs: Floats) -> dict[str, list[float]]:
    """Those that move the most, by their class or target. Of two classes, the positive one says it all."""
    names = model.schema.labels or model.schema.targets
    liveliest = np.argsort(-np.ptp(outputs, axis=0), stable=True)[:_MAX_CURVES]
    shown = sorted(liveliest) if model.head.positive is None else [model.head.positive]
    return {names[k]: _short(outputs[:, k]) for k in shown}


def decision_map(model: Model, part: Part, stop: Stop) -> dict[str, Any] | None:
    """For two numeric inputs: the class or value `predicted` at each `y` and `x`, and some rows as `points`."""
    names, side = model.schema.names("numeric"), min(math.isqrt(_affordable_rows(model)), _MAX_SIDE)
    if len(names) != 2 or model.schema.names("date", "categorical", "text") or side < _MIN_SIDE:
        return None
    if len(model.schema.targets) > 1:
        return None
    sample = Part(part.table, _sample(part.rows, MAX_POINTS))
    points = np.column_stack([sample.features.numbers, sample.truth.targets])
    points = points[(np.abs(points) < 1e300).all(axis=1)]  # Leaves out gaps, and what would overflow below.
    if not len(points) or not (spans := np.ptp(points[:, :2], axis=0)).all():
        return None
    x, y = np.linspace(points[:, :2].min(axis=0) - spans / 20, points[:, :2].max(axis=0) + spans / 20, side).T
    grid = Features(np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2), np.empty((side**2, 0), np.int32), ())
    predicted = model.head.decide(model.outputs(grid, stop)).reshape(side, side)
    return {"x": x.tolist(), "y": y.tolist(), "predicted": [*map(_short, predicted)], "points": points.tolist()}


def _affordable_rows(model: Model) -> int:
    return int(WORK / sum(prediction_work(member.network.architecture) for member in model.members))


def _sample(rows: Indices, most: int) -> Indices:
    """Random, since even steps could fall in with a pattern in the file."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).choice(rows, most, replace=False))


def _short(values: NDArray[Any]) -> list[Any]:
    """Seven digits are all that a network computes, and take a third of the space."""
    return [float(f"{value:.7g}") if isinstance(value, float) else value for value in values.tolist()]
