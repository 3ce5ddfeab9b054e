"""A network's forward pass in ONNX. Mirrors `model.kernels`."""

import numpy as np
from numpy import float32

from bpsearch.model.arrays import Floats
from bpsearch.model.network.architecture import MAX_ONE_HOT, Architecture
from bpsearch.model.network.hyperparameters import DEVIANCES, Activation
from bpsearch.model.network.network import Network
from bpsearch.storage.exports.onnx.encoding import Encoded
from bpsearch.storage.exports.onnx.graph import Graph, Value


def forward(g: Graph, network: Network, rows: Encoded) -> Value:
    """(rows, outputs): probabilities, or scaled values."""
    a, tensors = network.architecture, network.tensors()

    def branches(x: Value, depth: int) -> list[Value]:
        pairs = zip(tensors[f"layer{depth}.weights"], tensors[f"layer{depth}.biases"], strict=True)
        return [g("Gemm", x, weights, biases) for weights, biases in pairs]

    x, d_in = _inputs(g, a, tensors, rows), a.layout.d_in
    for depth, d_out in enumerate(a.units):
        z = branches(x, depth)
        out = g("Max", *z) if a.block == "maxout" else _activate(g, a.activation, z[0])
        if a.block == "gated":
            out = g("Mul", out, z[1])
        elif a.block == "residual":
            out = g("Add", out, _resized(g, x, d_in, d_out))
        x, d_in = out, d_out
    (y,) = branches(x, len(a.units))
    if a.loss in DEVIANCES:
        return g("Exp", g("Clip", y, float32(-60), float32(60)))
    if a.loss == "logistic":
        return _sigmoid(g, y)
    if not a.classifies:
        return y
    if a.loss == "log":
        return g("Softmax", y)
    y = _sigmoid(g, y)
    return g("Div", y, g("ReduceSum", y, [1]))


def _inputs(g: Graph, a: Architecture, tensors: dict[str, Floats], rows: Encoded) -> Value:
    parts = [rows.numbers] if rows.numbers else []
    if a.embedded:
        parts.append(_piecewise(g, g("Gather", parts[0], a.embedded, axis=1), tensors["knots"], tensors["pieces"]))
    if rows.codes:
        tables = [
            tensors[f"category{j}"] if n > MAX_ONE_HOT else np.eye(n, dtype=float32) for j, n in enumerate(a.levels)
        ]
        parts.append(_categories(g, tables, rows.codes))
    parts += [_bag(g, tensors[f"bag{k}"], codes) for k, codes in enumerate(rows.bags)]
    x = g.side_by_side(parts)
    return g("Mul", x, tensors["input_scale"]) if a.input_scale else x


def _categories(g: Graph, tables: list[Floats], codes: Value) -> Value:
    """Each input is one look-up in all the tables, laid end to end. A row of zeros ends each, for an unknown level."""
    padded = [np.vstack([table, np.zeros_like(table[:1])]) for table in tables]
    widths = np.array([table.shape[1] for table in padded])
    starts = np.cumsum([0, *(table.size for table in padded[:-1])])
    owners = np.repeat(np.arange(len(tables)), widths)
    in_first_row = np.concatenate([start + np.arange(width) for start, width in zip(starts, widths, strict=True)])
    places = g("Add", g("Mul", g("Gather", codes, owners, axis=1), widths[owners]), in_first_row)
    return g("Gather", np.concatenate(padded, axis=None), places)


def _bag(g: Graph, table: Floats, codes: Value) -> Value:
    """`codes` is (rows, any number), padded with the code after the last level."""
    total = g("ReduceSum", g("Gather", np.pad(table, ((0, 1), (0, 0))), codes), [1], keepdims=0)
    present = np.append(np.ones(len(table), float32), float32(0))
    count = g("ReduceSum", g("Gather", present, codes), [1])
    return g("Div", total, g("Sqrt", g("Max", count, float32(1))))


def _piecewise(g: Graph, values: Value, knots: Floats, rises: Floats) -> Value:
    """Each embedding is its value at the first knot, plus each piece's rise times the share of it that is passed."""
    values = g("Unsqueeze", g("Transpose", values), [2])  # (columns, rows, 1)
    passed = g("Mul", g("Sub", values, knots[:, None, :-1]), 1 / np.diff(knots)[:, None])  # (columns, rows, bins)
    embedded = g("Add", g("MatMul", g("Clip", passed, float32(0), float32(1)), rises[:, 1:]), rises[:, :1])
    return g("Flatten", g("Transpose", embedded, perm=[1, 0, 2]))


def _activate(g: Graph, activation: Activation, z: Value) -> Value:
    match activation:
        case "relu":
            return g("Relu", z)
        case "tanh":
            return g("Tanh", z)
        case "sigmoid":
            return _sigmoid(g, z)
        case "silu":
            return g("Mul", z, _sigmoid(g, z))


def _sigmoid(g: Graph, z: Value) -> Value:
    """onnxruntime's own `Sigmoid` is rough near 0, which shows once such values are scaled up or divided."""
    return g("Reciprocal", g("Add", g("Exp", g("Min", g("Neg", z), float32(60))), float32(1)))


def _resized(g: Graph, x: Value, d_in: int, d_out: int) -> Value:
    if d_in > d_out:
        return g("Slice", x, [0], [d_out], [1])
    return g("Pad", x, [0, 0, 0, d_out - d_in]) if d_in < d_out else x
