"""Commands that read the results database."""

import json as json_module
import math
import re
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bpsearch.cli.arguments import Json, Pick, Source, StudyName, TrialNumber, open_source, open_study
from bpsearch.model.errors import InputError
from bpsearch.storage.exports.csv import csv_cell, csv_lines
from bpsearch.storage.files import DEFAULT_DATABASE
from bpsearch.terminal.console import print_json, print_line, print_lines, print_table, say
from bpsearch.wording import describe_model, trial_lines

_TRIALS_SHOWN = 20
Limit = Annotated[int | None, typer.Option("--limit", "-n", min=0, help="0 for all. Default: 20, or all as JSON.")]


def studies(source: Source = DEFAULT_DATABASE, json: Json = False) -> None:
    """List a database's studies, with their best scores."""
    with open_source(source) as (results, _):
        rows = results.studies()
    if json:
        return print_json(rows)
    headings = ["study", "state", "trials", "seconds", "metric", "validation", "test", "created"]
    print_table(headings, ([round(row[key]) if key == "seconds" else row[key] for key in headings] for row in rows))


def leaderboard(
    source: Source,
    name: StudyName = None,
    sort: Annotated[Literal["score", "loss", "parameters", "trial"], typer.Option(help="The order.")] = "score",
    state: Annotated[Literal["complete", "pruned", "failed"] | None, typer.Option(help="Only these trials.")] = None,
    max_parameters: Annotated[int | None, typer.Option(help="Only networks up to this size.")] = None,
    front: Annotated[bool, typer.Option("--front", help="Only trials that are smaller than every better one.")] = False,
    limit: Limit = None,
    json: Json = False,
) -> None:
    """Rank a study's trials by their mean validation score."""
    with open_study(source, name) as study:
        trials = study.leaderboard(sort=sort, state=state, max_parameters=max_parameters, front=front)
    shown = trials[: limit or None]
    if json:
        return print_json(shown)
    if limit is None:
        shown = [t for rank, t in enumerate(trials) if rank < _TRIALS_SHOWN or {"best", "smallest"} & {*t["picks"]}]
    print_lines(trial_lines(study.problem.head.metric, shown))
    if len(shown) < len(trials):
        say(f"{len(shown):,} of {len(trials):,} trials. --limit 0 shows all.")


def show(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A study file, a database or a model file.")],
    pick: Pick = None,
    trial: TrialNumber = None,
    name: StudyName = None,
    json: Json = False,
) -> None:
    """Describe a pick, a trial or a model file."""
    from bpsearch.cli.details import print_model, print_trial
    from bpsearch.storage.exports.model_file import read_model

    if Path(source).suffix.lower() in (".safetensors", ".onnx"):
        if pick or name or trial is not None:
            raise InputError(f"{source} holds one model, so --pick, --trial and --study do not apply.")
        model = read_model(Path(source))
        return print_json(describe_model(model)) if json else print_model(model)
    with open_study(source, name) as study:
        if trial is not None and not pick:
            return (print_json if json else print_trial)(study.trial(trial))
        model = study.model(pick, trial)
        details = None if model.origin["trial"] is None else study.trial(model.origin["trial"])
    if json:
        return print_json(describe_model(model) | {"trial": details})
    print_model(model)
    if details:
        print_line()
        print_trial(details)


def query(
    source: Source,
    sql: Annotated[str, typer.Argument(metavar="SQL", help="Views: leaderboard, networks, curves, picks.")],
    name: Annotated[str | None, typer.Option("--study", help="Only this study's rows.")] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    json: Json = False,
) -> None:
    """Run one read-only SQL statement."""
    from bpsearch.storage.database.query import run_query

    if csv and json:
        raise InputError("Give --csv or --json, not both.")
    with open_source(source) as (results, own_name):
        if not name and not re.search(r"\bstudy\b", sql, re.IGNORECASE):  # Such SQL could not tell studies apart.
            name = own_name
        headings, rows = run_query(results.database, sql, results.study(name).id if name else None)
    if json:
        print_json([dict(zip(headings, map(_json_cell, row), strict=True)) for row in rows])
    elif csv:
        sys.stdout.write(csv_lines(map(_csv_cell, row) for row in (headings, *rows)))
    else:
        print_table(headings, rows)


def _json_cell(value: object) -> object:
    """JSON has no number for infinity."""
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _csv_cell(value: Any) -> str:
    if isinstance(value, list | dict):  # PostgreSQL's driver parses JSON.
        value = json_module.dumps(value)
    return csv_cell(value.hex() if isinstance(value, bytes) else value)
