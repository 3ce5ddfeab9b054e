"""What a user gets from a model: predictions in proportion to any exposure, and intervals around them."""

from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.errors import InputError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.schema import Column, Schema
from bpsearch.model.model import Model

DOUBT = 2.0
"""How fast an interval widens outside the training range: by about this factor for each span of that range."""
FARTHEST = 1000.0
"""In spans. It keeps an interval finite."""


def with_intervals(model: Model, level: float | None) -> Model:
    """The model, set to give intervals that hold this share of rows, in `predict` and in exports."""
    if level is None:
        return model
    if not (isinstance(level, Real) and 0 < level < 1):
        raise InputError(f"interval: expected a share between 0 and 1, such as 0.9, got {level!r}.", "interval")
    if model.head.task != "regression":
        raise InputError("Intervals are for regression. This model gives probabilities instead.", "interval")
    if not model.spread:
        raise InputError(
            "This model has no intervals. Picks get them when a study with two or more validation rows finishes. "
            "Single trials have none, nor has a model from release 0.1.0. Raise the study's budget, run it again, "
            "and take a pick.",
            "interval",
        )
    return replace(model, level=float(level))


def predict(model: Model, features: Features) -> dict[str, NDArray[Any]]:
    """The columns of predictions, by heading."""
    outputs = model.outputs(features)
    columns = model.head.columns(amounts(outputs, features))
    if model.level is None:
        return columns
    low, high = (amounts(ends, features) for ends in bounds(model, features, outputs))
    with_ends = {}
    for k, suffix in enumerate(model.head.suffixes):
        with_ends[f"prediction{suffix}"] = columns[f"prediction{suffix}"]
        with_ends[f"low{suffix}"], with_ends[f"high{suffix}"] = low[:, k], high[:, k]
    return with_ends


def amounts(outputs: Floats, features: Features) -> Floats:
    return outputs if features.exposure is None else outputs * features.exposure[:, None]


def bounds(model: Model, features: Features, outputs: Floats) -> tuple[Floats, Floats]:
    """The low and high ends around `outputs`, which are the model's for these rows."""
    assert model.spread
    assert model.level
    (noise, tails), level = model.spread, model.level
    sizes = noise.outputs(noise_inputs(features, outputs)) * _doubt(model, features)[:, None]
    lows, highs = zip(*(each.ends(outputs[:, k], sizes[:, k], level) for k, each in enumerate(tails)), strict=True)
    return np.column_stack(lows), np.column_stack(highs)


def noise_inputs(features: Features, outputs: Floats) -> Features:
    """A model's own inputs, followed by its predictions and any exposure."""
    exposure = [] if features.exposure is None else [features.exposure]
    return Features(np.column_stack([features.numbers, outputs, *exposure]), features.codes, features.levels)


def noise_schema(schema: Schema) -> Schema:
    added = [f"prediction of {name}" for name in schema.targets] + schema.names("exposure")
    kept = [column for column in schema.columns if column.role != "exposure"]
    return schema.model_copy(update={"columns": (*kept, *(Column(name=name, role="numeric") for name in added))})


def _doubt(model: Model, features: Features) -> Doubles:
    """1 for a row within the training range. Held-out errors say nothing of the others, so this is a rule of thumb."""
    farthest = np.zeros(len(features))
    for values, (low, high) in zip(features.numbers.T, model.ranges, strict=False):
        if high > low:
            beyond = np.maximum(low - values, values - high)
            farthest = np.fmax(farthest, np.minimum(beyond, FARTHEST * (high - low)) / (high - low))
    return np.sqrt(1 + (DOUBT * farthest) ** 2)
