import json
import math
from dataclasses import replace
from itertools import product
from pathlib import Path

import naive
import numpy as np
import pytest
from training import fit, training_set

from bpsearch.model.arrays import Rows
from bpsearch.model.network.architecture import Architecture, Bag, zeros
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.kernels.simd.registers import FAST_BFLOAT16
from bpsearch.model.network.network import Network
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.stop import Stop, Stopped
from bpsearch.search.space.recipes import TEXTBOOK

LOSSES = [("binary", "log"), ("multiclass", "log"), ("multiclass", "squared")]
LOSSES += [("regression", "squared"), ("regression", "absolute")]
ONE_STEP = {
    "optimiser": "sgd",
    "momentum": 0,
    "learning_rate": 1,
    "schedule": "constant",
    "epochs": 1,
    "shuffle": False,
}


def gradient(data, network, **params):
    """One step of plain SGD on all the rows at a rate of 1 takes the gradient away from the parameters."""
    stepped = fit(data, Hyperparameters(batch_size=1000, **ONE_STEP, **params), network).network
    moves = network.architecture.layout.tensors(network.parameters - stepped.parameters)
    return {name: move / rate_factor(name) for name, move in moves.items()}


def rate_factor(name):
    """How many times the learning rate a tensor moves at."""
    return 1 if name.startswith("layer") else 10 if name == "input_scale" else 3


def assert_matches_central_differences(network, found, loss):
    tensors, rng, h = network.tensors(), np.random.default_rng(1), 1e-7
    for name, derivatives in found.items():
        for _ in range(3):
            direction = rng.normal(size=derivatives.shape)
            up, down = (loss(tensors | {name: tensors[name] + step * direction}) for step in (h, -h))
            assert (derivatives * direction).sum() == pytest.approx((up - down) / (2 * h), rel=1e-5, abs=1e-7), name


@pytest.mark.parametrize("units", [(), (5,), (19, 7), (6, 35, 9)])
@pytest.mark.parametrize(("task", "loss"), LOSSES)
def test_gradients_match_central_differences(task, loss, units):
    data = training_set(task)
    blocks = ["plain", "residual", "gated", "maxout"] if units else ["plain"]
    for activation, block, learned in product(naive.ACTIVATIONS, blocks, [False, True]):
        inputs = {"embedding": "piecewise", "bins": 5, "input_scale": True, "label_smoothing": 0.1} if learned else {}
        params = Hyperparameters(units=units, activation=activation, block=block, loss=loss, **inputs)
        network = data.initialise(params, np.random.default_rng(0))
        a, smoothing = network.architecture, params.label_smoothing
        assert "category1" in network.tensors()
        found = gradient(data, network, label_smoothing=smoothing)
        assert_matches_central_differences(network, found, lambda t, a=a, s=smoothing: naive.loss(a, t, data.rows, s))


@pytest.mark.parametrize("block", ["residual", "gated"])
@pytest.mark.parametrize("n", [1, 16])
def test_gradients_match_on_batches_much_narrower_than_the_layers(n, block):
    data = training_set("multiclass")
    data = replace(data, rows=Rows(*(array[:n] for array in data.rows)))
    network = data.initialise(Hyperparameters(units=(37, 45), activation="tanh", block=block), np.random.default_rng(0))
    found = gradient(data, network)
    assert_matches_central_differences(network, found, lambda t: naive.loss(network.architecture, t, data.rows))


@pytest.mark.parametrize(
    ("loss", "classifies"), [("log", True), ("squared", True), ("squared", False), ("absolute", False)]
)
def test_gradients_match_with_a_target_for_each_output(loss, classifies):
    data = training_set("multiclass")
    soft = np.random.default_rng(0).dirichlet([1] * 3, len(data.rows.targets))
    data = replace(data, rows=data.rows._replace(targets=soft), classifies=classifies)
    network = data.initialise(Hyperparameters(units=(9,), activation="tanh", loss=loss), np.random.default_rng(0))
    found = gradient(data, network)
    assert_matches_central_differences(network, found, lambda t: naive.loss(network.architecture, t, data.rows))
    trained = fit(data, Hyperparameters(loss=loss, epochs=1), network, validation=data.rows)
    assert trained.losses[0, 1] == pytest.approx(naive.loss(network.architecture, trained.network.tensors(), data.rows))


@pytest.mark.parametrize("width", [1, 3])
@pytest.mark.parametrize("loss", ["squared", "absolute", "logistic", "poisson", "gamma", "tweedie"])
def test_gradients_match_for_amounts_and_for_targets_that_some_rows_lack(loss, width):
    data, rng = training_set("regression"), np.random.default_rng(0)
    shape = len(data.rows.targets), width
    targets = rng.gamma(2, size=shape) if loss == "gamma" else rng.integers(2 if loss == "logistic" else 4, size=shape)
    targets = np.where((rng.random(shape) < 0.2) & (width > 1), np.nan, targets)
    data = replace(data, rows=data.rows._replace(targets=targets), n_outputs=width)
    network = data.initialise(Hyperparameters(units=(9,), activation="tanh", loss=loss), rng)
    found = gradient(data, network)
    assert_matches_central_differences(network, found, lambda t: naive.loss(network.architecture, t, data.rows))
    trained = fit(data, Hyperparameters(loss=loss, epochs=1), network, validation=data.rows)
    assert trained.losses[0, 1] == pytest.approx(naive.loss(network.architecture, trained.network.tensors(), data.rows))


def with_bags(data, **params):
    """The rows with two bags added, which have gaps, repeats and empty rows, and a random network for them."""
    rng, bags = np.random.default_rng(0), (Bag(levels=7, span=3), Bag(levels=900, span=5))
    words = np.hstack([rng.integers(bag.levels, size=(len(data.rows.codes), bag.span)) for bag in bags])
    words[rng.random(words.shape) < 0.4] = -1
    rows = data.rows._replace(codes=np.hstack([data.rows.codes, words], dtype=np.int32))
    plain = data.initialise(Hyperparameters(**params), rng)
    architecture = plain.architecture.model_copy(update={"bags": bags})
    network = Network(architecture, rng.normal(0, 0.3, architecture.layout.size), plain.knots)
    return replace(data, rows=rows), network


@pytest.mark.parametrize("width", [4, 7, 24])
def test_gradients_of_bags_and_wide_embeddings_match_central_differences(width):
    data, network = with_bags(training_set("multiclass"), units=(9,), embedding_width=width, input_scale=True)
    found = gradient(data, network)
    assert (found["category1"].shape[1], found["bag1"].shape[1]) == {4: (4, 16), 7: (8, 16), 24: (24, 24)}[width]
    assert_matches_central_differences(network, found, lambda t: naive.loss(network.architecture, t, data.rows))


def test_a_dropped_level_is_missing_from_both_passes_and_only_in_training():
    data = training_set("multiclass")
    data, network = with_bags(replace(data, rows=Rows(*(array[:20] for array in data.rows))), units=(9,))
    data.rows.codes[:, 1], data.rows.codes[:, 2:5] = np.arange(20), -1
    data.rows.codes[:, 5:] = np.arange(100).reshape(20, 5)
    found = gradient(data, network, level_dropout=0.3)
    kept = np.hstack([found["category1"][:20, :1], found["bag1"][:100, 0].reshape(20, 5)]) != 0
    assert kept.mean() == pytest.approx(0.7, abs=0.1)
    seen = data.rows._replace(codes=data.rows.codes.copy())
    seen.codes[:, [1, 5, 6, 7, 8, 9]] = np.where(kept, seen.codes[:, [1, 5, 6, 7, 8, 9]], -1)
    assert_matches_central_differences(network, found, lambda t: naive.loss(network.architecture, t, seen))
    result = fit(data, Hyperparameters(level_dropout=0.3, epochs=1), network, validation=data.rows)
    whole = naive.loss(network.architecture, result.network.tensors(), data.rows)
    assert result.losses[0, 1] == pytest.approx(whole / data.rows.weights.mean())


def test_a_vector_moves_only_at_the_steps_that_look_it_up():
    data, network = with_bags(training_set("multiclass"), units=(9,))
    data.rows.codes[:, 5:] = -1
    data.rows.codes[0, 5] = 17
    params = Hyperparameters(epochs=1, batch_size=10, shuffle=False, schedule="constant", learning_rate=0.01)
    moves = fit(data, params, network).network.tensors()["bag1"] - network.tensors()["bag1"]
    assert np.flatnonzero(moves.any(axis=1)).tolist() == [17]
    assert np.sqrt(np.mean(moves[17] ** 2)) == pytest.approx(0.03, rel=1e-4)


@pytest.mark.parametrize("block", ["residual", "gated"])
def test_bfloat16_gives_nearly_the_exact_gradient_on_odd_shapes_and_repeats(block):
    rng = np.random.default_rng(0)
    whole = training_set("multiclass", dtype=np.float32)
    for n in rng.integers(17, 150, 12):
        data = replace(whole, rows=Rows(*(array[:n] for array in whole.rows)))
        units = tuple(rng.integers(17, 200, 2).tolist())
        params = Hyperparameters(units=units, activation="silu", block=block, embedding="piecewise")
        network = data.initialise(params, rng)
        exact = gradient(data, network)
        rounded, again = (gradient(data, network, precision="bfloat16") for _ in range(2))
        for name in exact:
            error = np.linalg.norm(rounded[name] - exact[name]) / np.linalg.norm(exact[name])
            assert 1e-5 < error < 0.02 if FAST_BFLOAT16 else error == 0, name
            assert np.array_equal(rounded[name], again[name])


def test_a_periodic_embedding_descends_by_its_waves_and_ends_as_the_pieces_that_they_draw():
    data, rng = training_set("regression"), np.random.default_rng(0)
    data.rows.numbers[:, 0] = data.rows.numbers[:, 0].round()  # Fewer values than knots.
    shape = {"units": (6,), "activation": "tanh", "loss": "squared", "embedding": "periodic", "bins": 12}
    params = Hyperparameters(**shape, **ONE_STEP | {"learning_rate": 0.1}, batch_size=1000)
    network = data.initialise(params, rng)
    real = network.knots < 1e29
    assert not real.all()

    def loss(waves):
        pieces = np.diff(naive.waves_at_knots(waves, network.knots * real), axis=1, prepend=0)
        return naive.loss(network.architecture, network.tensors() | {"pieces": pieces}, data.rows)

    steps = 1e-6 * np.eye(network.waves.size).reshape(-1, *network.waves.shape)
    slopes = np.array([loss(network.waves + step) - loss(network.waves - step) for step in steps]) / 2e-6
    expected = naive.waves_at_knots(network.waves - 0.3 * slopes.reshape(network.waves.shape), network.knots * real)
    trained = fit(data, params, network).network
    before, after = (each.tensors()["pieces"].cumsum(axis=1)[real] for each in (network, trained))
    assert np.abs(after - expected[real]).max() < 0.02 * np.abs(after - before).max()
    assert trained.waves is None


def test_a_long_average_is_near_the_average_of_every_step():
    data, steps = training_set("regression"), 200
    params = Hyperparameters(loss="squared", batch_size=1000, epochs=steps, averaging=0.5, learning_rate=0.01)
    plain, expected = params.model_copy(update={"averaging": 0}), 0
    for t in range(1, steps + 1):
        expected += (fit(data, plain, last_epoch=t).network.parameters - expected) / min(t, 100)
    last, averaged = (fit(data, each).network.parameters for each in (plain, params))
    assert np.linalg.norm(averaged - expected) < 0.2 * np.linalg.norm(last - expected)


@pytest.mark.parametrize("block", ["plain", "residual", "gated", "maxout"])
def test_dropout_masks_the_forward_and_backward_passes_alike(block):
    data = training_set("regression")
    data = replace(data, rows=Rows(*(array[:1] for array in data.rows)))
    network = data.initialise(
        Hyperparameters(units=(400,), activation="tanh", block=block, loss="squared"), np.random.default_rng(0)
    )
    found = gradient(data, network, dropout=0.25)
    kept = found["layer0.biases"].any(axis=0)
    assert kept.mean() == pytest.approx(0.75, abs=0.07)
    assert_matches_central_differences(
        network, found, lambda t: naive.loss(network.architecture, t, data.rows, masks=[kept / 0.75])
    )


def test_the_textbook_recipe_meets_the_worked_example():
    example = json.loads((Path(__file__).parent / "worked_example.json").read_text())
    x, n = np.array(example["inputs"]), len(example["inputs"])
    rows = Rows(x, np.empty((n, 0), np.int32), np.array(example["class_index"], float)[:, None], np.ones(n))
    recipe = {key: value for key, value in TEXTBOOK.standard.items() if key != "hidden_layers"} | {"units": (4, 3)}
    architecture = Architecture(
        n_numbers=5, units=(4, 3), activation="sigmoid", n_outputs=3, loss="squared", classifies=True
    )

    def network_at(stage):
        network = Network(architecture, zeros(architecture.layout.size, float), np.empty((0, 2)))
        for i, (weights, biases) in enumerate(zip(stage["weights"], stage["biases"], strict=True)):
            network.tensors()[f"layer{i}.weights"][0] = np.transpose(weights)
            network.tensors()[f"layer{i}.biases"][0] = biases
        return network

    def trained(rows, **changes):
        params = Hyperparameters(**recipe | changes)
        return train(network_at(example["initial"]), params, rows, rows.emptied(), np.random.default_rng(0))

    one_example, one_epoch = trained(Rows(*(array[:1] for array in rows)), epochs=1), trained(rows, epochs=1)
    for result, stage in [(one_example, "after_first_example"), (one_epoch, "after_epoch_1")]:
        np.testing.assert_allclose(result.network.parameters, network_at(example[stage]).parameters, rtol=0, atol=1e-12)
    assert n * one_epoch.losses[0, 0] == pytest.approx(example["after_epoch_1"]["loss"], abs=1e-12)

    result, expected = trained(rows), example["stop_at_threshold_1e-5"]
    assert len(result.losses) == result.kept_epoch == expected["epochs"]
    assert n * result.losses[-1, 0] == pytest.approx(expected["loss"], abs=1e-12)
    assert result.network.outputs(rows).argmax(axis=1).tolist() == expected["predicted_class_index"]


@pytest.mark.parametrize(
    ("optimiser", "schedule"), [("adamw", "cosine"), ("adamw", "constant"), ("sgd", "exponential")]
)
def test_updates_follow_their_equations(optimiser, schedule):
    data, steps = training_set("multiclass"), 10
    rule = {"optimiser": optimiser, "schedule": schedule, "learning_rate": 0.05, "weight_decay": 0.3, "rate_decay": 0.8}
    params = Hyperparameters(units=(6,), input_scale=True, epochs=steps, batch_size=1000, averaging=0.4, **rule)
    start = data.initialise(params, np.random.default_rng(0))
    network = Network(start.architecture, start.parameters.copy(), start.knots)
    state = {name: dict.fromkeys(("m", "v", "average"), 0) for name in network.tensors()}
    for t in range(1, steps + 1):
        progress = (t - 0.5) / steps
        decay = {"cosine": (1 + math.cos(math.pi * progress)) / 2, "exponential": 0.8 ** (t - 1)}
        rate = 0.05 * decay.get(schedule, 1)
        for name, g in gradient(data, network).items():
            s, p = state[name], network.tensors()[name]
            if name == "category1":  # Every step looks up all of its levels.
                s["v"] = 0.95 * s["v"] + 0.05 * (g**2).mean(axis=1, keepdims=True)
                step = g / (np.sqrt(s["v"] / (1 - 0.95**t)) + 1e-8) if optimiser == "adamw" else g / (1 - 0.9)
            elif optimiser == "adamw":
                s["m"], s["v"] = 0.9 * s["m"] + 0.1 * g, 0.95 * s["v"] + 0.05 * g**2
                step = s["m"] / (1 - 0.9**t) / (np.sqrt(s["v"] / (1 - 0.95**t)) + 1e-8)
            else:
                step = s["m"] = 0.9 * s["m"] + g
            p -= rate * (rate_factor(name) * step + 0.3 * p * name.endswith("weights"))
            s["average"] += (p - s["average"]) / min(t, 4)
    for name, tensor in fit(data, params, start).network.tensors().items():
        np.testing.assert_allclose(tensor, state[name]["average"], atol=2e-3 if optimiser == "adamw" else 1e-12)


def test_the_best_epoch_is_restored_and_patience_ends_the_run():
    data = training_set("regression", n=40, dtype=np.float32)
    noise = data.rows._replace(targets=data.rows.targets * np.float32(0.3))
    params = Hyperparameters(units=(32,), loss="squared", epochs=200, learning_rate=0.002, patience=0.1)
    result = fit(data, params, validation=noise)
    assert 1 < result.kept_epoch == result.losses[:, 1].argmin() + 1 == len(result.losses) - 20
    restored = naive.loss(result.network.architecture, result.network.tensors(), noise) / noise.weights.mean()
    assert restored == pytest.approx(result.losses[:, 1].min(), rel=1e-5)


@pytest.mark.parametrize("batch_size", [1, 7, 64, 5000])
def test_any_batch_size_learns_and_a_seed_repeats(batch_size):
    data = training_set("binary", dtype=np.float32)
    params = Hyperparameters(units=(9,), epochs=60, batch_size=batch_size, learning_rate=0.03, dropout=0.05)
    first, again, other = (fit(data, params, seed=seed).network for seed in (0, 0, 1))
    assert (first.outputs(data.rows).argmax(axis=1) == data.rows.targets[:, 0]).mean() > 0.9
    assert np.array_equal(first.parameters, again.parameters)
    assert not np.array_equal(first.parameters, other.parameters)


@pytest.mark.parametrize("activation", naive.ACTIVATIONS)
@pytest.mark.parametrize(("task", "loss"), LOSSES)
def test_divergence_is_seen(task, loss, activation):
    params = Hyperparameters(units=(8, 8), activation=activation, loss=loss, optimiser="sgd", learning_rate=1e30)
    with pytest.raises(Diverged, match="learning rate 1e\\+30"):
        fit(training_set(task, dtype=np.float32), params)


def test_a_request_to_stop_ends_training():
    stop = Stop()
    stop.set()
    with pytest.raises(Stopped):
        fit(training_set("binary", dtype=np.float32), Hyperparameters(epochs=10_000_000), stop=stop)


def test_float32_outputs_match_the_naive_pass_on_odd_shapes_and_in_any_batch():
    data, rng = training_set("multiclass", dtype=np.float32), np.random.default_rng(0)
    for activation, block, _ in product(naive.ACTIVATIONS, ["plain", "residual", "gated", "maxout"], range(3)):
        units = tuple(rng.integers(1, 80, rng.integers(0, 4)).tolist())
        params = Hyperparameters(units=units, activation=activation, block=block, embedding="piecewise", bins=7)
        network = data.initialise(params, rng)
        outputs = network.outputs(data.rows)
        np.testing.assert_allclose(
            outputs, naive.outputs(network.architecture, network.tensors(), data.rows), atol=1e-5
        )
        for n in (1, 2, 11):
            assert np.array_equal(network.outputs(Rows(*(array[-n:] for array in data.rows))), outputs[-n:])


def test_an_embedding_stays_within_its_knots_whatever_the_value():
    data = training_set("regression", dtype=np.float32)
    network = data.initialise(Hyperparameters(loss="squared", embedding="piecewise"), np.random.default_rng(0))
    rows = Rows(*(array[:4].copy() for array in data.rows))
    rows.numbers[:3] = np.array([[np.nan], [np.inf], [-np.inf]])
    outputs = network.outputs(rows)
    assert not np.isfinite(outputs[:3]).any()
    assert outputs[3] == network.outputs(data.rows)[3]


@pytest.mark.parametrize("activation", ["sigmoid", "tanh", "silu"])
def test_smooth_activations_are_accurate_to_float32(activation):
    architecture = Architecture(
        n_numbers=1, units=(1,), activation=activation, n_outputs=1, loss="squared", classifies=False
    )
    network = Network(architecture, zeros(architecture.layout.size, np.float32), np.empty((0, 2), np.float32))
    network.tensors()["layer0.weights"][:] = network.tensors()["layer1.weights"][:] = 1
    magnitudes = np.geomspace(1e-8, 50, 5000)
    x = np.concatenate([magnitudes, -magnitudes, [1e30, np.nan]]).astype(np.float32)[:, None]
    nothing = np.empty(0, np.float32)
    found = network.outputs(Rows(x, np.empty((len(x), 0), np.int32), nothing[:, None], nothing))
    np.testing.assert_allclose(found, naive.ACTIVATIONS[activation](x.astype(float)), rtol=4e-7)
