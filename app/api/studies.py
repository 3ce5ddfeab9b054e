"""Running studies from Python, and reading their results."""

import warnings
from collections.abc import Mapping
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.storage.database.results import Results, Study
from bpsearch.storage.files import DEFAULT_DATABASE, AnyPath
from bpsearch.terminal.progress import Progress


def run(study: AnyPath | Mapping[str, Any], *, restart: bool = False, verbose: bool = False) -> Study:
    """Runs or resumes a study, and returns its stored results.

    `study` is a study file, or a mapping of the same shape, whose tables may be in memory. `restart` discards the
    stored trials first. `verbose` shows progress on standard error. After a KeyboardInterrupt, the same call resumes.
    """
    from bpsearch.search.runner import run_study
    from bpsearch.search.running.observer import Observer
    from bpsearch.search.settings.loading import load_settings

    if not isinstance(study, str | PathLike | Mapping):
        raise InputError(
            f"Expected a study file or a mapping, got a {type(study).__name__}. "
            'For a table, write run({"data": {"train": table, "target": "name"}}).'
        )
    settings = load_settings(study)
    _refuse_ambiguous_target(settings.data.train, settings.data.target)
    with closing(Progress()) if verbose else nullcontext(Observer()) as observer:
        run_study(settings, observer, restart=restart)
    with Results(settings.database) as results:
        stored = results.study(settings.name)
    for warning in () if verbose else stored.problem.warnings:
        warnings.warn(warning, stacklevel=2)
    return stored


def _refuse_ambiguous_target(table: Any, target: str | int) -> None:
    """pandas labels unnamed columns from 0, while positions count from 1."""
    labels = list(table.columns) if hasattr(table, "iloc") and table.ndim == 2 else []
    if isinstance(target, int) and 0 < target <= len(labels) and target in labels and labels[target - 1] != target:
        raise InputError(
            f"data.target: {target} is a position, but also the label of another column. Count from the end: write "
            f"{labels.index(target) - len(labels)} for that one, or {target - 1 - len(labels)} for the position.",
            "data.target",
        )


def open_results(database: AnyPath = DEFAULT_DATABASE) -> Results:
    """Opens a results database, given as a path or a URL, for reading. A study may be running in it."""
    return Results(database if isinstance(database, str) else Path(database))
