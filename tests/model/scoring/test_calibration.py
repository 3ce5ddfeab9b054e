import numpy as np
import pytest

from bpsearch.model.arrays import Rows
from bpsearch.model.network.architecture import Architecture
from bpsearch.model.network.network import Network
from bpsearch.model.scoring.calibration import calibrate


def linear(slope, bias):
    """The log odds of class 1 are `slope * x + bias`."""
    architecture = Architecture(n_numbers=1, n_outputs=2, loss="log", classifies=True)
    tensors = {name: np.zeros(slot.shape) for name, slot in architecture.layout.slots.items()}
    tensors["layer0.weights"][..., 1], tensors["layer0.biases"][..., 1] = slope, bias
    return Network.from_tensors(architecture, tensors)


def rows(x, classes):
    ones = np.ones(len(x), np.float32)
    return Rows(np.float32(x).reshape(-1, 1), np.empty((len(x), 0), np.int32), np.float32(classes)[:, None], ones)


@pytest.mark.parametrize(("slope", "bias"), [(0.7, 0), (2, -1), (8, 2)])
def test_calibration_recovers_the_true_probabilities(slope, bias):
    rng = np.random.default_rng(0)
    x = rng.normal(size=20_000)
    truth = 1 / (1 + np.exp(1 - 2 * x))
    validation, network = rows(x, rng.random(len(x)) < truth), linear(slope, bias)
    calibrated = calibrate(network, validation).apply(network)
    assert np.abs(calibrated.outputs(validation)[:, 1] - truth).max() < 0.02


@pytest.mark.parametrize("classes", [[0, 1], [1, 0], [1, 1]])
@pytest.mark.parametrize("slope", [1, 1e4])
def test_two_rows_cannot_reverse_or_break_a_network(slope, classes):
    sharpness, shift = calibrate(linear(slope, 0), rows([-1, 1], classes))
    assert 0 < sharpness < 1.5
    assert abs(shift) < 1
