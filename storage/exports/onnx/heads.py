"""The heads in ONNX. Mirrors `model.heads`."""

from collections.abc import Sequence
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from bpsearch.model.heads import Classes, Head, SeveralLabels, SeveralValues, Values
from bpsearch.model.inputs.target_scale import LARGEST_EXPONENT, TargetScale, Trend
from bpsearch.model.model import Member
from bpsearch.storage.exports.onnx.graph import Graph, Value


def share(g: Graph, head: Head, member: Member, y: Value, numbers: Value | None) -> Value:
    """A member's part of the average, from its network's outputs `y` and the raw `numbers`."""
    if not isinstance(head, Values | SeveralValues):
        return g("Mul", y, np.float32(member.weight))
    doubles = g("Cast", y, to=TensorProto.DOUBLE)
    scales = enumerate(member.encoder.target)
    values = [_decode(g, scale, column(g, doubles, k), numbers, head.clip) for k, scale in scales]
    return g("Mul", g.side_by_side(values), float(member.weight))


def column(g: Graph, matrix: Value, k: int) -> Value:
    """(rows, 1)."""
    return g("Gather", matrix, [k], axis=1)


def output_values(g: Graph, suffixes: Sequence[str], matrices: dict[str, Value]) -> None:
    """Each of the `matrices`, such as "prediction", gives an output for each target."""
    for k, suffix in enumerate(suffixes):
        for stem, matrix in matrices.items():
            g.output(stem + suffix, g("Gather", matrix, k, axis=1), TensorProto.DOUBLE)


def output_classes(g: Graph, head: Classes | SeveralLabels, probabilities: Value) -> None:
    if isinstance(head, Classes):
        _output_class(g, head, probabilities, "")
        return
    for k, (part, suffix) in enumerate(zip(head.parts, head.suffixes, strict=True)):
        yes = column(g, probabilities, k)
        _output_class(g, part, g.side_by_side([g("Sub", np.float32(1), yes), yes]), suffix)


def _output_class(g: Graph, head: Classes, probabilities: Value, suffix: str) -> None:
    doubles = g("Cast", probabilities, to=TensorProto.DOUBLE)
    if head.threshold is not None and head.positive is not None:
        reached = g("GreaterOrEqual", g("Gather", doubles, head.positive, axis=1), float(head.threshold))
        decided = g("Where", reached, head.positive, 1 - head.positive)
    else:
        merits = g("Mul", doubles, head.class_factors) if head.class_factors else doubles
        decided = g("ArgMax", merits, axis=1, keepdims=0)
    g.output(f"prediction{suffix}", g("Gather", np.array(head.labels, object), decided), TensorProto.STRING)
    g.output(f"probabilities{suffix}", probabilities, TensorProto.FLOAT, head.n_outputs)


def _decode(g: Graph, scale: TargetScale, y: Value, numbers: Value | None, clip: bool) -> Value:
    levels = g("Add", g("Mul", y, scale.spread), scale.centre)
    if clip:
        levels = g("Min", g("Max", levels, scale.low), scale.high)
    if numbers and scale.trends:
        trend = reduce(partial(g, "Add"), (_trend(g, each, numbers) for each in scale.trends))
        levels = g("Mul", levels, g("Exp", trend)) if scale.link == "log" else g("Add", levels, trend)
    if scale.link == "log1p":
        return g("Sub", g("Exp", g("Min", g("Max", levels, 0.0), LARGEST_EXPONENT)), 1.0)
    return levels


def _trend(g: Graph, trend: Trend, numbers: Value) -> Value:
    x = column(g, numbers, trend.column)
    held = g("Min", g("Max", g("Where", g("IsNaN", x), trend.centre, x), trend.low), trend.high)
    return g("Mul", g("Sub", held, trend.centre), trend.slope)
