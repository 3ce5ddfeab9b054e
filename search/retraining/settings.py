"""The settings of a retrained study: those of its parent, with another table, name and budget."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.search.identity import IN_MEMORY
from bpsearch.search.settings.keys import Settings
from bpsearch.search.settings.loading import TABLE_KEYS, load_settings
from bpsearch.storage.database.results import Study
from bpsearch.storage.tables import Source


def stated_for(study: Study) -> dict[str, Any]:
    """What the study was last run with, in the shape of a study file. Tables that were in memory are absent."""
    stated: dict[str, Any] = {"name": study.name, "database": study.database.url, "data": {}, "search": {}, "space": {}}
    for key, value in study.stated.items():
        section, _, name = key.rpartition(".")
        (stated[section] if section else stated)[name] = value
    for key in TABLE_KEYS:
        stated["data"][key] = _where_now(study.settings["data"][key], study.database.path)
    stated["data"] = {key: value for key, value in stated["data"].items() if value != IN_MEMORY}
    stated["search"]["workers"] = study.settings["search"]["workers"]
    return stated


def retraining(
    parent: Study | Settings, table: Source, name: str, time: float | str | None, held_out: Mapping[str, Any]
) -> Settings:
    """`held_out` may have new values for the keys `validation` and `test`. Without `time`, nothing is searched."""
    stated = stated_for(parent) if isinstance(parent, Study) else _as_stated(parent)
    stated["data"] |= {"train": table} | {key: value for key, value in held_out.items() if value is not None}
    stated["search"] |= {"trials": None, "time": time}
    if name.strip() == parent.name:
        raise InputError(f"The new study needs a name of its own, so that {parent.name!r} stays as it is.", "name")
    return load_settings(stated | {"name": name, "parent": parent.name})


def _where_now(table: Any, database: Path | None) -> Any:
    """A table may have moved along with the database that it lay beside."""
    if not (isinstance(table, str) and database) or Path(table).exists():
        return table
    beside = database.parent / Path(table).name
    return beside if beside.is_file() else table


def _as_stated(settings: Settings) -> dict[str, Any]:
    def stated(record: Any) -> dict[str, Any]:
        return {key: getattr(record, key) for key in record.model_fields_set}

    return stated(settings) | {key: stated(getattr(settings, key)) for key in ("data", "search", "space")}
