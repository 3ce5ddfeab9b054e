"""Arguments that several commands share, and what they name."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bpsearch.model.errors import InputError
from bpsearch.storage.files import read_study_file

if TYPE_CHECKING:
    from bpsearch.search.settings.keys import Settings
    from bpsearch.storage.database.results import Results, Study

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")]
Source = Annotated[str, typer.Argument(metavar="SOURCE", help="A study file, or a database's path or URL.")]
StudyName = Annotated[str | None, typer.Option("--study", help="The study, where the database holds several.")]
Restart = Annotated[bool, typer.Option("--restart", help="Discard the study's stored trials first.")]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Train on the Dask cluster at this address.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Pick = Annotated[str | None, typer.Option("--pick", help="best (the default), ensemble, smallest or shrunk.")]
TrialNumber = Annotated[int | None, typer.Option("--trial", min=0, help="A trial's number, in place of a pick.")]
CsvOutput = Annotated[Path | None, typer.Option("--output", "-o", help="A CSV file. Default: standard output.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file, whatever it holds.")]


@contextmanager
def open_source(source: str) -> Iterator[tuple[Results, str | None]]:
    """The database, and the study's name if `source` is a study file."""
    from bpsearch.storage.database.connection import locate
    from bpsearch.storage.database.results import Results

    path, database, folder, name = Path(source), source, Path(), None
    if _is_study_file(source):
        stated = read_study_file(path)
        database, folder, name = stated["database"], path.parent, str(stated["name"]).strip()
    with Results(locate(database, folder)) as results:
        yield results, name


@contextmanager
def open_study(source: str, name: str | None) -> Iterator[Study]:
    """A study file stands for the stored study only while it says what that was run with."""
    with open_source(source) as (results, own_name):
        study = results.study(name or own_name)
        if study.name == own_name:
            _refuse_edited(source, study)
        yield study


def study_with_settings(source: str, name: str | None) -> tuple[Study, Settings]:
    """For a command that reads the study's tables again. A retrained study has no file, but its settings are stored."""
    from bpsearch.search.retraining.settings import stated_for
    from bpsearch.search.settings.loading import load_settings

    with open_source(source) as (results, own_name):
        study = results.study(name or own_name)
    return study, load_settings(source if study.name == own_name else stated_for(study))


def files_of(source: str, study: Study) -> list[Path]:
    """The source and the study's tables, where they were and where they are, which no output may replace."""
    sections = [study.settings["data"]]
    if _is_study_file(source):
        sections.append(read_study_file(Path(source)).get("data", {}))
    tables = [data.get(key) for data in sections for key in ("train", "validation", "test")]
    return [Path(source), *(Path(source).parent / table for table in tables if isinstance(table, str))]


def _is_study_file(source: str) -> bool:
    return Path(source).suffix.lower() == ".toml"


def _refuse_edited(path: str, study: Study) -> None:
    from bpsearch.search.settings.edits import edits
    from bpsearch.search.settings.loading import load_settings

    try:
        changes = list(edits(load_settings(path), study))
    except InputError as error:
        changes = str(error).splitlines()
    if changes:
        listed = "".join(f"\n  {change}" for change in changes)
        raise InputError(
            f"{path} does not describe the stored study {study.name!r}, which was run with other settings or data:"
            f"{listed}\nFor results that match it, first do: bpsearch run {shlex.quote(path)}\n"
            f"For the stored ones, put this in its place: {shlex.join([study.database.name, '--study', study.name])}"
        )
