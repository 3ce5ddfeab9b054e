"""Holds a stored study to the defaults that it began with, which a later version may no longer choose."""

from typing import Any

from bpsearch.model.inputs.schema import INPUT_ROLES
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.problem import Division
from bpsearch.search.settings.keys import Settings
from bpsearch.storage.database.results import Study
from bpsearch.storage.tables.cells import fold

_ROLE_KEYS = {"ignored": "ignore", **{role: role for role in INPUT_ROLES}}
_DIVISION_KEYS = {"split", "group", "order_by", "keep_outliers"}


def pinned(settings: Settings, study: Study) -> Settings:
    """With the study's own value for each key that was unstated then and is unstated now.

    A key that the user has added, changed or removed is left alone, so that the change shows in the identity.
    """
    identity, problem = study.identity, study.problem
    inferred = {
        "data": {
            "task": problem.table.task,
            "positive": identity["data.positive"],
            "validation": problem.division.validation,
            "folds": problem.division.folds,
        },
        "search": {key: identity[f"search.{key}"] for key in ("metric", "networks", "window", "prune", "clip")},
    }
    sections = {}
    for name, values in inferred.items():
        section = getattr(settings, name)
        stated = {key for key in section.model_fields_set if getattr(section, key) is not None}
        stated |= {key for key in values if f"{name}.{key}" in study.stated}
        sections[name] = section.model_copy(update={key: value for key, value in values.items() if key not in stated})
    sections["data"] = sections["data"].model_copy(update=_roles(settings, study))
    return settings.model_copy(update=sections)


def pinned_division(settings: Settings, study: Study) -> Division | None:
    """The study's group, order and wild rows, unless the user has changed a key that governs them."""
    now = settings.data.model_dump(include=_DIVISION_KEYS, exclude_defaults=True)
    is_unchanged = all(now.get(key) == study.stated.get(f"data.{key}") for key in _DIVISION_KEYS)
    return study.problem.division if is_unchanged else None


def pinned_standard(settings: Settings, study: Study) -> dict[str, Any]:
    """A grid's values for the settings that it does not list, without which each of its points would be a new one."""
    if settings.search.sampler != "grid":
        return {}
    # A setting that the study did not know was in effect at the trainer's default.
    then = Hyperparameters().model_dump(exclude={"units"}) | study.settings["space"]
    is_fixed = {name: not isinstance(values, list | dict) for name, values in then.items()}
    return {name: value for name, value in then.items() if is_fixed[name] and f"space.{name}" not in study.stated}


def _roles(settings: Settings, study: Study) -> dict[str, tuple[str, ...]]:
    """The lists of columns by role, with every column added that the user has never named."""
    now, then = settings.data, study.stated
    named = [name for key in _ROLE_KEYS.values() for name in (*getattr(now, key), *then.get(f"data.{key}", ()))]
    named += [name for key in ("group", "weight") for name in (getattr(now, key), then.get(f"data.{key}")) if name]
    folded = set(map(fold, named))
    return {
        key: (*getattr(now, key), *(name for name in study.problem.table.names(role) if fold(name) not in folded))
        for role, key in _ROLE_KEYS.items()
    }
