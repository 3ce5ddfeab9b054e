"""Settles what a study aims for, from its settings and its data."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.heads import Aims, Head, settle_head
from bpsearch.model.heads.amounts import refuse_misfits
from bpsearch.model.study.problem import Problem
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.overlap import count_repeats, refuse_overlapping_files
from bpsearch.search.data.pitfalls.leaks import find_leaks
from bpsearch.search.settings.keys import Settings

TREND_SHARE = 0.1


def settle_problem(settings: Settings, dataset: Dataset) -> Problem:
    table, (train, validation) = dataset.table, dataset.validation.folds[0]
    refuse_overlapping_files(dataset, settings.data)
    _check_parts(dataset)
    head = _head(settings, dataset)
    _check_classes(head, dataset)
    seen = dataset.seen.rows[:: len(dataset.seen) // 50_000 + 1]
    leaks = find_leaks(table.schema, table.features.take(seen), table.targets[seen], dataset.division.order)
    return Problem(
        table=table.schema,
        head=head,
        rows=len(table.targets),
        missing=table.missing,
        reasons=table.reasons,
        split=dataset.description,
        division=dataset.division,
        sizes={"train": len(train), "validation": len(validation), "test": len(dataset.test)},
        folds=len(dataset.validation.folds),
        sorted_by_target=_comes_in_runs(train.truth.targets),
        notes=(*dataset.notes, *count_repeats(dataset), *_absent_classes(dataset)),
        omissions=tuple(dataset.omissions),
        warnings=(*dataset.warnings, *leaks),
    )


def _comes_in_runs(targets: NDArray[Any]) -> bool:
    """Whether the first target changes from one row to the next far less often than it would in a random order."""
    first = targets.reshape(len(targets), -1)[:, 0]
    shares = np.unique(first, return_counts=True)[1] / len(first)
    return bool(np.mean(first[1:] != first[:-1]) < (1 - shares @ shares) / 4)


def _head(settings: Settings, dataset: Dataset) -> Head:
    schema, search, data = dataset.table.schema, settings.search, settings.data
    clip = not _outgrows_its_range(dataset) if search.clip is None else search.clip
    aims = Aims(
        metric=search.metric or ("poisson_deviance" if schema.exposure else None),
        positive=data.positive,
        threshold=search.threshold,
        class_weight=data.class_weight,
        clip=clip,
        clocks=_clocks(dataset) if settings.recipe == "modern" and not search.clip else None,
        power=search.power,
        has_exposure=schema.exposure is not None,
    )
    for table in dataset.tables.values():
        refuse_misfits(aims.metric, schema, table.targets, table.place)
    return settle_head(schema, aims, dataset.seen.truth)


def _clocks(dataset: Dataset) -> tuple[int, ...]:
    """The dates, and any number in which most validation rows lie beyond all training rows, such as a year."""
    schema, (earlier, later) = dataset.table.schema, dataset.validation.folds[0]

    def advances(column: int) -> bool:
        return bool(np.mean(later.raw.number(column) > np.fmax.reduce(earlier.raw.number(column))) > 0.5)

    dates = schema.names("date")
    return tuple(j for j, name in enumerate(schema.numbers) if name in dates or (dataset.is_ordered and advances(j)))


def _outgrows_its_range(dataset: Dataset) -> bool:
    """Whether later targets leave the range of earlier ones, as under a trend, which clipping would cut off."""
    earlier, later = (part.truth.targets for part in dataset.validation.folds[0])
    is_outside = (later < np.nanmin(earlier, axis=0)) | (later > np.nanmax(earlier, axis=0))
    return dataset.is_ordered and bool(np.max(is_outside.mean(axis=0)) > TREND_SHARE)


def _check_parts(dataset: Dataset) -> None:
    """Refuses splits on which nothing could be learned or measured."""
    for train, validation in dataset.validation.folds:
        for name, part in {"training": train, "validation": validation, "test": dataset.test}.items():
            if len(part) and not part.truth.weights.any():
                raise InputError(
                    f"Every {name} row has a weight of 0. Remove such rows from the table, or add others.",
                    "data.weight",
                )
        targets, weights = train.truth
        for target, column in zip(dataset.table.schema.targets, targets.reshape(len(train), -1).T, strict=True):
            _check_variety(target, column[~np.isnan(column) & (weights > 0)])


def _check_variety(target: str, values: NDArray[Any]) -> None:
    """`values` are those of the training rows that have one, and that have any weight."""
    if not len(values):
        fault = f"No training row has a value of {target}"
    elif np.ptp(values) == 0:
        fault = f"The training rows ({len(values):,}) all have the same {target}"
    else:
        return
    advice = "It needs a second class or value, among rows that have weight. Add rows, or hold fewer out."
    raise InputError(f"{fault}, so there is nothing to learn. {advice}", "data.target")


def _check_classes(head: Head, dataset: Dataset) -> None:
    for _, validation in dataset.validation.folds:
        if (label := head.lone_class(validation.truth)) is not None:
            raise InputError(
                f"The validation rows hold only the class {label!r}, and "
                f"{head.metric} needs two. Add rows of the rare class, give validation a larger fraction, "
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
