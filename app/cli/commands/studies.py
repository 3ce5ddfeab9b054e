"""Commands that work from a study's data."""

import os
import shlex
import sys
from collections.abc import Callable
from contextlib import closing
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bpsearch.cli.arguments import (
    CsvOutput,
    Force,
    Json,
    Pick,
    Restart,
    Scheduler,
    Source,
    StudyFile,
    StudyName,
    open_source,
    study_with_settings,
)
from bpsearch.cli.csv_output import write_csv
from bpsearch.cli.reading import FORM_OPTIONS, ROLE_OPTIONS, takes
from bpsearch.model.errors import InputError
from bpsearch.model.phrases import counted
from bpsearch.signals import interrupt_deadline
from bpsearch.storage.files import replacing
from bpsearch.terminal.console import print_json, print_line, print_table
from bpsearch.terminal.progress import Progress, say_reading
from bpsearch.wording import reading_lines

if TYPE_CHECKING:
    from bpsearch.search.settings.keys import Settings


@takes(ROLE_OPTIONS | FORM_OPTIONS)
def init(
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="The table to learn from.")],
    targets: Annotated[
        list[str],
        typer.Option("--target", metavar="<str>", help="A column to predict, by name or position. May repeat."),
    ],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Default: the table's name, as .toml, here.")
    ] = None,
    **reading: Any,
) -> None:
    """Write a commented study file for a table."""
    from bpsearch.search.preparation import Preparation
    from bpsearch.search.settings.loading import load_settings
    from bpsearch.search.settings.template import study_template

    targets = list(dict.fromkeys(targets))
    output = output or Path(f"{Path(table.name.removesuffix('.gz')).stem}.toml")
    if output.exists():
        raise InputError(f"{output} exists already. Edit it, or write to another file with -o.")
    if output.suffix != ".toml":
        raise InputError(f"A study file's name ends in .toml, but got {output}.")
    problem = Preparation(load_settings({"data": {"train": table, "target": targets} | reading})).problem
    train = as_seen_from(output.resolve().parent, table, table.resolve())
    by_position = not problem.table.named and all(target.lstrip("-").isdigit() for target in targets)
    written = [*map(int, targets)] if by_position else problem.table.targets
    text = study_template(train.as_posix(), written if len(written) > 1 else written[0], problem, reading)
    with replacing(output) as draft:
        draft.write_text(text, "utf-8")
    say_reading(problem)
    print_line(f"Wrote {output}. Next: bpsearch run {shlex.quote(str(output))}")


def as_seen_from(folder: PurePath, typed: PurePath, found: PurePath) -> PurePath:
    """A relative path, unless the table was named by a full one outside the folder, or is on another drive."""
    if typed.is_absolute() and not typed.is_relative_to(folder):
        return typed
    return PurePath(os.path.relpath(found, folder)) if found.drive == folder.drive else found


def check(study: StudyFile, json: Json = False) -> None:
    """Show how the data is read and split, without training."""
    from bpsearch.search.preparation import Preparation
    from bpsearch.search.settings.loading import load_settings

    problem = Preparation(load_settings(study)).problem
    if json:
        return print_json(problem.describe())
    print_table(
        ["column", "role", "missing", ""],
        ([c["name"], c["role"], c["missing"], c["reason"] or c["date_format"]] for c in problem.describe()["columns"]),
    )
    print_line()
    for line in reading_lines(problem, list_columns=False):
        print_line(line)
    for warning in problem.warnings:
        print_line(f"Warning: {warning}", "yellow")


def run(study: StudyFile, restart: Restart = False, scheduler: Scheduler = None, json: Json = False) -> None:
    """Run a study, or resume it."""

    def load() -> "Settings":
        from bpsearch.search.settings.loading import load_settings

        return load_settings(study)

    run_and_report(load, [str(study)], restart, scheduler, json)


def run_and_report(
    load: Callable[[], "Settings"], source: list[str], restart: bool, scheduler: str | None, json: bool
) -> None:
    """`source` is the arguments by which later commands name the study."""
    progress = Progress()
    with interrupt_deadline(progress.interrupted), closing(progress):
        try:
            settings = load()  # A mistake in the file is reported before the slow imports.

            from bpsearch.search.runner import run_study

            run_study(settings, progress, restart=restart, scheduler=scheduler)
        except KeyboardInterrupt:
            progress.interrupted()
            if progress.has_started:
                _print_outcome(settings, source, json)
            raise
    _print_outcome(settings, source, json)


def _print_outcome(settings: "Settings", source: list[str], json: bool) -> None:
    from bpsearch.cli.details import print_summary
    from bpsearch.storage.database.results import Results

    with Results(settings.database) as results:
        stored = results.study(settings.name)
        if json:
            print_json(stored.summary())
        elif stored.picks():
            print_summary(stored, shlex.join(source))


def audit(
    source: Source, name: StudyName = None, output: CsvOutput = None, pick: Pick = None, force: Force = False
) -> None:
    """Write the test rows with a pick's predictions, as CSV."""
    from bpsearch.predicting import audited_rows
    from bpsearch.search.settings.loading import TABLE_KEYS

    study, settings = study_with_settings(source, name)
    tables = [getattr(settings.data, key) for key in TABLE_KEYS]
    inputs = Path(source), *(table for table in tables if isinstance(table, Path))
    write_csv(output, audited_rows(settings, study, pick), force, *inputs)


def delete(
    source: Source,
    name: StudyName = None,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask.")] = False,
) -> None:
    """Remove a study, with its trials and models."""
    from bpsearch.storage.database.removal import remove_study

    with open_source(source) as (results, own_name):
        study = results.study(name or own_name)
        what = f"study {study.name!r} and its {counted(study.summary()['trials'], 'trial')}"
        if not yes:
            print(f"Delete {what}? This cannot be undone. [y/N] ", end="", file=sys.stderr, flush=True)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise InputError("Nothing was deleted. Answer y, or add --yes.")
        remove_study(study.database, study.name)
    print_line(f"Deleted {what}.")
