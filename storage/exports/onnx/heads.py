"""The heads in ONNX. Mirrors `model.heads`."""

from collections.abc import Callable
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from bpsearch.model.heads import Classes, Head, Values
from bpsearch.model.inputs.target_scale import LARGEST_EXPONENT, TargetScale, Trend
from bpsearch.model.model import Member
from bpsearch.storage.exports.onnx.encoding import OUTPUTS
from bpsearch.storage.exports.onnx.graph import Graph, Value

PREDICTION, PROBABILITIES = OUTPUTS


def _share_of_probabilities(g: Graph, head: Classes, member: Member, y: Value, numbers: Value) -> Value:
    return g("Mul", y, np.float32(member.weight))


def _output_classes(g: Graph, head: Classes, probabilities: Value) -> None:
    doubles = g("Cast", probabilities, to=TensorProto.DOUBLE)
    if head.threshold is not None and head.positive is not None:
        reached = g("GreaterOrEqual", g("Gather", doubles, head.positive, axis=1), float(head.threshold))
        decided = g("Where", reached, head.positive, 1 - head.positive)
    else:
        merits = g("Mul", doubles, head.class_factors) if head.class_factors else doubles
        decided = g("ArgMax", merits, axis=1, keepdims=0)
    g.output(PREDICTION, g("Gather", np.array(head.labels, object), decided), TensorProto.STRING)
    g.output(PROBABILITIES, probabilities, TensorProto.FLOAT, head.n_outputs)


def _share_of_value(g: Graph, head: Values, member: Member, y: Value, numbers: Value) -> Value:
    values = _decode(g, member.encoder.target[0], g("Cast", y, to=TensorProto.DOUBLE), numbers, head.clip)
    return g("Mul", values, float(member.weight))


def _decode(g: Graph, scale: TargetScale, y: Value, numbers: Value, clip: bool) -> Value:
    levels = g("Add", g("Mul", y, scale.spread), scale.centre)
    if clip:
        levels = g("Min", g("Max", levels, scale.low), scale.high)
    if scale.trends:
        trend = reduce(partial(g, "Add"), (_trend(g, each, numbers) for each in scale.trends))
        levels = g("Mul", levels, g("Exp", trend)) if scale.link == "log" else g("Add", levels, trend)
    if scale.link == "log1p":
        return g("Sub", g("Exp", g("Min", g("Max", levels, 0.0), LARGEST_EXPONENT)), 1.0)
    return levels


def _trend(g: Graph, trend: Trend, numbers: Value) -> Value:
    x = g("Gather", numbers, [trend.column], axis=1)
    held = g("Min", g("Max", g("Where", g("IsNaN", x), trend.centre, x), trend.low), trend.high)
    return g("Mul", g("Sub", held, trend.centre), trend.slope)


def _output_value(g: Graph, head: Values, values: Value) -> None:
    g.output(PREDICTION, g("Squeeze", values, [1]), TensorProto.DOUBLE)


FORMS: dict[type[Head], tuple[Callable[..., Value], Callable[..., None]]] = {
    Classes: (_share_of_probabilities, _output_classes),
    Values: (_share_of_value, _output_value),
}
"""For each head: a member's part of the average, and the graph's outputs from that average."""
