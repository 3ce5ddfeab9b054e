"""Settles what a study aims for, from its settings and its data."""

from collections.abc import Iterator

import numpy as np

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.model.heads.head import Objective
from bpsearch.model.scoring.metrics import METRICS, MetricName
from bpsearch.model.study.trial import Problem
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.leaks import find_leaks
from bpsearch.search.data.overlap import count_repeats, refuse_overlapping_files
from bpsearch.search.settings.keys import Settings

IMBALANCE = 0.8
"""Where one class has more than this share of the rows, accuracy would reward always predicting it."""
MAX_CLASS_FACTOR = 20.0
"""A network gives every class a little probability. Multiplied by more, a very rare class would win most rows."""
TREND_SHARE = 0.1
_YES = ("1", "1.0", "true", "yes", "y", "t", "positive", "pos")


def settle_problem(settings: Settings, dataset: Dataset) -> Problem:
    table, (train, validation) = dataset.table, dataset.folds[0]
    refuse_overlapping_files(dataset, settings.data)
    objective = _objective(settings, dataset)
    _check_parts(objective, dataset)
    seen = dataset.seen.rows[:: len(dataset.seen) // 50_000 + 1]
    return Problem(
        table=table.schema,
        objective=objective,
        rows=len(table.targets),
        missing=table.missing,
        reasons=table.reasons,
        split=dataset.description,
        sizes={"train": len(train), "validation": len(validation), "test": len(dataset.test)},
        folds=len(dataset.folds),
        notes=(*dataset.notes, *count_repeats(dataset), *_absent_classes(dataset)),
        warnings=tuple(find_leaks(table.schema, table.features.take(seen), table.targets[seen])),
    )


def _objective(settings: Settings, dataset: Dataset) -> Objective:
    schema, search, data = dataset.table.schema, settings.search, settings.data
    if search.metric and METRICS[search.metric].task != schema.task:
        suited = ", ".join(name for name, metric in METRICS.items() if metric.task == schema.task)
        raise InputError(
            f"search.metric: {search.metric} does not suit {schema.task}. Use one of {suited}, or set data.task.",
            "search.metric",
        )
    for key, value in {"data.positive": data.positive, "search.threshold": search.threshold}.items():
        if value is not None and len(schema.labels) != 2:
            raise InputError(f"{key} applies only to a target of two classes.", key)
    if schema.task == "regression":
        if data.class_weight:
            raise InputError("data.class_weight applies only to classification.", "data.class_weight")
        clip = not _outgrows_its_range(dataset) if search.clip is None else search.clip
        return Objective(metric=search.metric or "rmse", clip=clip)

    totals = np.bincount(*dataset.seen.truth, len(schema.labels)).astype(float)
    default: MetricName = "balanced_accuracy" if totals.max() > IMBALANCE * totals.sum() else "accuracy"
    metric = search.metric or default
    positive = _positive(schema.labels, data.positive, int(totals[1] <= totals[0])) if len(totals) == 2 else None
    rarity = np.divide(totals.max(), totals, out=np.ones_like(totals), where=totals > 0)
    weights, factors = rarity if data.class_weight else None, None
    if metric == "balanced_accuracy" and len(totals) > 2 and not data.class_weight:
        # The likeliest class in proportion to its frequency serves this metric best. Factors leave the probabilities
        # honest, so they do what they safely can, and weights in training do the rest.
        factors = np.minimum(rarity, MAX_CLASS_FACTOR)
        weights = rarity / factors
    return Objective(
        metric=metric, positive=positive, threshold=search.threshold, class_weights=weights, class_factors=factors
    )


def _outgrows_its_range(dataset: Dataset) -> bool:
    """Whether later targets leave the range of earlier ones, as under a trend, which clipping would cut off."""
    earlier, later = (part.truth.targets for part in dataset.folds[0])
    return dataset.is_ordered and bool(np.mean((later < earlier.min()) | (later > earlier.max())) > TREND_SHARE)


def _positive(labels: tuple[str, ...], stated: str | None, rarer: int) -> int:
    folded = [label.casefold() for label in labels]
    if stated is None:
        return next((k for k, label in enumerate(folded) if label in _YES), rarer)
    if stated in labels or stated.casefold() in folded:
        return labels.index(stated) if stated in labels else folded.index(stated.casefold())
    raise InputError(
        f"data.positive: expected {labels[0]!r} or {labels[1]!r}, got {stated!r}.{did_you_mean(stated, labels)}",
        "data.positive",
    )


def _check_parts(objective: Objective, dataset: Dataset) -> None:
    """Refuses splits on which nothing could be learned or measured."""
    target, classifies = dataset.table.schema.target, objective.definition.task == "classification"
    for train, validation in dataset.folds:
        for name, part in {"training": train, "validation": validation, "test": dataset.test}.items():
            if len(part) and not part.truth.weights.any():
                raise InputError(f"Every {name} row has a weight of 0.", "data.weight")
        if np.ptp(train.truth.targets) == 0:
            raise InputError(
                f"The training rows ({len(train):,}) all have the same {target}, so there is nothing to learn. "
                "Add rows, or hold fewer out.",
                "data.target",
            )
        actual, weights = validation.truth
        present = np.unique(actual[(weights > 0) & (actual >= 0)])
        if classifies and len(present) == 1 and objective.metric not in ("accuracy", "log_loss"):
            raise InputError(
                f"The validation rows hold only the class {dataset.table.schema.labels[present[0]]!r}, and "
                f"{objective.metric} needs two. Add rows of the rare class, give validation a larger fraction, "
                'or set metric = "log_loss".',
                "data.validation",
            )


def _absent_classes(dataset: Dataset) -> Iterator[str]:
    labels = dataset.table.schema.labels
    parts = {
        "training": (dataset.seen, "no model can learn"),
        "test": (dataset.test, "the test score says nothing about"),
    }
    for name, (part, consequence) in parts.items():
        if len(part) and (absent := np.setdiff1d(range(len(labels)), part.truth.targets).tolist()):
            more = f" and {len(absent) - 1:,} more" if len(absent) > 1 else ""
            yield f"The {name} rows lack the class {labels[absent[0]]!r}{more}, which {consequence}."
