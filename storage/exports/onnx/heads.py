"""The heads in ONNX. Mirrors `model.heads`."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from bpsearch.model.heads import Classes, Head, Values
from bpsearch.model.model import Member
from bpsearch.storage.exports.onnx.encoding import OUTPUTS
from bpsearch.storage.exports.onnx.graph import Graph, Value

PREDICTION, PROBABILITIES = OUTPUTS


def _share_of_probabilities(g: Graph, head: Classes, member: Member, raw: Value) -> Value:
    return g("Mul", raw, np.float32(member.weight))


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


def _share_of_value(g: Graph, head: Values, member: Member, raw: Value) -> Value:
    target = member.encoder.target
    assert target
    values = g("Cast", raw, to=TensorProto.DOUBLE)
    values = g("Add", g("Mul", values, 1 / target.scale if target.scale else 0.0), target.centre)
    if head.clip:
        values = g("Min", g("Max", values, target.low), target.high)
    return g("Mul", values, float(member.weight))


def _output_value(g: Graph, head: Values, values: Value) -> None:
    g.output(PREDICTION, g("Squeeze", values, [1]), TensorProto.DOUBLE)


FORMS: dict[type[Head], tuple[Callable[..., Value], Callable[..., None]]] = {
    Classes: (_share_of_probabilities, _output_classes),
    Values: (_share_of_value, _output_value),
}
"""For each head: a member's part of the average, and the graph's outputs from that average."""
