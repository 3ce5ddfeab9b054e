from dataclasses import replace

import naive
import numpy as np
import pytest
from threadpoolctl import threadpool_limits
from training import fit, training_set

from bpsearch.model.arrays import Rows
from bpsearch.model.network.architecture import Architecture, zeros
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.network import Network
from bpsearch.model.network.second_order import LevenbergMarquardt
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.stop import Stop, Stopped


@pytest.fixture(autouse=True)
def one_blas_thread():
    """As in a study."""
    with threadpool_limits(1):
        yield


def second_order(**params):
    return Hyperparameters(**{"optimiser": "levenberg_marquardt", "loss": "squared", "activation": "tanh"} | params)


def numeric_rows(x, y, weights=None):
    weights = np.ones(len(x)) if weights is None else weights
    x, y, weights = (np.ascontiguousarray(array, np.float32) for array in (x, y, weights))
    return Rows(x, np.empty((len(x), 0), np.int32), y, weights)


def trained(rows, validation=None, **params):
    params, rng = second_order(**params), np.random.default_rng(0)
    sizes = {"n_numbers": rows.numbers.shape[1], "units": params.units, "n_outputs": rows.targets.shape[1]}
    architecture = Architecture(**sizes, activation="tanh", loss="squared", classifies=False)
    network = Network(architecture, zeros(architecture.layout.size, np.float32), np.empty((0, 2), np.float32))
    for tensor in network.tensors().values():
        tensor[...] = rng.uniform(-0.5, 0.5, tensor.shape)
    return train(network, params, rows, validation or rows.emptied(), rng)


@pytest.mark.parametrize("block", ["plain", "residual", "gated"])
def test_the_jacobian_matches_central_differences(block):
    data, rng = training_set("regression", dtype=np.float32), np.random.default_rng(0)
    targets = np.where(rng.random((150, 2)) < 0.2, np.nan, 0).astype(np.float32)
    data = replace(data, rows=data.rows._replace(targets=targets), n_outputs=2)
    params = second_order(units=(7, 5), block=block, embedding="piecewise", bins=3, input_scale=True)
    network = data.initialise(params, rng)
    directions = {name: rng.normal(size=slot.shape) for name, slot in network.architecture.layout.slots.items()}

    def outputs(step):
        tensors = network.tensors()
        moved = {name: tensors[name] + step * direction for name, direction in directions.items()}
        return naive.outputs(network.architecture, tensors | moved, data.rows)

    slopes = (outputs(1e-6) - outputs(-1e-6)) / 2e-6
    expected = np.where(np.isnan(targets), 0, slopes * np.sqrt(data.rows.weights)[:, None])
    direction = np.concatenate([each.ravel() for each in directions.values()])
    np.testing.assert_allclose(LevenbergMarquardt(network).jacobian(data.rows) @ direction, expected.ravel(), atol=1e-4)


def test_a_linear_network_ends_early_at_weighted_least_squares_over_the_targets_that_rows_have():
    rng = np.random.default_rng(0)
    x, y, weights = rng.normal(size=(200, 4)), rng.normal(size=(200, 2)), rng.uniform(0.1, 2, 200)
    y[:80, 1] = np.nan
    result = trained(numeric_rows(x, y, weights), epochs=1000)
    assert len(result.losses) < 50
    design = np.column_stack([x, np.ones(200)]) * np.sqrt(weights)[:, None]
    for k, first in enumerate([0, 80]):
        expected = np.linalg.lstsq(design[first:], (y[:, k] * np.sqrt(weights))[first:])[0]
        np.testing.assert_allclose(result.network.tensors()["layer0.weights"][0, :, k], expected[:4], atol=1e-3)


@pytest.mark.parametrize(("n_rows", "epochs"), [(400, 120), (12_000, 20)])
def test_a_smooth_function_is_met_to_four_digits_and_a_seed_repeats(n_rows, epochs):
    x = np.random.default_rng(0).uniform(-1, 1, (n_rows + 200, 2))
    x[200:] = x[200:][np.argsort(x[200:, 0])]
    y = np.sin(2 * x[:, :1]) * np.exp(x[:, 1:] / 2)
    unseen, rows = numeric_rows(x[:200], y[:200]), numeric_rows(x[200:], y[200:])
    first, again = (trained(rows, units=(8, 6), epochs=epochs).network for _ in range(2))
    assert np.std(first.outputs(unseen) - unseen.targets) < 2e-4
    assert np.array_equal(first.parameters, again.parameters)


def test_on_noisy_rows_the_best_epoch_is_restored_and_patience_ends_the_run():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(160, 3))
    y = x[:, :1] + rng.normal(0, 0.5, (160, 1))
    validation = numeric_rows(x[60:], y[60:])
    result = trained(numeric_rows(x[:60], y[:60]), validation, units=(12,), epochs=100, patience=0.1)
    assert result.kept_epoch == result.losses[:, 1].argmin() + 1 == len(result.losses) - 10
    restored = naive.loss(result.network.architecture, result.network.tensors(), validation)
    assert restored == pytest.approx(result.losses[:, 1].min(), rel=1e-5)


@pytest.mark.parametrize(
    ("task", "params", "reason"),
    [
        ("binary", {}, "only for regression"),
        ("regression", {"loss": "absolute"}, 'loss = "squared"'),
        ("regression", {"units": (64, 64)}, "up to 2,000: use fewer units"),
    ],
)
def test_what_it_cannot_train_is_refused(task, params, reason):
    with pytest.raises(Diverged, match=reason):
        fit(training_set(task, dtype=np.float32), second_order(**params))


def test_a_request_to_stop_ends_training():
    stop = Stop()
    stop.set()
    with pytest.raises(Stopped):
        fit(training_set("regression", dtype=np.float32), second_order(epochs=10_000_000), stop=stop)
