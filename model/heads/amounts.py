"""The metrics for counts and amounts, and the targets that they cannot judge."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.errors import InputError
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.scoring.metrics import MetricName

AMOUNT_METRICS: tuple[MetricName, ...] = ("poisson_deviance", "gamma_deviance", "tweedie_deviance", "rmsle")


def refuse_misfits(
    metric: MetricName | None, schema: Schema, targets: NDArray[Any], place: Callable[[int], str]
) -> None:
    """`place` says where a user finds a row."""
    if metric not in AMOUNT_METRICS:
        return
    values = targets.reshape(len(targets), -1)
    for row, k in np.argwhere(values <= 0 if metric == "gamma_deviance" else values < 0)[:1].tolist():
        needed = "above 0" if metric == "gamma_deviance" else "of 0 or more"
        other = "rmse" if (values < 0).any() else "tweedie_deviance"
        raise InputError(
            f"{place(row)}: {schema.targets[k]} is {values[row, k]:g}, but {metric} needs values {needed}. "
            f'Correct such rows, or set metric = "{other}".',
            "search.metric",
        )
