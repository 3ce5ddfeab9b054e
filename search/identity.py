"""What makes two runs the same study: everything that a trial's score depends on."""

import json
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from bpsearch.model.errors import InputError
from bpsearch.model.study.problem import Problem
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.settings.keys import Settings
from bpsearch.search.settings.loading import TABLE_KEYS
from bpsearch.search.space.space import Space

IN_MEMORY = "(in memory)"
_CHANGES_SHOWN = 12


def identify(settings: Settings, dataset: Dataset, problem: Problem) -> dict[str, Any]:
    """By study key, with inferred values filled in. Paths, the budget, the workers and the space are no part of it."""
    data, search, schema = settings.data, settings.search, problem.table
    positive = problem.head.positive
    n_wild = sum(map(len, problem.division.wild_rows.values()))
    identity = {
        **({"parent": settings.parent} if settings.parent else {}),
        "seed": settings.seed,
        "recipe": settings.recipe,
        "data.target": schema.target,
        "data.task": schema.task,
        "data.labels": schema.labels,
        **{f"column {column.name!r}": column.role for column in schema.columns if column.role != "ignored"},
        "data.validation": "folds" if problem.folds > 1 else f"{problem.sizes['validation']:,} rows",
        **({"data.folds": problem.division.folds} if problem.division.folds else {}),
        "data.test": f"{problem.sizes['test']:,} rows",
        **{f"data.{key}": fingerprint for key, fingerprint in dataset.fingerprints.items()},
        "data.split": problem.split,
        **({"outliers left out": n_wild} if n_wild else {}),
        "data.positive": None if positive is None else schema.labels[positive],
        **{f"data.{key}": getattr(data, key) for key in ("split_seed", "weight", "class_weight")},
        "search.metric": problem.head.metric,
        "search.prune": settings.prunes,
        **{f"search.{key}": getattr(search, key) for key in ("sampler", "window", "max_parameters")},
        "search.networks": dataset.validation.n_networks,
        "search.threshold": search.threshold,
        "search.clip": search.clip if schema.task == "regression" else True,
        **({"search.power": search.power} if search.power else {}),
    }
    return dict(json.loads(json.dumps(identity)))


def check_same(name: str, stored: Mapping[str, Any], current: Mapping[str, Any]) -> None:
    def shown(value: Any) -> str:
        return "not set" if value is None else json.dumps(value, ensure_ascii=False)

    keys = [key for key in {**stored, **current} if stored.get(key) != current.get(key)]
    if keys:
        lines = [f"\n  {key}: was {shown(stored.get(key))}, is now {shown(current.get(key))}" for key in keys]
        more = len(lines) - _CHANGES_SHOWN
        changes = "".join(lines[:_CHANGES_SHOWN]) + (f"\n  and {more:,} more" if more > 0 else "")
        raise InputError(
            f"Study {name!r} has changed since it began, so new scores could not be compared with the stored ones:"
            f"{changes}\nTo start from its best networks, use: bpsearch retrain STUDY TABLE --name NAME\n"
            "Or give the study a new name to keep both, or run with --restart (in Python, restart=True) to discard the "
            "stored trials.",
            "name",
        )


class Changes(NamedTuple):
    """What the user has changed since a study's last run, among the settings that leave it the same study."""

    budget: bool
    space: bool
    finishing: bool


def changes(stored: Mapping[str, Any], current: Mapping[str, Any], stated: Iterable[str]) -> Changes:
    """Between two descriptions of settings. A later version's defaults are no change, so only `stated` keys count."""

    def differ(section: str, keys: Iterable[str]) -> bool:
        return any(stored[section].get(key) != current[section].get(key) for key in keys)

    space_keys = [key.removeprefix("space.") for key in stated if key.startswith("space.")]
    return Changes(
        budget=differ("search", ("trials", "time")),
        space=differ("space", space_keys),
        finishing=differ("search", ("tolerance", "refit", "teach")),
    )


def library_versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("bpsearch", "numpy", "numba", "optuna")}
    return libraries | {"python": platform.python_version()}


def describe_settings(settings: Settings, space: Space) -> dict[str, Any]:
    """For the record. The database's address is left out, since it may hold a password."""

    def table(source: Any) -> Any:
        if isinstance(source, str | int | float | None):
            return source
        return str(source) if isinstance(source, Path) else IN_MEMORY

    tables = {key: table(getattr(settings.data, key)) for key in TABLE_KEYS}
    described = settings.model_dump(mode="json", exclude={"database": True, "space": True, "data": set(tables)})
    return described | {"data": tables | described["data"], "space": json.loads(json.dumps(space.describe()))}
