"""Prediction intervals in ONNX, at one level. Mirrors `model.prediction` and `model.scoring.tails`."""

from collections.abc import Sequence

import numpy as np

from bpsearch.model.prediction import DOUBT, FARTHEST
from bpsearch.model.scoring.tails import Tails
from bpsearch.storage.exports.onnx.graph import Graph, Value
from bpsearch.storage.exports.onnx.heads import column


def doubt(g: Graph, ranges: Sequence[tuple[float, float]], numbers: Value) -> Value:
    """(rows, 1)."""
    low, high = np.array(ranges).T
    spans = np.where(high > low, high - low, np.inf)
    beyond = g("Div", g("Max", g("Sub", low, numbers), g("Sub", numbers, high)), spans)
    farthest = g("ReduceMax", g("Where", g("IsNaN", numbers), 0.0, beyond), axes=[1])
    widening = g("Mul", g("Min", g("Max", farthest, 0.0), FARTHEST), DOUBT)
    return g("Sqrt", g("Add", g("Mul", widening, widening), 1.0))


def ends(g: Graph, tails: Sequence[Tails], outputs: Value, sizes: Value, level: float) -> dict[str, Value]:
    pairs = [_ends(g, each, column(g, outputs, k), column(g, sizes, k), level) for k, each in enumerate(tails)]
    return {"low": g.side_by_side([low for low, _ in pairs]), "high": g.side_by_side([high for _, high in pairs])}


def _ends(g: Graph, tails: Tails, predictions: Value, sizes: Value, level: float) -> tuple[Value, Value]:
    low, high = (g("Add", predictions, g("Mul", sizes, multiple)) for multiple in tails.multiples(level))
    if tails.never_negative:
        low = g("Where", g("Less", predictions, 0.0), low, 0.0 if tails.mostly_zero else g("Max", low, 0.0))
    if tails.whole:
        low, high = g("Ceil", low), g("Floor", high)
    return g("Min", low, predictions), g("Max", high, predictions)
