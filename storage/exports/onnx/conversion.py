"""A whole model in ONNX: its members' weighted average, and its decision rule. Mirrors `model.model`."""

import json
from functools import partial, reduce

from bpsearch.model.errors import InputError
from bpsearch.model.model import Model
from bpsearch.storage.exports.onnx.encoding import Columns, input_names
from bpsearch.storage.exports.onnx.graph import Graph
from bpsearch.storage.exports.onnx.heads import FORMS
from bpsearch.storage.exports.onnx.network import forward

MAX_PARAMETERS = 500_000_000
"""An ONNX file holds at most 2 GiB."""


def model_to_onnx(model: Model) -> bytes:
    if model.n_parameters > MAX_PARAMETERS:
        raise InputError(f"{model.n_parameters:,} parameters are too many for ONNX. Export to .safetensors instead.")
    schema, names = model.schema, input_names(model.schema)
    g = Graph(names.values())
    columns = Columns(g, schema)
    rows = [columns.encode(encoder) for encoder in model.encoders]
    share, add_outputs = FORMS[type(model.head)]
    shares = [
        share(g, model.head, member, forward(g, member.network, rows[position]), columns.numbers)
        for member, position in zip(model.members, model.encoder_positions, strict=True)
    ]
    add_outputs(g, model.head, reduce(partial(g, "Add"), shares))
    about = {"labels": schema.labels, "target": schema.target, "inputs": names, "origin": model.origin}
    return g.serialise({key: json.dumps(value, default=str) for key, value in about.items()})
