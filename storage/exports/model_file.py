"""Models as safetensors files: tensors, and one JSON description. Loading runs no code. See docs/model-files.md."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from pydantic import Field
from safetensors import SafetensorError

from bpsearch.model.errors import InputError
from bpsearch.model.heads import HEADS, Head
from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.model import Member, Model, Spread
from bpsearch.model.network.architecture import Architecture
from bpsearch.model.network.network import Network
from bpsearch.model.prediction import noise_schema
from bpsearch.model.record import Record
from bpsearch.model.scoring.tails import Tails

FORMAT = 2

Tensors = dict[str, Any]


class _MemberEntry(Record):
    architecture: Architecture
    encoder: int = Field(ge=0)
    weight: float


class _Description(Record):
    format: int
    table: Schema
    objective: Head
    encoders: list[Encoder]
    members: list[_MemberEntry] = Field(min_length=1)
    origin: dict[str, Any]
    spread: "_SpreadEntry | None" = None


class _SpreadEntry(Record):
    noise: _Description
    tails: tuple[Tails, ...]


def model_to_bytes(model: Model) -> bytes:
    return _save(_describe(model), _tensors(model))


def spread_to_bytes(spread: Spread) -> bytes:
    """For the database, which keeps a pick's networks elsewhere."""
    return _save(_describe_spread(spread), _tensors(spread.noise))


def model_from_bytes(data: bytes, name: str) -> Model:
    try:
        fields, tensors = _load(data)
        version = int(fields["format"])
    except (SafetensorError, KeyError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} is not a bpsearch model file, or is cut short. Export the model again.") from error
    if version > FORMAT:
        raise InputError(f"{name} has model format {version}, and this release reads up to {FORMAT}. Upgrade bpsearch.")
    try:
        if version == 1:
            fields["objective"] = head_from_format_1(fields["objective"], fields["table"])
        return _model(_Description.model_validate(fields), tensors)
    except (LookupError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} is damaged: its parts do not fit together. Export the model again.") from error


def spread_from_bytes(data: bytes) -> Spread:
    fields, tensors = _load(data)
    return _spread(_SpreadEntry.model_validate(fields), tensors)


def read_model(path: Path) -> Model:
    if path.suffix.lower() == ".onnx":
        raise InputError(f"{path} is for an ONNX runtime. bpsearch reads the .safetensors export.")
    if path.suffix.lower() in (".toml", ".db"):
        raise InputError(f"{path} is not a model file. Write one with: bpsearch export {path} -o model.safetensors")
    try:
        return model_from_bytes(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def head_from_format_1(objective: dict[str, Any], table: dict[str, Any]) -> dict[str, Any]:
    """That format has one record for both tasks, which leaves the task and the labels to the table's."""
    stated = objective | {"task": table["task"], "labels": table["labels"]}
    return {key: value for key, value in stated.items() if key in HEADS[table["task"]].model_fields}


def _save(description: Record, tensors: Tensors) -> bytes:
    return safetensors.numpy.save(tensors, {"bpsearch": description.model_dump_json()})


def _load(data: bytes) -> tuple[dict[str, Any], Tensors]:
    tensors = safetensors.numpy.load(data)
    header = json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])
    return json.loads(header["__metadata__"]["bpsearch"]), tensors


def _describe(model: Model) -> _Description:
    members = [
        _MemberEntry(architecture=member.network.architecture, encoder=position, weight=member.weight)
        for member, position in zip(model.members, model.encoder_positions, strict=True)
    ]
    return _Description(
        format=FORMAT,
        table=model.schema,
        objective=model.head,
        encoders=model.encoders,
        members=members,
        origin=model.origin,
        spread=_describe_spread(model.spread) if model.spread else None,
    )


def _describe_spread(spread: Spread) -> _SpreadEntry:
    return _SpreadEntry(noise=_describe(spread.noise), tails=spread.tails)


def _tensors(model: Model) -> Tensors:
    parts = {f"member{i}": member.network.tensors() for i, member in enumerate(model.members)}
    if model.spread:
        parts["noise"] = _tensors(model.spread.noise)
    return {f"{part}.{name}": tensor for part, tensors in parts.items() for name, tensor in tensors.items()}


def _under(part: str, tensors: Tensors) -> Tensors:
    return {name.partition(".")[2]: tensor for name, tensor in tensors.items() if name.startswith(f"{part}.")}


def _model(description: _Description, tensors: Tensors) -> Model:
    _check_decision(description)
    members = tuple(_member(description, i, _under(f"member{i}", tensors)) for i in range(len(description.members)))
    spread = _spread(description.spread, _under("noise", tensors)) if description.spread else None
    if spread and not (
        spread.noise.schema == noise_schema(description.table) and len(spread.tails) == description.objective.n_outputs
    ):
        raise ValueError("the intervals are another model's")
    return Model(description.table, description.objective, members, description.origin, spread)


def _spread(entry: _SpreadEntry, tensors: Tensors) -> Spread:
    return Spread(_model(entry.noise, tensors), entry.tails)


def _check_decision(description: _Description) -> None:
    head, schema = description.objective, description.table
    if not (
        len(schema.targets) == len(head.suffixes)
        and head.definition.task == head.task == schema.task
        and head.labels == schema.labels
        and abs(sum(entry.weight for entry in description.members) - 1) < 1e-6
    ):
        raise ValueError("the decision rule does not match the labels")


def _member(description: _Description, i: int, own: Tensors) -> Member:
    """Checks every size and position that the kernels will trust."""
    entry, schema, head = description.members[i], description.table, description.objective
    a, encoder = entry.architecture, description.encoders[entry.encoder]
    if not (
        encoder.suits(schema)
        and all(0 <= column < a.n_numbers for column in a.embedded)
        and (a.n_numbers, a.levels, a.bags) == (encoder.n_numbers, encoder.levels, encoder.bags)
        and a.n_outputs == head.n_outputs
        and a.classifies == head.classifies
        and len(encoder.target) == (head.n_outputs if head.task == "regression" else 0)
        and min((a.bins, *a.units)) >= 1
        and all(np.isfinite(tensor).all() for tensor in own.values())
    ):
        raise ValueError("the network does not match its encoder")
    return Member(Network.from_tensors(a, own), encoder, entry.weight)
