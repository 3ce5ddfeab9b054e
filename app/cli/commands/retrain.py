"""The command that trains a study's picks on a new table."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bpsearch.cli.arguments import Json, Restart, Scheduler, Source, StudyName, open_source
from bpsearch.cli.commands.studies import run_and_report

if TYPE_CHECKING:
    from bpsearch.search.settings.keys import Settings

_HELD_OUT = "A fraction or a file, in place of the study's own."


def retrain(
    source: Source,
    table: Annotated[Path, typer.Argument(metavar="TABLE", help="All the rows to learn from, old and new.")],
    new_name: Annotated[str, typer.Option("--name", help="The name of the new study.")],
    name: StudyName = None,
    time: Annotated[str | None, typer.Option("--time", help="Go on searching, up to this total, such as 30s.")] = None,
    test: Annotated[str | None, typer.Option("--test", help=_HELD_OUT)] = None,
    validation: Annotated[str | None, typer.Option("--validation", help=_HELD_OUT)] = None,
    restart: Restart = False,
    scheduler: Scheduler = None,
    json: Json = False,
) -> None:
    """Train a study's picks on a new table, as a new study."""

    def load() -> "Settings":
        from bpsearch.search.retraining.settings import retraining
        from bpsearch.search.settings.loading import load_settings

        with open_source(source) as (results, own_name):
            study = results.study(name or own_name)
        parent = load_settings(source) if study.name == own_name else study
        held_out = {"test": _number_or_text(test), "validation": _number_or_text(validation)}
        return retraining(parent, table, new_name, _number_or_text(time), held_out)

    run_and_report(load, [_without_password(source), "--study", new_name.strip()], restart, scheduler, json)


def _without_password(source: str) -> str:
    from bpsearch.storage.database.address import locate, without_secrets

    return without_secrets(locate(source)) if "://" in source and "@" in source else source


def _number_or_text(text: str | None) -> float | str | None:
    return float(text) if text and text.replace(".", "", 1).isdecimal() else text
