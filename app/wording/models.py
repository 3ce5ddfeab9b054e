"""What a model takes and gives, and where it came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from bpsearch.model.phrases import abridged
from bpsearch.wording.figures import cell, cells_like
from bpsearch.wording.networks import blocks, layers, size_of

if TYPE_CHECKING:
    from bpsearch.model.model import Model
    from bpsearch.storage.database.results import Row

_LEVELS_SHOWN = 6
_WORDS_SHOWN = 6
_DERIVED_SHOWN = 24


def describe_model(model: Model) -> Row:
    schema, head = model.schema, model.head
    inputs = {
        column.name: column.model_dump(include={"name", "role", "date_format"}, exclude_none=True)
        for column in schema.columns
        if column.role not in ("ignored", "target")
    }
    for j, name in enumerate(schema.coded):
        known = (level for encoder in model.encoders for level in encoder.categories[j].names if level)
        if inputs[name]["role"] == "categorical":
            inputs[name]["levels"] = list(dict.fromkeys(known))
    for words in (words for encoder in model.encoders for words in encoder.texts):
        commonest = islice(filter(str.isalpha, words.terms), _WORDS_SHOWN)
        inputs[schema.coded[words.column]].setdefault("common_words", list(commonest))
    networks = [
        network.architecture.model_dump(include={"units", "activation", "block"}) | {"weight": weight}
        for network, _, weight in model.members
    ]
    return {
        "task": schema.task,
        "target": schema.target,
        "labels": schema.labels,
        "metric": head.metric,
        "positive": None if head.positive is None else schema.labels[head.positive],
        "threshold": head.threshold,
        "n_parameters": model.n_parameters,
        "inputs": list(inputs.values()),
        "derived": derived_inputs(model),
        "networks": networks,
        "origin": model.origin,
    }


def model_lines(model: Model) -> Iterator[str]:
    facts = describe_model(model)
    kinds, origin = Counter(map(_kind, facts["networks"])), model.origin
    yield f"Predicts {facts['target']} ({facts['task']})"
    if "study" in origin:
        yield f"From study {origin['study']!r}: {_known(origin, 'pick', 'trial', 'created', 'bpsearch')}"
    if scores := _known(origin, "validation", "test"):
        yield f"Scores ({facts['metric']}): {scores}"
    yield f"{size_of(model)}:"
    for kind, count in kinds.items():
        yield f"  {count} of {kind}" if len(model.members) > 1 else f"  {kind}"
    if facts["labels"]:
        yield f"Labels: {', '.join(facts['labels'])}"
    if facts["threshold"] is not None:
        yield f"Predicts {facts['positive']} from a probability of {cell(facts['threshold'])}"


def input_rows(model: Model) -> list[list[str]]:
    facts = describe_model(model)
    derived = [[each["name"], "derived", _users(each["networks"], model)] for each in facts["derived"]]
    shown = derived[:_DERIVED_SHOWN]
    if more := len(derived) - len(shown):
        shown.append([f"and {more:,} more", "derived", "--json lists them all"])
    return [*map(_input_row, facts["inputs"]), *shown]


def derived_inputs(model: Model) -> list[Row]:
    """Each with the number of networks that read it, the most widely read first."""
    names = [encoder.derived_names(model.schema) for encoder in model.encoders]
    counts = Counter(name for position in model.encoder_positions for name in names[position])
    return [{"name": name, "networks": count} for name, count in counts.most_common()]


def _users(count: int, model: Model) -> str:
    return f"in {count} of {len(model.members)} networks" if len(model.members) > 1 else ""


def _kind(network: Row) -> str:
    units = network["units"]
    return f"{layers(units)}, {blocks(network['block'], network['activation'])}" if units else layers(units)


def _known(origin: Row, *keys: str) -> str:
    known = {key: origin[key] for key in keys if origin.get(key) is not None}
    show = cells_like(known.values())
    return ", ".join(f"{key} {show(value)}" for key, value in known.items())


def _input_row(column: Row) -> list[str]:
    if column.get("common_words"):
        return [column["name"], column["role"], f"words such as {', '.join(column['common_words'])}"]
    values = column.get("date_format") or abridged(column.get("levels", []), _LEVELS_SHOWN)
    return [column["name"], column["role"], values]
