"""Studies, trials and models in words and tables."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bpsearch.model.model import Model
from bpsearch.model.phrases import counted
from bpsearch.terminal.console import print_line, print_lines, print_table
from bpsearch.wording import (
    input_rows,
    layers,
    model_lines,
    plain,
    settings_in_effect,
    summary_lines,
)

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Row, Study


def print_trial(trial: Row) -> None:
    size = f"{layers(trial['units'])}, {counted(trial['n_parameters'], 'parameter')}"
    print_line(f"Trial {trial['trial']}, {trial['state']}: {size}, seed {trial['seed']}", "bold")
    if trial["reason"]:
        print_line(trial["reason"])
    print_line()
    print_line("[space]", "bold")
    for name, value in settings_in_effect(trial["params"]).items():
        print_line(f"{name} = {value}")
    if networks := trial["networks"]:
        print_line()
        print_table(list(networks[0]), (list(network.values()) for network in networks))


def print_model(model: Model) -> None:
    print_lines([plain(line) for line in model_lines(model)])
    print_line()
    print_table(["input", "role", "values"], input_rows(model))


def print_summary(study: Study, source: str) -> None:
    first, *others = summary_lines(study)
    print_line(f"\n{first}", "bold")
    for line in others:
        print_line(line)
    print_line(f"\nNext: bpsearch leaderboard {source}")
    print_line(f"      bpsearch export {source} -o model.safetensors    (add --pick ensemble or --pick smallest)")
