"""A slow, obvious forward pass and loss, which share no code with the kernels."""

import numpy as np
from scipy.special import xlogy

ACTIVATIONS = {
    "sigmoid": lambda z: 1 / (1 + np.exp(-z)),
    "tanh": np.tanh,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z / (1 + np.exp(-z)),
}


def inputs(architecture, tensors, rows):
    parts = [rows.numbers]
    for i, column in enumerate(architecture.embedded):
        at_knots = tensors["pieces"][i].cumsum(axis=0)
        parts += [np.interp(rows.numbers[:, column], tensors["knots"][i], values)[:, None] for values in at_knots.T]
    for j, count in enumerate(architecture.levels):
        one_hot = rows.codes[:, j, None] == np.arange(count)
        parts.append(one_hot @ tensors[f"category{j}"] if f"category{j}" in tensors else one_hot)
    first = len(architecture.levels)
    for k, bag in enumerate(architecture.bags):
        counts = (rows.codes[:, first : first + bag.span, None] == np.arange(bag.levels)).sum(axis=1)
        parts.append(counts @ tensors[f"bag{k}"] / np.sqrt(np.maximum(counts.sum(axis=1, keepdims=True), 1)))
        first += bag.span
    return np.hstack(parts) * tensors.get("input_scale", 1)


def waves_at_knots(waves, knots):
    """(columns, knots, parts) from each column's rows of frequencies, phases and amplitudes."""
    columns = zip(waves, knots, strict=True)
    return np.array([[own[2:] @ np.sin(2 * np.pi * (own[0] * x + own[1])) for x in xs] for own, xs in columns])


def outputs(architecture, tensors, rows, masks=None):
    x, f = inputs(architecture, tensors, rows), ACTIVATIONS[architecture.activation]
    for depth in range(len(architecture.units) + 1):
        z = x @ tensors[f"layer{depth}.weights"] + tensors[f"layer{depth}.biases"][:, None]
        if depth == len(architecture.units):
            break
        out = z.max(axis=0) if architecture.block == "maxout" else f(z[0]) * (z[1] if len(z) == 2 else 1)
        out = out * masks[depth] if masks else out
        if architecture.block == "residual":
            shared = min(x.shape[1], out.shape[1])
            out[:, :shared] += x[:, :shared]
        x = out
    if architecture.loss == "log":
        return np.exp(z[0]) / np.exp(z[0]).sum(axis=1, keepdims=True)
    if architecture.loss in ("poisson", "gamma", "tweedie"):
        return np.exp(z[0])
    return ACTIVATIONS["sigmoid"](z[0]) if architecture.classifies or architecture.loss == "logistic" else z[0]


def loss(architecture, tensors, rows, smoothing=0.0, masks=None):
    y = outputs(architecture, tensors, rows, masks)
    t = rows.targets if rows.targets.shape == y.shape else rows.targets == np.arange(y.shape[1])
    if architecture.classifies:
        t = t * (1 - smoothing) + smoothing * np.average(t, axis=0, weights=rows.weights)
    per_output = {
        "log": lambda: -t * np.log(y),
        "squared": lambda: (y - t) ** 2 / 2,
        "absolute": lambda: abs(y - t),
        "logistic": lambda: -t * np.log(y) - (1 - t) * np.log(1 - y),
        "poisson": lambda: xlogy(t, t / y) - t + y,
        "gamma": lambda: np.log(y / t) + t / y - 1,
        "tweedie": lambda: 2 * (np.sqrt(y) - np.sqrt(t)) ** 2 / np.sqrt(y),  # At a power of 1.5.
    }
    return (np.nansum(per_output[architecture.loss](), axis=1) * rows.weights).mean()
