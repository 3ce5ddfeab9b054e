"""A whole model in ONNX: its members' weighted average, and its decision rule. Mirrors `model.model`."""

import json
from copy import copy
from functools import partial, reduce

from onnx import TensorProto

from bpsearch.model.errors import InputError
from bpsearch.model.heads import Classes, SeveralLabels
from bpsearch.model.model import Model
from bpsearch.storage.exports.onnx.encoding import Columns
from bpsearch.storage.exports.onnx.graph import Graph, Value
from bpsearch.storage.exports.onnx.heads import output_classes, output_values, share
from bpsearch.storage.exports.onnx.intervals import doubt, ends
from bpsearch.storage.exports.onnx.names import input_names
from bpsearch.storage.exports.onnx.network import forward

MAX_PARAMETERS = 500_000_000
"""An ONNX file holds at most 2 GiB."""


def model_to_onnx(model: Model) -> bytes:
    if model.n_parameters > MAX_PARAMETERS:
        raise InputError(f"{model.n_parameters:,} parameters are too many for ONNX. Export to .safetensors instead.")
    schema, head, names = model.schema, model.head, input_names(model)
    g = Graph(names.values())
    columns = Columns(g, schema, names)
    outputs = _average(g, model, columns)
    if isinstance(head, Classes | SeveralLabels):
        output_classes(g, head, outputs)
    else:
        exposures = [_exposure(g, names[name]) for name in schema.names("exposure")]
        matrices = {"prediction": outputs} | _intervals(g, model, columns, outputs, exposures)
        amounts = {stem: reduce(partial(g, "Mul"), exposures, matrix) for stem, matrix in matrices.items()}
        output_values(g, head.suffixes, amounts)
    about = {"labels": schema.labels, "target": schema.target, "inputs": names, "origin": model.origin}
    return g.serialise({key: json.dumps(value, default=str) for key, value in about.items()})


def _average(g: Graph, model: Model, columns: Columns) -> Value:
    rows = [columns.encode(encoder) for encoder in model.encoders]
    shares = [
        share(g, model.head, member, forward(g, member.network, rows[position]), columns.numbers)
        for member, position in zip(model.members, model.encoder_positions, strict=True)
    ]
    return reduce(partial(g, "Add"), shares)


def _exposure(g: Graph, name: str) -> Value:
    g.input(name, TensorProto.DOUBLE, "The exposure: a number above 0.")
    return g("Unsqueeze", name, [1])


def _intervals(g: Graph, model: Model, columns: Columns, outputs: Value, exposures: list[Value]) -> dict[str, Value]:
    if not (model.spread and model.level):
        return {}
    noise_columns = copy(columns)
    noise_columns.numbers = g.side_by_side([each for each in (columns.numbers, outputs, *exposures) if each])
    sizes = _average(g, model.spread.noise, noise_columns)
    if columns.numbers and model.ranges:
        sizes = g("Mul", sizes, doubt(g, model.ranges, columns.numbers))
    return ends(g, model.spread.tails, outputs, sizes, model.level)
