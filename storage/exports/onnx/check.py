"""Runs an ONNX graph beside the model that it was made from, on made-up rows, since the data may be long gone."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.errors import BPSearchError
from bpsearch.model.inputs.features import Features
from bpsearch.model.model import Model
from bpsearch.storage.exports.onnx.encoding import input_names

TOLERANCE = 1e-5
"""Of a probability, or in standard deviations of the target."""
_MIN_ROWS = 256
_ROWS_AT_ONCE = 64  # The graph holds a value for each row, column and piece of an embedding.
_UNSEEN = "\N{REPLACEMENT CHARACTER} unseen"


def check_onnx(model: Model, data: bytes) -> None:
    """Raises BPSearchError unless the graph gives the model's results, to within float32 rounding."""
    features = _probe(model)
    predictions, *probabilities = _run(data, _feed(model, features))
    outputs = probabilities[0] if probabilities else predictions[:, None]
    with np.errstate(all="ignore"):  # Far from the training rows, a deep gated network may overflow.
        expected = model.outputs(features)
        spreads = np.array([scale.spread or 1 for scale in model.encoders[0].target] or [1])
        allowed: Floats = TOLERANCE * spreads + 1e-14 * np.abs(expected)
        wrong = ~(np.abs(outputs - expected) <= allowed)
        if wrong.any():
            allowed = allowed + _rounding(model, features, expected)
            wrong = ~(np.abs(outputs - expected) <= allowed) & np.isfinite(allowed)
    # The rule is checked on the graph's own outputs, as rounding may put a row on either side of a threshold.
    misjudged = (predictions != model.head.columns(outputs)["prediction"]) & np.isfinite(outputs).all(axis=1)
    if n_wrong := int((wrong.any(axis=1) | misjudged).sum()):
        raise BPSearchError(
            f"The ONNX graph disagrees with the model on {n_wrong} of {len(features)} check rows, so it was not "
            "written. This is a fault in bpsearch or onnxruntime. Export to .safetensors instead."
        )


def _rounding(model: Model, features: Features, outputs: Floats) -> Floats:
    """(rows, 1): a generous bound on rounding, from how far a row moves when the parameters' last bits change."""
    rng, moves = np.random.default_rng(0), []
    for _ in range(4):
        members = []
        for member in model.members:
            parameters = member.network.parameters
            nudged = parameters * rng.normal(1, 1e-6, len(parameters)).astype(parameters.dtype)
            members.append(member._replace(network=replace(member.network, parameters=nudged)))
        moves.append(np.abs(replace(model, members=tuple(members)).outputs(features) - outputs))
    bound: Floats = 10 * np.max(moves, axis=(0, 2))[:, None]
    return bound


def _probe(model: Model) -> Features:
    """Usual, far and missing numbers; whole hours among the dates; and every category, with a missing and a new one."""
    rng, encoders = np.random.default_rng(0), model.encoders
    levels = tuple(
        tuple(dict.fromkeys([*(name for each in column for name in each.names if name), _UNSEEN]))
        for column in zip(*(encoder.categories for encoder in encoders), strict=True)
    )
    n = max([_MIN_ROWS, *(len(names) + 1 for names in levels)])
    codes = np.empty((n, len(levels)), np.int32)
    for j, names in enumerate(levels):
        codes[:, j] = rng.permutation(n) % (len(names) + 1) - 1

    scales = encoders[0].numbers
    reach = rng.choice([0.1, 1, 30], (n, 1), p=[0.3, 0.6, 0.1]) / [each.scale or 1 for each in scales]
    numbers = [each.fill for each in scales] + reach * rng.normal(size=reach.shape)
    dates = [column for column, _ in encoders[0].cycles]
    numbers[::2, dates] -= numbers[::2, dates] % 3600
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    return Features(numbers, codes, levels)


def _feed(model: Model, features: Features) -> dict[str, NDArray[Any]]:
    schema = model.schema
    columns: dict[str, Any] = dict(zip(schema.numbers, features.numbers.T, strict=True))
    for name, levels, codes in zip(schema.coded, features.levels, features.codes.T, strict=True):
        columns[name] = np.array([*levels, ""], object)[codes]
    return {name: np.ascontiguousarray(columns[column]) for column, name in input_names(schema).items()}


def _run(data: bytes, feed: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read as the library loads.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    parts = [
        session.run(None, {name: values[start : start + _ROWS_AT_ONCE] for name, values in feed.items()})
        for start in range(0, len(next(iter(feed.values()))), _ROWS_AT_ONCE)
    ]
    return [np.concatenate(output) for output in zip(*parts, strict=True)]
