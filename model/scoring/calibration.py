"""Makes a classifier's probabilities honest on validation rows, undoing label smoothing and overconfidence.

The logits are multiplied by one number (Guo et al. 2017, arXiv 1706.04599) and, for two classes, shifted by another.
Both fold into the output layer, so a calibrated network is an ordinary one.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpsearch.model.arrays import Rows
from bpsearch.model.network.network import Network

_PRIOR = 2.0  # A pull towards no change, which keeps a few or perfectly classified rows from giving extreme values.
_MAX_STEPS = 12


class Calibration(NamedTuple):
    sharpness: float = 1.0
    shift: float = 0.0

    def apply(self, network: Network) -> Network:
        calibrated = replace(network, parameters=network.parameters.copy())
        tensors, output = calibrated.tensors(), f"layer{len(network.architecture.units)}"
        tensors[f"{output}.weights"] *= self.sharpness
        tensors[f"{output}.biases"] *= self.sharpness
        tensors[f"{output}.biases"][:, -1] += self.shift
        return calibrated


def calibrate(network: Network, rows: Rows) -> Calibration:
    """Newton's method on the log loss. Only softmax outputs are calibrated."""
    if network.architecture.loss != "log":
        return Calibration()
    logits = np.ascontiguousarray(np.log(network.outputs(rows)).T)  # (classes, rows) sums fastest over classes.
    logits -= logits.max(axis=0)
    classes, weights = rows.targets[:, 0].astype(int), rows.weights.astype(float)
    actual = np.array([logits[classes, np.arange(len(classes))], classes == len(logits) - 1])
    free = 2 if len(logits) == 2 else 1
    change = np.zeros(2)
    for _ in range(_MAX_STEPS):
        p = np.exp(np.maximum(np.float32(1 + change[0]) * logits, -60))
        p[-1] *= np.float32(np.exp(change[1]))
        p /= p.sum(axis=0)
        weighted = p * logits
        mean = weighted.sum(axis=0)
        covariance = weighted[-1] - p[-1] * mean
        variance = (weighted * logits).sum(axis=0) - mean**2
        curvature = np.array([[variance, covariance], [covariance, p[-1] * (1 - p[-1])]])
        gradient = ((np.array([mean, p[-1]]) - actual) * weights).sum(axis=-1) + _PRIOR * change
        hessian = (curvature * weights).sum(axis=-1) + _PRIOR * np.eye(2)
        step = np.linalg.solve(hessian[:free, :free], gradient[:free])
        # Far from the minimum a full step overshoots. The sharpness stays positive, so classes keep their order.
        change[:free] -= step / max(1, 2 * abs(step[0]) / (1 + change[0]), abs(step[-1]))
        if np.abs(step).max() < 0.02:
            break
    return Calibration(float(1 + change[0]), float(change[1]))
