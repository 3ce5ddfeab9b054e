"""Notices that a study file no longer describes the stored study of its name. The tables need not be there."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bpsearch.search.settings.keys import Settings
from bpsearch.search.settings.loading import TABLE_KEYS
from bpsearch.storage.database.results import Study

_BUDGET_KEYS = {"trials", "time", "workers"}


def stated_keys(settings: Settings) -> dict[str, Any]:
    """By study key, as JSON, what departs from the defaults and bears on the models."""
    unrelated: Any = {"name": True, "database": True, "space": True, "data": set(TABLE_KEYS), "search": _BUDGET_KEYS}
    stated = settings.model_dump(exclude_defaults=True, exclude=unrelated)
    stated["space"] = {name: dimension.describe() for name, dimension in settings.space if dimension}
    for key in TABLE_KEYS:
        source, default = getattr(settings.data, key), type(settings.data).model_fields[key].default
        if not isinstance(source, str | int | float | None):
            stated.setdefault("data", {})[key] = _table(source)
        elif source != default:
            stated.setdefault("data", {})[key] = source
    return dict(json.loads(json.dumps(by_study_key(stated))))


def by_study_key(settings: dict[str, Any]) -> dict[str, Any]:
    """Turns sections into keys such as `data.target`."""
    flat: dict[str, Any] = {}
    for name, value in settings.items():
        flat |= {f"{name}.{key}": each for key, each in value.items()} if isinstance(value, dict) else {name: value}
    return flat


def edits(settings: Settings, study: Study) -> Iterator[str]:
    """A line for each key that has changed since the study was last run."""
    stated = stated_keys(settings)
    for key in study.stated | stated:
        was, now = study.stated.get(key), stated.get(key)
        if _is_table(was) and _is_table(now):
            yield from _table_edits(key, study.stated[key], stated[key])
        elif was != now and not _was_in_effect(key, now, study):
            yield f"{key}: was {_shown(was)}, is now {_shown(now)}"


def _table(source: Any) -> dict[str, str]:
    if not isinstance(source, Path):
        return {"file": "(in memory)"}
    if not source.is_file():
        return {"file": source.name}
    with source.open("rb") as file:
        return {"file": source.name, "digest": hashlib.file_digest(file, "sha256").hexdigest()}


def _is_table(value: Any) -> bool:
    return isinstance(value, dict) and "file" in value


def _table_edits(key: str, was: dict[str, str], now: dict[str, str]) -> Iterator[str]:
    """A table is known by its contents where they can be compared, and otherwise by its name."""
    mark = "digest" if "digest" in was and "digest" in now else "file"
    if was[mark] == now[mark]:
        return
    if was["file"] == now["file"]:
        yield f"{key}: the contents of {_shown(now)} have changed"
    else:
        yield f"{key}: was {_shown(was)}, is now {_shown(now)}"


def _was_in_effect(key: str, value: Any, study: Study) -> bool:
    """Whether a key only spells out what was inferred, as when a comment that `init` wrote is taken in."""
    if value is None:
        return False
    role = {"data.ignore": "ignored"}.get(key, key.removeprefix("data."))
    having_role = {column.name for column in study.problem.table.columns if column.role == role}
    if having_role and isinstance(value, list):
        return set(study.stated.get(key, ())) <= set(value) <= having_role
    return key not in study.stated and value in (study.identity.get(key), by_study_key(study.settings).get(key))


def _shown(value: Any) -> str:
    if value is None:
        return "not set"
    return json.dumps(value["file"] if _is_table(value) else value, ensure_ascii=False)
