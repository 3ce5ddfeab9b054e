"""Trials and models in words and tables."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

from bpsearch.model.model import Model
from bpsearch.model.phrases import abridged, counted
from bpsearch.terminal.console import print_line, print_table
from bpsearch.wording import blocks, cell, cells_like, layers, settings_in_effect, shape

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Row

_LEVELS_SHOWN = 6


def print_trials(metric: str, trials: Sequence[Row]) -> None:
    show, scores = cells_like(trial["score_mean"] for trial in trials), [metric, "spread", "lowest", "highest"]

    def row(trial: Row) -> list[object]:
        others = [trial[key] if trial["n_networks"] > 1 else None for key in ("score_std", "score_min", "score_max")]
        figures = [trial["n_parameters"], *map(show, [trial["score_mean"], *others]), trial["n_networks"]]
        return [trial["trial"], trial["state"], shape(trial["units"]), *figures, " ".join(trial["picks"])]

    print_table(["trial", "state", "units", "parameters", *scores, "networks", "picks"], map(row, trials), scores)


def print_trial(trial: Row) -> None:
    size = f"{layers(trial['units'])}, {counted(trial['n_parameters'], 'parameter')}"
    print_line(f"Trial {trial['trial']}, {trial['state']}: {size}, seed {trial['seed']}", "bold")
    if trial["reason"]:
        print_line(trial["reason"])
    print_line()
    print_table(["setting", "value"], settings_in_effect(trial["params"]).items())
    if networks := trial["networks"]:
        print_line()
        print_table(list(networks[0]), (list(network.values()) for network in networks))


def describe_model(model: Model) -> Row:
    schema, head = model.schema, model.head
    inputs = {
        column.name: column.model_dump(include={"name", "role", "date_format"}, exclude_none=True)
        for column in schema.columns
        if column.role not in ("ignored", "target")
    }
    for j, name in enumerate(schema.coded):
        known = (level for encoder in model.encoders for level in encoder.categories[j].names if level)
        inputs[name]["levels"] = list(dict.fromkeys(known))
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
        "networks": networks,
        "origin": model.origin,
    }


def print_model(model: Model) -> None:
    facts = describe_model(model)
    kinds, origin = Counter(map(_kind, facts["networks"])), model.origin
    print_line(f"Predicts {facts['target']} ({facts['task']})", "bold")
    if "study" in origin:
        print_line(f"From study {origin['study']!r}: {_known(origin, 'pick', 'trial', 'created', 'bpsearch')}")
    print_line(f"Scores ({facts['metric']}): {_known(origin, 'validation', 'test')}")
    print_line(f"{size_of(model)}:")
    for kind, count in kinds.items():
        print_line(f"  {count} of {kind}" if len(model.members) > 1 else f"  {kind}")
    if facts["labels"]:
        print_line(f"Labels: {', '.join(facts['labels'])}")
    if facts["threshold"] is not None:
        print_line(f"Predicts {facts['positive']} from a probability of {cell(facts['threshold'])}")
    print_line()
    print_table(["input", "role", "values"], map(_input_row, facts["inputs"]))


def size_of(model: Model) -> str:
    return f"{counted(len(model.members), 'network')}, {counted(model.n_parameters, 'parameter')}"


def _kind(network: Row) -> str:
    units = network["units"]
    return f"{layers(units)}, {blocks(network['block'], network['activation'])}" if units else layers(units)


def _known(origin: Row, *keys: str) -> str:
    known = {key: origin[key] for key in keys if origin.get(key) is not None}
    show = cells_like(known.values())
    return ", ".join(f"{key} {show(value)}" for key, value in known.items())


def _input_row(column: Row) -> list[str]:
    values = column.get("date_format") or abridged(column.get("levels", []), _LEVELS_SHOWN)
    return [column["name"], column["role"], values]
