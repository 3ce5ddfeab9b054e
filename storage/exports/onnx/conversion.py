"""A whole model in ONNX: its members' weighted average, and its decision rule. Mirrors `model.model`."""

import json
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from bpsearch.model.errors import InputError
from bpsearch.model.model import Member, Model
from bpsearch.storage.exports.onnx.encoding import OUTPUTS, Columns, Encoded, input_names
from bpsearch.storage.exports.onnx.graph import Graph, Value
from bpsearch.storage.exports.onnx.network import forward

MAX_PARAMETERS = 500_000_000
"""An ONNX file holds at most 2 GiB."""


def model_to_onnx(model: Model) -> bytes:
    if model.n_parameters > MAX_PARAMETERS:
        raise InputError(f"{model.n_parameters:,} parameters are too many for ONNX. Export to .safetensors instead.")
    schema, names = model.schema, input_names(model.schema)
    g = Graph(names.values())
    columns = Columns(g, schema)
    rows = {id(encoder): columns.encode(encoder) for encoder in model.encoders}
    shares = [_share(g, member, rows[id(member.encoder)], model.objective.clip) for member in model.members]
    outputs = reduce(partial(g, "Add"), shares)
    prediction, probabilities = OUTPUTS
    if schema.labels:
        g.output(prediction, _decide(g, model, outputs), TensorProto.STRING)
        g.output(probabilities, outputs, TensorProto.FLOAT, len(schema.labels))
    else:
        g.output(prediction, g("Squeeze", outputs, [1]), TensorProto.DOUBLE)
    about = {"labels": schema.labels, "target": schema.target, "inputs": names, "origin": model.origin}
    return g.serialise({key: json.dumps(value, default=str) for key, value in about.items()})


def _share(g: Graph, member: Member, rows: Encoded, clip: bool) -> Value:
    """The member's part of the average: float32 probabilities, or doubles in the target's own units."""
    outputs, target = forward(g, member.network, rows), member.encoder.target
    if target is None:
        return g("Mul", outputs, np.float32(member.weight))
    values = g("Cast", outputs, to=TensorProto.DOUBLE)
    values = g("Add", g("Mul", values, 1 / target.scale if target.scale else 0.0), target.centre)
    if clip:
        values = g("Min", g("Max", values, target.low), target.high)
    return g("Mul", values, float(member.weight))


def _decide(g: Graph, model: Model, probabilities: Value) -> Value:
    objective, labels = model.objective, np.array(model.schema.labels, object)
    doubles = g("Cast", probabilities, to=TensorProto.DOUBLE)
    if objective.threshold is not None and (positive := objective.positive) is not None:
        reached = g("GreaterOrEqual", g("Gather", doubles, positive, axis=1), float(objective.threshold))
        return g("Gather", labels, g("Where", reached, positive, 1 - positive))
    merits = g("Mul", doubles, objective.class_factors) if objective.class_factors else doubles
    return g("Gather", labels, g("ArgMax", merits, axis=1, keepdims=0))
