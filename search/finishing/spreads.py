"""Gives regression picks what they need for prediction intervals, from their errors on the validation rows.

Two small networks learn how large a row's error is. Each learns from half of the rows, so that every error can be
divided by a size from a network that did not see it. The spread of those ratios is the pick's `Tails`.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bpsearch.model.arrays import Floats, Indices, Rows
from bpsearch.model.heads import Aims, Truth, settle_head
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.features import Features, RawRows
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.model import Member, Model, Spread
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.trainer import train
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.model.prediction import amounts, bounds, noise_inputs, noise_schema, with_intervals
from bpsearch.model.scoring.tails import Tails
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.parts import Part
from bpsearch.search.data.validation import Validation

SHOWN_LEVEL = 0.9
"""Of the intervals whose coverage a study reports."""
_MAX_ROWS, _MIN_ROWS, _MAX_CELLS = 10_000, 2000, 250_000
_BLOCKS = 8  # The halves are runs of rows, so that a group or a period lies mostly in one.
_CELL_VISITS = 4_000_000
_LEAST_SIZE = 0.02  # Of the mean error. The gamma loss needs sizes above 0.
_SMALLEST_ERROR = 1e-150  # For a faultless model.
_GAIN_ROWS, _CLOSEST = 500, 0.2
_NETWORK = Hyperparameters(
    units=(32,),
    activation="silu",
    embedding="piecewise",
    bins=8,
    loss="gamma",
    dropout=0.1,
    learning_rate=0.02,
    weight_decay=0.1,
    averaging=0.05,
    batch_size=64,
    epochs=40,
    patience=0.3,
)


def with_spreads(picks: Sequence[Pick], validation: Validation, stop: Stop) -> list[Pick]:
    """The picks share one model of the noise, learned from the first one's errors. Each gets its own tails."""
    if not picks or picks[0].model.head.task != "regression":
        return list(picks)
    schema = picks[0].model.schema
    rows = _sample(validation.truth, len(schema.inputs))
    actual = validation.truth.targets[rows].reshape(len(rows), -1)
    if np.isfinite(actual).sum(axis=0).min() < 2:
        return list(picks)
    features = Features.join([fold.validation.features for fold in validation.folds]).take(rows)
    in_second_half = np.arange(len(rows)) * min(_BLOCKS, len(rows)) // len(rows) % 2 == 1
    halves = np.flatnonzero(~in_second_half), np.flatnonzero(in_second_half)

    outputs = picks[0].outputs[rows]
    noise = _fit_noise(noise_schema(schema), noise_inputs(features, outputs), np.abs(actual - outputs), halves, stop)

    def with_spread(pick: Pick) -> Pick:
        outputs = pick.outputs[rows]
        ratios = (actual - outputs) / _held_out_sizes(noise, noise_inputs(features, outputs), halves)
        if validation.team_size > 1:
            ratios *= _gain_from_all_folds(pick.model, features, actual, outputs, validation.team_size, stop)
        known = np.isfinite(actual)
        tails = tuple(Tails.fit(ratios[own, k], actual[own, k]) for k, own in enumerate(known.T))
        return replace(pick, model=replace(pick.model, spread=Spread(noise, tails)))

    return [with_spread(pick) for pick in picks]


def coverage(model: Model, part: Part, outputs: Floats) -> dict[str, dict[str, float]]:
    """For each target that the rows have: the share of them within the intervals, and the mean width of those."""
    features, (targets, weights) = part.features, part.truth
    actual = targets.reshape(len(part), -1)
    low, high = bounds(with_intervals(model, SHOWN_LEVEL), features, outputs)
    is_held, widths = (low <= actual) & (actual <= high), amounts(high - low, features)
    counted = np.isfinite(actual) & (weights > 0)[:, None]
    return {
        name: {"level": SHOWN_LEVEL, "held": float(is_held[rows, k].mean()), "width": float(widths[rows, k].mean())}
        for k, (name, rows) in enumerate(zip(model.schema.targets, counted.T, strict=True))
        if rows.any()
    }


def _sample(truth: Truth, n_columns: int) -> Indices:
    rows = np.flatnonzero(truth.weights)
    size = min(max(_MAX_CELLS // n_columns, _MIN_ROWS), _MAX_ROWS, len(rows))
    return np.sort(np.random.default_rng(0).choice(rows, size, replace=False))


def _fit_noise(schema: Schema, inputs: Features, errors: Floats, halves: Sequence[Indices], stop: Stop) -> Model:
    """Member k learns from half k, and stops by the other."""
    sizes = errors + np.maximum(_LEAST_SIZE * np.nanmean(errors, axis=0), _SMALLEST_ERROR)
    truth = Truth(sizes if sizes.shape[1] > 1 else sizes[:, 0], np.ones(len(sizes)))
    head, raw = settle_head(schema, Aims(metric="gamma_deviance"), truth), RawRows(inputs)
    scales = head.fit_scale(truth, raw, log_link=True)
    encoder = Encoder.fit(schema, inputs, np.arange(len(inputs)), _NETWORK.encoding, scales)
    rows = head.encode(encoder.encode(inputs), truth, scales, raw)
    data = TrainingSet(encoder, rows, head.n_outputs, head.classifies)
    epochs = int(np.clip(_CELL_VISITS / (len(inputs) * len(schema.inputs)), 3, _NETWORK.epochs))
    params, rng, members = _NETWORK.model_copy(update={"epochs": epochs}), np.random.default_rng(0), []
    for own, other in (halves, halves[::-1]):
        fresh = data.initialise(params, rng)
        for name in ("layer1.weights", "layer1.biases"):
            fresh.tensors()[name][...] = 0  # It starts from one size for all rows, and departs only on evidence.
        trained = train(fresh, params, _take(rows, own), _take(rows, other), rng, guide="gamma", stop=stop)
        members.append(Member(trained.network, encoder, 0.5))
    return Model(schema, head, tuple(members))


def _gain_from_all_folds(
    model: Model, features: Features, actual: Floats, held_out: Floats, n_folds: int, stop: Stop
) -> Floats:
    """For each target, what the model's new errors should be over the held-out ones, of networks that lacked a fold.

    More rows help as far as errors come from their scarcity and not from noise. That shows in how much closer the model
    is on rows that it has trained on. The power is a rule of thumb, which suited the tables of docs/regression.md.
    """
    some = slice(None, None, len(actual) // _GAIN_ROWS + 1)
    trained_on = np.nansum(np.abs(actual[some] - model.outputs(features.take(some), stop)), axis=0)
    unseen = np.nansum(np.abs(actual[some] - held_out[some]), axis=0)
    closeness = np.divide(trained_on, unseen, out=np.ones_like(unseen), where=unseen > 0)
    return np.asarray(np.clip(closeness, _CLOSEST, 1) ** (math.log(n_folds / (n_folds - 1)) / 2))


def _held_out_sizes(noise: Model, inputs: Features, halves: Sequence[Indices]) -> Floats:
    sizes = np.empty((len(inputs), noise.head.n_outputs))
    for member, unseen in zip(noise.members, halves[::-1], strict=True):
        sizes[unseen] = replace(noise, members=(member._replace(weight=1),)).outputs(inputs.take(unseen))
    return sizes


def _take(rows: Rows, chosen: Indices) -> Rows:
    return Rows._make(array[chosen] for array in rows)
