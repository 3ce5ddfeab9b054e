"""Loads and checks a study's settings, from a TOML file or a mapping of the same shape."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from bpsearch.model.errors import InputError, did_you_mean
from bpsearch.search.settings.keys import FOLDS, DataSettings, SearchSettings, Settings, SpaceSettings
from bpsearch.search.settings.messages import complaint
from bpsearch.storage.database.connection import locate
from bpsearch.storage.files import expanded, read_study_file

TABLE_KEYS = ("train", "validation", "test")
_SECTIONS: dict[str, type[BaseModel]] = {
    "": Settings,
    "data": DataSettings,
    "search": SearchSettings,
    "space": SpaceSettings,
}


def load_settings(source: str | PathLike[str] | Mapping[str, Any]) -> Settings:
    """With paths made absolute: those in a file are relative to it, and those in a mapping to the working folder."""
    if isinstance(source, Mapping):
        return _validate(_plain(source), Path(), "")
    path = Path(source)
    stated = read_study_file(path)
    # From Python, a list or a mapping is a table in memory. In a file it is a slip.
    for key in TABLE_KEYS if isinstance(stated.get("data"), dict) else ():
        if not isinstance(got := stated["data"].get(key, ""), str | int | float):
            raise InputError(f"{path}: data.{key}: expected the path of one file, got {got}.", f"data.{key}")
    return _validate(stated, path.parent, f"{path}: ")


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's own. Tables stay as they are."""
    if isinstance(value, Mapping):
        return {
            key: item if key in TABLE_KEYS and hasattr(item, "__len__") else _plain(item) for key, item in value.items()
        }
    if isinstance(value, list):
        return [*map(_plain, value)]
    return value.tolist() if hasattr(value, "tolist") else value


def _validate(stated: Mapping[str, Any], folder: Path, prefix: str) -> Settings:
    try:
        settings = Settings.model_validate(_without_repeated_units(stated))
    except ValidationError as error:
        # A misspelt key also shows as a missing one, and the spelling is the better clue.
        details = sorted(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        problems: dict[str, str] = {}
        for detail in details:
            problems.setdefault(*_explain(detail))
        raise InputError("\n".join(prefix + problem for problem in problems.values()), next(iter(problems))) from None
    data = settings.data.model_copy(update=dict(_paths(settings.data, folder, prefix)))
    return settings.model_copy(update={"data": data, "database": locate(settings.database, folder)})


def _without_repeated_units(stated: Mapping[str, Any]) -> Mapping[str, Any]:
    """A trial's `params` give its layers both as `units` and as the one choice of `shapes`."""
    space = stated.get("space")
    if isinstance(space, Mapping) and "units" in space and space.get("shapes") == [space["units"]]:
        return {**stated, "space": {key: value for key, value in space.items() if key != "units"}}
    return stated


def _paths(data: DataSettings, folder: Path, prefix: str) -> Iterator[tuple[str, Path]]:
    for key in TABLE_KEYS:
        stated, words = getattr(data, key), [FOLDS] if key == "validation" else []
        if not isinstance(stated, str | PathLike) or stated in words:
            continue
        path = (folder / expanded(stated)).resolve()
        if not path.suffix and not path.exists() and (hint := did_you_mean(str(stated), words)):
            raise InputError(f"{prefix}data.{key}: there is no file {path}.{hint}", f"data.{key}")
        yield key, path


def _explain(detail: ErrorDetails) -> tuple[str, str]:
    """The key at fault, and a sentence about it."""
    location = [str(part) for part in detail["loc"]]
    location = location[: 2 if location and location[0] in _SECTIONS else 1]
    key, kind = ".".join(location), detail["type"]
    if kind == "extra_forbidden":
        return key, f"{key} is not a known key.{_nearest_key('.'.join(location[:-1]), location[-1])}"
    if kind == "missing":
        return key, f"{key} is required." if key != "data" else "A [data] section with train and target is required."
    if kind == "model_type":
        return key, f"{key} must be a section, headed [{key}]."
    return key, f"{key}: {complaint(detail)}" if key else complaint(detail)


def _nearest_key(section: str, name: str) -> str:
    places = {
        key: f" It belongs under [{other}]." if other else " It belongs at the top, before any section."
        for other, model in reversed(_SECTIONS.items())
        for key in model.model_fields
    }
    valid = _SECTIONS[section].model_fields
    if name in places:
        return places[name]
    if (near := get_close_matches(name, places, n=1, cutoff=0.8)) and near[0] not in valid:
        return f" Did you mean {near[0]!r}?{places[near[0]]}"
    if hint := did_you_mean(name, valid):
        return hint
    return f" Expected one of: {', '.join(valid)}."
