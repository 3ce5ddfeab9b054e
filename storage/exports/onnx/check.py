"""Runs an ONNX graph beside the model that it was made from, on made-up rows, since the data may be long gone."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Floats
from bpsearch.model.errors import BPSearchError
from bpsearch.model.inputs.features import Features
from bpsearch.model.inputs.words import Vocabulary
from bpsearch.model.model import Model
from bpsearch.model.prediction import bounds
from bpsearch.storage.exports.onnx.names import input_names
from bpsearch.storage.exports.onnx.words import padded_terms

TOLERANCE = 1e-5
"""Of a probability, or in standard deviations of the target."""
_MIN_ROWS = 256
_MOST_ROWS = 4096
_EXPOSURE = 0.5
_ROWS_AT_ONCE = 64  # The graph holds a value for each row, column and piece of an embedding.
_UNSEEN = "\N{REPLACEMENT CHARACTER} unseen"

Results = dict[str, NDArray[Any]]


def check_onnx(model: Model, data: bytes) -> None:
    """Raises BPSearchError unless the graph gives the model's results, to within float32 rounding."""
    features = _probe(model)
    found = _run(data, _feed(model, features))
    outputs = _outputs(model, found)
    with np.errstate(all="ignore"):  # Far from the training rows, a deep gated network may overflow.
        expected = model.outputs(features)
        spreads = np.array([scale.spread or 1 for scale in model.encoders[0].target] or [1])
        allowed: Floats = TOLERANCE * spreads + 1e-14 * np.abs(expected)
        wrong = ~(np.abs(outputs - expected) <= allowed)
        if wrong.any():
            allowed = allowed + _rounding(model, features, expected)
            wrong = ~(np.abs(outputs - expected) <= allowed) & np.isfinite(allowed)
        misjudged = _misjudged(model, features, found, outputs) & np.isfinite(outputs).all(axis=1)
    if n_wrong := int((wrong.any(axis=1) | misjudged).sum()):
        raise BPSearchError(
            f"The ONNX graph disagrees with the model on {n_wrong} of {len(features)} check rows, so it was not "
            "written. This is a fault in bpsearch or onnxruntime. Export to .safetensors instead."
        )


def _outputs(model: Model, found: Results) -> Floats:
    """The graph's results, in the form of `Model.outputs`."""
    if model.head.task == "regression":
        return _per_unit(model, found, "prediction")
    if "probabilities" in found:
        return found["probabilities"]
    return np.column_stack([found[f"probabilities{suffix}"][:, 1] for suffix in model.head.suffixes])


def _per_unit(model: Model, found: Results, stem: str) -> Floats:
    matrix = np.column_stack([found[stem + suffix] for suffix in model.head.suffixes])
    return matrix / _EXPOSURE if model.schema.exposure else matrix


def _misjudged(model: Model, features: Features, found: Results, outputs: Floats) -> NDArray[np.bool_]:
    """Decisions and intervals are checked on the graph's own outputs, as rounding may tip a row over a threshold."""
    wrong = []
    if model.head.task == "classification":
        decided = model.head.columns(outputs)
        wrong = [found[f"prediction{suffix}"] != decided[f"prediction{suffix}"] for suffix in model.head.suffixes]
    if model.spread and model.level:
        low, high = bounds(model, features, outputs)
        allowed = 1e-3 * (high - low) + 1e-14 * np.abs(outputs) + [tails.whole for tails in model.spread.tails]
        for stem, expected in {"low": low, "high": high}.items():
            wrong += list((np.abs(_per_unit(model, found, stem) - expected) > allowed).T)
    return np.asarray(np.any([np.zeros(len(outputs), bool), *wrong], axis=0))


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
    """Usual, far and missing numbers; whole hours among the dates; and categories, with a missing and a new one."""
    rng, encoders = np.random.default_rng(0), model.encoders
    levels = [
        tuple(dict.fromkeys([_UNSEEN, *(name for each in column for name in each.names if name)]))
        for column in zip(*(encoder.categories for encoder in encoders), strict=True)
    ]
    for vocabulary in encoders[0].texts:
        levels[vocabulary.column] += _made_up_texts(vocabulary, rng)
    n = min(max([_MIN_ROWS, *(len(names) + 1 for names in levels)]), _MOST_ROWS)
    codes = np.empty((n, len(levels)), np.int32)
    for j, names in enumerate(levels):
        codes[:, j] = rng.permutation(n) % (len(names) + 1) - 1

    scales = encoders[0].numbers
    reach = rng.choice([0.1, 1, 30], (n, 1), p=[0.3, 0.6, 0.1]) / [each.scale or 1 for each in scales]
    numbers = [each.fill for each in scales] + reach * rng.normal(size=reach.shape)
    dates = [column for column, _ in encoders[0].cycles]
    numbers[::2, dates] -= numbers[::2, dates] % 3600
    numbers[rng.random(numbers.shape) < 0.1] = np.nan
    return Features(numbers, codes, tuple(levels), np.full(n, _EXPOSURE) if model.schema.exposure else None)


def _made_up_texts(vocabulary: Vocabulary, rng: np.random.Generator) -> tuple[str, ...]:
    """From one term to more than a bag holds."""
    lengths: list[int] = np.geomspace(1, 2 * vocabulary.span, _MIN_ROWS // 2).astype(int).tolist()
    terms = [*vocabulary.terms, _UNSEEN]
    draws = (rng.integers(len(terms), size=length) for length in lengths)
    return tuple(" ".join(terms[k] for k in draw) for draw in draws)


def _feed(model: Model, features: Features) -> dict[str, NDArray[Any]]:
    schema = model.schema
    columns: dict[str, Any] = dict(zip(schema.numbers, features.numbers.T, strict=True))
    worded = set(schema.names("text"))
    for name, levels, codes in zip(schema.coded, features.levels, features.codes.T, strict=True):
        cells = padded_terms([*levels, ""]) if name in worded else np.array([*levels, ""], object)
        columns[name] = cells[codes]
    columns |= dict.fromkeys(schema.names("exposure"), features.exposure)
    return {name: np.ascontiguousarray(columns[column]) for column, name in input_names(model).items()}


def _run(data: bytes, feed: dict[str, NDArray[Any]]) -> Results:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read as the library loads.
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(data, options, providers=["CPUExecutionProvider"])
    parts = [
        session.run(None, {name: values[start : start + _ROWS_AT_ONCE] for name, values in feed.items()})
        for start in range(0, len(next(iter(feed.values()))), _ROWS_AT_ONCE)
    ]
    outputs = map(np.concatenate, zip(*parts, strict=True))
    return {about.name: values for about, values in zip(session.get_outputs(), outputs, strict=True)}
