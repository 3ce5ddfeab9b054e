"""What `run` says before a search, and after it."""

import math
import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from bpsearch.cli.console import abridged, cell, class_figures, counted, print_line, print_table, shape
from bpsearch.cli.details import print_trials
from bpsearch.storage.database.records import Problem
from bpsearch.storage.database.results import Row, Study

_NAMES_SHOWN = 12
_TRIALS_SHOWN = 20


def reading_lines(problem: Problem, list_columns: bool) -> Iterator[str]:
    schema, sizes, reasons = problem.table, problem.sizes, problem.reasons
    task = f"classification of {len(schema.labels)} classes" if schema.labels else "regression"
    yield f"{problem.rows:,} rows. Target: {schema.target}, {task}. Metric: {problem.objective.metric}."
    for role in ("numeric", "categorical", "date", "ignored") if list_columns else ():
        if names := [f"{name} ({reasons[name]})" if name in reasons else name for name in schema.names(role)]:
            yield f"  {role}: {abridged(names, _NAMES_SHOWN)}"
    if problem.folds > 1:
        parts = f"{sizes['train'] + sizes['validation']:,} rows in {problem.folds} validation folds"
    else:
        parts = f"{sizes['train']:,} training rows, {sizes['validation']:,} validation rows"
    yield f"Split ({problem.split}): {parts}, {sizes['test']:,} test rows."
    yield from problem.notes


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


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{cell(low)} to {cell(high)}"


def remarks(study: Study, picks: dict[str, Row], trials: list[Row]) -> Iterator[str]:
    problem, best = study.problem, picks["best"]
    n_test = problem.sizes["test"]
    advice = "There is no test score." if best["test"] is None else f"Quote the test score ({counted(n_test, 'row')})."
    yield f"Validation scores are optimistic, because the search chose on them. {advice}"
    if problem.objective.positive is not None and best["recall"] is not None:
        label, rows = problem.table.labels[problem.objective.positive], "test" if n_test else "validation"
        figures = class_figures(best["precision"], best["recall"], best["roc_auc"])
        threshold = 0.5 if best["threshold"] is None else best["threshold"]
        yield f"Best, for {label} on the {rows} rows: {figures}, threshold {cell(threshold)}."
    if refitted := [name for name, pick in picks.items() if pick["refit"]]:
        yield f"Trained again on the training and validation rows together: {', '.join(refitted)}."
    complete = [trial for trial in trials if trial["state"] == "complete"]
    linear, network = (next((t for t in complete if bool(t["units"]) == deep), None) for deep in (False, True))
    if linear and network:
        gain = problem.objective.sign * (linear["score_mean"] - network["score_mean"])
        if gain <= network["score_std"] / math.sqrt(network["n_networks"]):
            yield "No network is clearly better than the linear model here."
