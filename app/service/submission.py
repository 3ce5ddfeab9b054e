"""Confines a submitted study to its own uploads and to the service's limits."""

import json
import tomllib
from collections.abc import Collection, Mapping
from pathlib import PurePosixPath
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.predicting import reading_options
from bpsearch.search.retraining.settings import stated_for
from bpsearch.search.settings.keys import FOLDS
from bpsearch.search.settings.loading import TABLE_KEYS, load_settings
from bpsearch.search.shrinking.request import Request
from bpsearch.service.limits import Limits, Refusal
from bpsearch.service.uploads import Upload
from bpsearch.storage.database.queue import Entry
from bpsearch.storage.database.results import Study
from bpsearch.storage.machine import usable_cores
from bpsearch.storage.tables.options import FORM_KEYS, ReadOptions

_ANY_DATA = {"train": "table", "target": 1}
"""Lets `[search]` be checked by itself."""


def parse_settings(text: str, limits: Limits) -> dict[str, Any]:
    """A study file's text, or the same as JSON."""
    if len(text) > limits.settings_characters:
        raise Refusal(413, f"The settings take at most {limits.settings_characters:,} characters.", "settings")
    text = text.removeprefix("\ufeff")
    try:
        stated = json.loads(text) if text.lstrip().startswith("{") else tomllib.loads(text)
        json.dumps(stated, ensure_ascii=False, default=str).encode()  # JSON can spell half of a character.
    except (ValueError, RecursionError) as error:
        raise InputError(f"The settings are neither a study file nor JSON: {error}.", "settings") from None
    return dict(stated)


def check_search(text: str, limits: Limits) -> None:
    """Of the settings, `[search]` holds the limits and needs no table, so it can be judged before one arrives."""
    within_limits({"data": _ANY_DATA, "search": parse_settings(text, limits).get("search", {})}, limits)


def extended_time(used: float, more: str | float, limits: Limits) -> float:
    """The total that lets a study, which has `used` some seconds, search for `more`."""
    total = used + (load_settings({"data": _ANY_DATA, "search": {"time": more}}).search.time or 0)
    if total > limits.seconds:
        left = max(int(limits.seconds - used), 0)
        message = f"This service allows a study {limits.seconds:,} s in all, and this one has {left:,} s left."
        raise InputError(message, "more_time")
    return total


def shrinking_request(max_size: str | int, time: str | float | None, limits: Limits) -> Request:
    request = Request.checked(max_size, time)
    if time is not None and request.time > limits.seconds:
        raise InputError(f"The time: this service allows at most {limits.seconds:,} s.", "time")
    return request.model_copy(update={"time": min(request.time, limits.seconds)})


def retraining_settings(parent: Study, name: str | None, time: str | None, uploaded: Collection[str]) -> dict[str, Any]:
    """The parent's, but for the keys of `[data]` whose tables are `uploaded`. Without `time`, nothing is searched."""
    stated = stated_for(parent)
    del stated["database"], stated["name"]
    stated["data"] = {key: value for key, value in stated["data"].items() if key not in uploaded}
    stated["search"] |= {"trials": None, "time": time}
    return stated | {"parent": parent.name} | ({"name": name} if name else {})


def file_form(stated: Mapping[str, Any]) -> ReadOptions:
    data = stated["data"] if isinstance(stated.get("data"), dict) else {}
    return reading_options({key: data[key] for key in FORM_KEYS if key in data}, "data.{}".format)


def make_entry(stated: dict[str, Any], tables: Mapping[str, Upload], limits: Limits) -> Entry:
    """`tables` is by key of `[data]`."""
    if "database" in stated:
        raise InputError("database is the service's to choose. Leave it out.", "database")
    data = stated.get("data", {})
    if isinstance(data, dict):
        data = data | {
            key: _own_table(key, data.get(key), tables) for key in TABLE_KEYS if key in data or key in tables
        }
    name = PurePosixPath(tables["train"].name.removesuffix(".gz")).stem or "study"
    settings = within_limits({"name": name} | stated | {"data": data}, limits)
    if "/" in settings["name"] or settings["name"] in (".", ".."):
        raise InputError("name is part of the study's address, so it cannot hold a slash or be only dots.", "name")
    return Entry(settings["name"], settings, {table.stored: table.name for table in tables.values()})


def within_limits(stated: dict[str, Any], limits: Limits) -> dict[str, Any]:
    """The checked settings, with a time and a number of workers that the service allows."""
    settings = load_settings(stated)
    search, (trials, seconds) = dict(stated.get("search", {})), settings.search.budget
    if (settings.search.time or 0) > limits.seconds:
        raise InputError(f"search.time: this service allows at most {limits.seconds:,} s.", "search.time")
    only_retrains = settings.parent and not (settings.search.trials or settings.search.time)
    if not only_retrains:
        search |= {"time": min(seconds, limits.seconds), "trials": None if trials == float("inf") else trials}
    if settings.search.workers:
        search["workers"] = min(settings.search.workers, usable_cores())
    return stated | {"name": settings.name, "search": search}


def _own_table(key: str, stated: Any, tables: Mapping[str, Upload]) -> Any:
    if table := tables.get(key):
        if stated in (None, table.name):
            return table.stored
        advice = f"Leave it out, or give {table.name!r}."
    elif stated is None or isinstance(stated, int | float) or (key, stated) == ("validation", FOLDS):
        return stated
    else:
        advice = f"Upload that table as the field {key}."
    raise InputError(f"data.{key}: a submitted study can name only its own uploads. {advice}", f"data.{key}")
