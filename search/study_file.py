"""Loads and checks a study's settings, from a TOML file or a mapping of the same shape."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.search.settings import DataSettings, SearchSettings, Settings, SpaceSettings
from bpsearch.storage.database.connection import locate
from bpsearch.storage.files import read_toml

_SECTIONS: dict[str, type[BaseModel]] = {
    "": Settings,
    "data": DataSettings,
    "search": SearchSettings,
    "space": SpaceSettings,
}


def load_settings(source: str | PathLike[str] | Mapping[str, Any]) -> Settings:
    """With paths made absolute: those in a file are relative to it, and those in a mapping to the working folder."""
    if isinstance(source, Mapping):
        return _validate(source, Path(), "")
    path = Path(source)
    return _validate({"name": path.stem} | read_toml(path), path.parent, f"{path}: ")


def _validate(stated: Mapping[str, Any], folder: Path, prefix: str) -> Settings:
    try:
        settings = Settings.model_validate(stated)
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the spelling is the better clue.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        problems: dict[str, str] = {}
        for detail in details:
            problems.setdefault(*_explain(detail))
        raise InputError("\n".join(prefix + problem for problem in problems.values()), next(iter(problems))) from None
    tables = {key: getattr(settings.data, key) for key in ("train", "validation", "test")}
    paths = {
        key: (folder / Path(table).expanduser()).resolve()
        for key, table in tables.items()
        if isinstance(table, PathLike) or (isinstance(table, str) and (key, table) != ("validation", "folds"))
    }
    if isinstance(tables["train"], int | float):
        raise InputError(f"{prefix}data.train: expected the path of a table, got {tables['train']!r}.", "data.train")
    data = settings.data.model_copy(update=paths)
    return settings.model_copy(update={"data": data, "database": locate(settings.database, folder)})


def _explain(detail: ErrorDetails) -> tuple[str, str]:
    """The key at fault, and a sentence about it."""
    location = [str(part) for part in detail["loc"]]
    location = location[: 2 if location and location[0] in _SECTIONS else 1]
    key, kind, got = ".".join(location), detail["type"], detail["input"]
    if kind == "extra_forbidden":
        return key, f"{key} is not a known key.{_nearest_key('.'.join(location[:-1]), location[-1])}"
    if kind == "missing":
        return key, f"{key} is required." if key != "data" else "A [data] section with train and target is required."
    if kind == "model_type":
        return key, f"{key} must be a section, headed [{key}]."
    message = detail["msg"].removeprefix("Value error, ").replace("Input should be", "expected")
    if not message.endswith((".", "?")):
        message += "." if key in _SECTIONS else f", got {got!r}."
    if kind == "literal_error":
        message += did_you_mean(str(got), detail["ctx"]["expected"].split("'")[1::2])
    return key, f"{key}: {message}" if key else message


def _nearest_key(section: str, name: str) -> str:
    for other, model in _SECTIONS.items():
        if name in model.model_fields:
            return f" It belongs {f'under [{other}]' if other else 'at the top, before any section'}."
    valid = _SECTIONS[section].model_fields
    return did_you_mean(name, valid) or f" Expected one of: {', '.join(valid)}."
