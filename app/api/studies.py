"""Running studies from Python, and reading their results."""

from collections.abc import Mapping
from contextlib import closing, nullcontext
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpsearch.api.notebook import NotebookProgress, study_html
from bpsearch.api.warnings import warn
from bpsearch.model.errors import InputError
from bpsearch.storage.database import results
from bpsearch.storage.files import DEFAULT_DATABASE, AnyPath
from bpsearch.terminal.console import err
from bpsearch.terminal.progress import Progress
from bpsearch.wording import plain, shortfall, summary_lines

if TYPE_CHECKING:
    from bpsearch.search.settings.keys import Settings
    from bpsearch.storage.tables import Source


class Study(results.Study):
    """One study's results, which print as its summary and, in a notebook, with its report."""

    def __repr__(self) -> str:
        return f"<Study {self.name!r} of {self.problem.table.target!r}: {self.state}, {self.seconds:,.1f} s>"

    def __str__(self) -> str:
        return plain("\n".join(summary_lines(self)))

    def _repr_pretty_(self, printer: Any, _cycle: bool) -> None:
        printer.text(str(self))

    def _repr_html_(self) -> str:
        return study_html(self)

    def retrain(
        self,
        table: "Source",
        *,
        name: str,
        time: float | str | None = None,
        test: Any = None,
        validation: Any = None,
        restart: bool = False,
        verbose: bool | None = None,
    ) -> "Study":
        """Trains the picks' configurations on `table`, as a new study of this `name`, and returns that.

        `time` goes on searching, up to that total. `test` and `validation` replace those keys of this study.
        """
        from bpsearch.search.retraining.settings import retraining

        return _run(retraining(self, table, name, time, {"test": test, "validation": validation}), restart, verbose)


class Results(results.Results):
    """A results database."""

    def study(self, name: str | None = None) -> Study:
        """The name may be left out where the database holds one study."""
        return Study(self.database, self._study_row(name))

    def __repr__(self) -> str:
        return f"<Results in {self.database.name}>"


def run(study: AnyPath | Mapping[str, Any], *, restart: bool = False, verbose: bool | None = None) -> Study:
    """Runs or resumes a study, and returns its stored results.

    `study` is a study file, or a mapping of the same shape, whose tables may be in memory. `restart` discards the
    stored trials first. `verbose` shows progress, as a notebook does by default. After a KeyboardInterrupt, the same
    call resumes.
    """
    from bpsearch.search.settings.loading import load_settings

    if not isinstance(study, str | PathLike | Mapping):
        raise InputError(
            f"Expected a study file or a mapping, got a {type(study).__name__}. "
            'For a table, write run({"data": {"train": table, "target": "name"}}).'
        )
    return _run(load_settings(study), restart, verbose)


def _run(settings: "Settings", restart: bool, verbose: bool | None) -> Study:
    from bpsearch.search.runner import run_study
    from bpsearch.search.running.observer import Observer

    targets = settings.data.target
    for target in targets if isinstance(targets, list) else [targets]:
        _refuse_ambiguous_target(settings.data.train, target)
    is_shown = err.is_jupyter if verbose is None else verbose
    display = NotebookProgress if err.is_jupyter else Progress
    with closing(display()) if is_shown else nullcontext(Observer()) as observer:
        run_study(settings, observer, restart=restart)
    with Results(settings.database) as opened:
        stored = opened.study(settings.name)
    for note in () if is_shown else (*stored.problem.omissions, *stored.problem.warnings):
        warn(note)
    if doubt := shortfall(stored, stored.summary(), stored.leaderboard()):
        warn(doubt)
    return stored


def shrink(
    study: AnyPath | Mapping[str, Any] | results.Study,
    max_size: int | str,
    *,
    time: float | str | None = None,
    verbose: bool | None = None,
) -> Study:
    """Adds the pick `shrunk` to a study that has been run: the best network whose C export fits `max_size`.

    `study` is what `run` was given or, if its tables are files, what `run` returned. `max_size` is bytes, or a text
    such as "16kB". `time` is 20 s by default. After a KeyboardInterrupt, the best network so far is stored.
    """
    from bpsearch.search.retraining.settings import stated_for
    from bpsearch.search.running.observer import Observer
    from bpsearch.search.settings.loading import load_settings
    from bpsearch.search.shrinking.request import Request
    from bpsearch.search.shrinking.shrink import shrink_study

    request = Request.checked(max_size, time)
    if isinstance(study, results.Study):
        study = stated_for(study)
        if "train" not in study["data"]:
            raise InputError("This study's table was in memory. Give shrink the mapping that run was given.")
    settings = load_settings(study)
    is_shown = err.is_jupyter if verbose is None else verbose
    shrink_study(settings, request.max_size, request.time, Progress() if is_shown else Observer())
    with Results(settings.database) as opened:
        return opened.study(settings.name)


def _refuse_ambiguous_target(table: Any, target: object) -> None:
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
