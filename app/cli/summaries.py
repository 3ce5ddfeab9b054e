"""What `run` says once a search has ended."""

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bpsearch.cli.console import print_line, print_table
from bpsearch.cli.details import print_trials
from bpsearch.storage.database.results import Row, Study
from bpsearch.storage.phrases import counted
from bpsearch.wording import interval, remarks, shape

_TRIALS_SHOWN = 20


def print_summary(study: Study, source: str) -> None:
    summary, trials = study.summary(), study.leaderboard()
    metric, picks = summary["metric"], summary["picks"]
    states = ", ".join(f"{n:,} {state}" for state, n in Counter(trial["state"] for trial in trials).items())
    print_line(f"\nStudy {study.name}: {counted(len(trials), 'trial')} ({states}) in {study.seconds:.0f} s\n", "bold")
    if study.settings["search"]["sampler"] == "grid":
        print_trials(metric, trials[:_TRIALS_SHOWN])
        print_line()
    headings = [metric, "model", "parameters", "validation", "test", "95% interval"]
    shown = 4 if picks["best"]["test"] is None else len(headings)
    print_table(headings[:shown], (row[:shown] for row in _model_rows(summary, trials)))
    print_line()
    for remark in remarks(study, picks, trials):
        print_line(remark)
    source = shlex.quote(source)
    print_line(f"\nNext: bpsearch leaderboard {source}")
    print_line(f"      bpsearch export {source} -o model.safetensors    (add --pick ensemble or --pick smallest)")


def _model_rows(summary: Row, trials: list[Row]) -> Iterator[list[Any]]:
    shapes = {trial["trial"]: f"{shape(trial['units'])} (trial {trial['trial']})" for trial in trials}
    for name, pick in summary["picks"].items():
        model = shapes.get(pick["trial"]) or counted(pick["n_networks"], "network")
        yield [name, model, pick["n_parameters"], *_scores(pick)]
    if linear := summary["linear"]:
        yield ["linear", f"no hidden layer (trial {linear['trial']})", None, *_scores(linear)]
    if baseline := summary["baseline"]:
        yield ["baseline", f"always {baseline['prediction']}", None, *_scores(baseline)]


def _scores(row: Row) -> list[Any]:
    return [row["validation"], row.get("test"), interval(row.get("test_low"), row.get("test_high"))]
