"""Arguments that several commands share."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from bpsearch.model.errors import InputError

if TYPE_CHECKING:
    from bpsearch.storage.database.results import Results, Study

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY", help="A study file.")]
Source = Annotated[str, typer.Argument(metavar="SOURCE", help="A study file, or a database's path or URL.")]
StudyName = Annotated[str | None, typer.Option("--study", help="The study, where the database holds several.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON document.")]
Pick = Annotated[str | None, typer.Option("--pick", help="best (the default), ensemble or smallest.")]
TrialNumber = Annotated[int | None, typer.Option("--trial", min=0, help="A trial's number, in place of a pick.")]
CsvOutput = Annotated[Path | None, typer.Option("--output", "-o", help="The CSV file to write, or standard output.")]
Force = Annotated[bool, typer.Option("--force", help="Replace the output file, whatever it holds.")]
Sheet = Annotated[str | None, typer.Option(help="The sheet of an Excel file.")]
Encoding = Annotated[str | None, typer.Option(help="The file's text encoding, such as cp1250.")]


@contextmanager
def open_source(source: str) -> Iterator[tuple[Results, str | None]]:
    """The database, and the study's name if `source` is a study file."""
    from bpsearch.storage.database.connection import locate
    from bpsearch.storage.database.results import Results
    from bpsearch.storage.files import read_toml

    path, database, name = Path(source), source, None
    if path.suffix.lower() == ".toml":
        stated = read_toml(path)
        database, name = stated.get("database", "results.db"), str(stated.get("name", path.stem)).strip()
    with Results(locate(database, path.parent if name else Path())) as results:
        yield results, name


@contextmanager
def open_study(source: str, name: str | None) -> Iterator[Study]:
    with open_source(source) as (results, own_name):
        yield results.study(name or own_name)


def one_of(pick: str | None, trial: int | None) -> tuple[str, int | None]:
    if pick and trial is not None:
        raise InputError("Give --pick or --trial, not both.")
    return pick or "best", trial


@contextmanager
def csv_output(path: Path | None, force: bool, *inputs: Path) -> Iterator[TextIO]:
    """Without `force`, only a file of earlier predictions is replaced."""
    from bpsearch.storage.files import replacing

    if path is None:
        yield sys.stdout
        return
    if path.is_file():
        if any(source.exists() and path.samefile(source) for source in inputs):
            raise InputError(f"{path} is an input of this command. Write to another file.")
        with path.open(encoding="utf-8", errors="replace") as existing:
            headings = existing.readline(100_000).strip().split(",")
        ours = "prediction" in headings and all(
            h.lstrip('"').startswith("probability_") for h in headings[headings.index("prediction") + 1 :]
        )
        if not (force or ours or path.stat().st_size == 0):
            raise InputError(f"{path} exists, and does not hold predictions. Write to another file, or add --force.")
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as file:
        yield file
