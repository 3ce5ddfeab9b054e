"""Commands that read the results database."""

import csv as csv_module
import json as json_module
import sys
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from bpsearch.cli.arguments import Json, Pick, Source, StudyName, TrialNumber, one_of, open_source, open_study
from bpsearch.cli.console import print_json, print_line, print_table, say
from bpsearch.model.errors import InputError


def studies(source: Source = "results.db", json: Json = False) -> None:
    """List the studies in a database, with the scores of each one's best network."""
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
    limit: Annotated[
        int | None, typer.Option("--limit", "-n", min=0, help="0 for all. Default: 20, or all as JSON.")
    ] = None,
    json: Json = False,
) -> None:
    """Rank a study's trials by their mean validation score, with the picks marked."""
    from bpsearch.cli.summaries import print_trials

    with open_study(source, name) as study:
        trials = study.leaderboard(sort=sort, state=state, max_parameters=max_parameters, front=front)
        limit = (0 if json else 20) if limit is None else limit
        shown = trials[:limit] if limit else trials
        if json:
            return print_json(shown)
        print_trials(
            study,
            shown
            + [trial for trial in trials[len(shown) :] if {"best", "smallest"} & {*trial["picks"]} and limit == 20],
        )
        if len(shown) < len(trials):
            say(f"The first {len(shown)} of {len(trials):,} trials. --limit 0 shows all.")


def show(
    source: Annotated[str, typer.Argument(metavar="SOURCE", help="A study file, a database or a model file.")],
    pick: Pick = None,
    trial: TrialNumber = None,
    name: StudyName = None,
    json: Json = False,
) -> None:
    """Describe a pick, a trial or a model file."""
    from bpsearch.cli.summaries import describe_model, print_model, print_trial
    from bpsearch.storage.model_file import read_model

    if Path(source).suffix.lower() in (".safetensors", ".onnx"):
        model = read_model(Path(source))
        return print_json(describe_model(model)) if json else print_model(model)
    pick, trial = one_of(pick, trial)
    with open_study(source, name) as study:
        if trial is not None:
            return print_json(study.trial(trial)) if json else print_trial(study.trial(trial))
        model = study.model(pick)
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
    name: Annotated[str | None, typer.Option("--study", hidden=True)] = None,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    json: Json = False,
) -> None:
    """Run one read-only SQL statement on the whole database."""
    from bpsearch.storage.database.query import run_query
    from bpsearch.storage.formulas import escape_cell

    if csv and json:
        raise InputError("Give --csv or --json, not both.")
    with open_source(source) as (results, _):
        headings, rows = run_query(results.database, sql)
    if json:
        print_json([dict(zip(headings, row, strict=True)) for row in rows])
    elif csv:

        def text(value: Any) -> Any:
            value = json_module.dumps(value) if isinstance(value, list | dict) else value
            return escape_cell(value) if isinstance(value, str) else value.hex() if isinstance(value, bytes) else value

        csv_module.writer(sys.stdout, lineterminator="\n").writerows(map(text, row) for row in (headings, *rows))
    else:
        print_table(headings, rows)
