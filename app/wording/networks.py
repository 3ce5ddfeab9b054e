"""Networks, and the settings that they were trained with."""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Sequence
from typing import TYPE_CHECKING, Any

from bpsearch.model.phrases import counted
from bpsearch.wording.figures import cells_like, table_lines

if TYPE_CHECKING:
    from bpsearch.model.model import Model
    from bpsearch.storage.database.results import Row


def shape(units: Sequence[int]) -> str:
    return "-".join(map(str, units)) or "linear"


def layers(units: Sequence[int]) -> str:
    return f"{shape(units)} units" if units else "no hidden layer"


def blocks(block: str, activation: str) -> str:
    return "maxout blocks" if block == "maxout" else f"{block} blocks with {activation}"


def size_of(model: Model) -> str:
    return f"{counted(len(model.members), 'network')}, {counted(model.n_parameters, 'parameter')}"


def settings_in_effect(params: Row) -> dict[str, str]:
    """As a study file's `[space]` would state them, to the last digit."""
    settings = {"shapes": [params["units"]]} | _besides_units(params)
    return {name: json.dumps(value) for name, value in settings.items()}


def trial_lines(metric: str, trials: Sequence[Row]) -> list[str]:
    """A table of the trials' scores, followed by every setting in which they differ."""
    show, scores = cells_like(trial["score_mean"] for trial in trials), [metric, "spread", "lowest", "highest"]
    varying = _varying_settings(trials)

    def row(place: int, trial: Row) -> list[object]:
        others = [trial[key] if trial["n_networks"] > 1 else None for key in ("score_std", "score_min", "score_max")]
        figures = [trial["n_parameters"], *map(show, [trial["score_mean"], *others]), trial["n_networks"]]
        settings = [column[place] for column in varying.values()]
        return [trial["trial"], trial["state"], shape(trial["units"]), *figures, *settings, " ".join(trial["picks"])]

    headings = ["trial", "state", "units", "parameters", *scores, "networks", *varying, "picks"]
    return table_lines(headings, (row(place, trial) for place, trial in enumerate(trials)), [*scores, *varying])


def _besides_units(params: Row) -> Row:
    from bpsearch.model.network.hyperparameters import Hyperparameters  # It brings Pydantic, which is slow to import.

    in_effect = Hyperparameters.model_validate(params).in_effect()
    return {name: value for name, value in in_effect.items() if name != "units"}


def _varying_settings(trials: Sequence[Row]) -> dict[str, list[str]]:
    """For each, a text for every trial. A dash marks a trial in which the setting had no effect."""
    settings = [_besides_units(trial["params"]) for trial in trials]
    columns = {}
    for name in dict.fromkeys(name for each in settings for name in each):
        values = {each[name] for each in settings if name in each}
        if len(values) > 1:
            show = _told_apart(values)
            columns[name] = [show(each[name]) if name in each else "-" for each in settings]
    return columns


def _told_apart(values: Collection[Any]) -> Callable[[Any], str]:
    """Shows a fraction with four digits, unless two of these would then look alike."""

    def brief(value: Any) -> str:
        return f"{value:.4g}" if isinstance(value, float) else str(value).lower()

    return brief if len(set(map(brief, values))) == len(values) else str
