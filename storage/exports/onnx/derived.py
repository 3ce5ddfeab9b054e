"""Derived inputs in ONNX. Mirrors `model.inputs.derived`."""

import numpy as np
from onnx import TensorProto

from bpsearch.model.inputs.derived.crosses import Cross, Factor
from bpsearch.model.inputs.derived.pairs import Operation, Pair
from bpsearch.storage.exports.onnx.graph import Graph, Value

_OPERATORS: dict[Operation, str] = {"-": "Sub", "/": "Div", "*": "Mul", "+": "Add"}


def encode_pair(g: Graph, raw: Value, pair: Pair) -> Value:
    """(rows, 1), in doubles."""
    left, right = (g("Gather", raw, [column], axis=1) for column in (pair.left, pair.right))
    x = g(_OPERATORS[pair.operation], left, right)
    along = g("Div", g("Sub", x, pair.knots[:-1]), np.diff(pair.knots))  # (rows, pieces)
    passed = g("ReduceSum", g("Min", g("Max", along, 0.0), 1.0), [1])
    return g("Where", g("IsNaN", x), 0.0, g("Sub", g("Mul", passed, 2 / (len(pair.knots) - 1)), 1.0))


def encode_cross(g: Graph, raw: Value | None, codes: Value | None, cross: Cross) -> Value:
    """(rows, inputs), in doubles."""
    first, *others = cross.factors
    cells = _levels(g, raw, codes, first)
    for factor in others:
        cells = g("Add", g("Mul", cells, factor.size), _levels(g, raw, codes, factor))
    n = len(cross.cells)
    places = g("LabelEncoder", cells, keys_int64s=cross.cells, values_int64s=range(n), default_int64=n)
    return g("Gather", np.pad(np.transpose(cross.inputs), ((0, 1), (0, 0))), places)


def _levels(g: Graph, raw: Value | None, codes: Value | None, factor: Factor) -> Value:
    """(rows,)"""
    if not factor.edges:
        assert codes
        code = g("Gather", codes, factor.column, axis=1)
        return g("Mod", g("Add", code, 1), factor.size)  # The code after the last level becomes 0.
    assert raw
    below = g("Less", [-np.inf, *factor.edges], g("Gather", raw, [factor.column], axis=1))  # Nothing is below NaN.
    return g("ReduceSum", g("Cast", below, to=TensorProto.INT64), [1], keepdims=0)
