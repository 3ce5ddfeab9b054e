"""A study's data and outcome."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from bpsearch.model.phrases import abridged, counted
from bpsearch.wording.figures import cell, cells_like, class_figures, interval, shortened, table_lines
from bpsearch.wording.networks import layers, trial_lines
from bpsearch.wording.retraining import comparison_lines
from bpsearch.wording.targets import coverage_lines, target_table
from bpsearch.wording.verdict import RIVALS, shortfall, standard_error

if TYPE_CHECKING:
    from bpsearch.model.study.problem import Problem
    from bpsearch.storage.database.results import Row, Study

_NAMES_SHOWN, _TRIALS_SHOWN = 12, 20


def summary_lines(study: Study) -> Iterator[str]:
    """What is said once a search has ended."""
    summary, trials = study.summary(), study.leaderboard()
    if warning := shortfall(study, summary, trials):
        yield from (warning, "")
    yield f"Study {study.name}: {headline(trials, study.seconds)}"
    if not summary["picks"]:
        yield "No trial is complete, so there is no model yet."
        return
    if study.settings["search"]["sampler"] == "grid":
        yield from ("", *trial_lines(summary["metric"], trials[:_TRIALS_SHOWN]))
    yield from ("", *table_lines(*score_table(summary, trials), figures=("validation", "test")), "")
    if summary["targets"]:
        yield from ("Those are means over the targets. Each one's test score, with its 95% interval:", "")
        yield from (*table_lines(*target_table(summary["targets"])), "")
    yield from remarks(study, summary, trials)
    if summary["parent"]:
        yield from ("", *comparison_lines(summary["metric"], summary["parent"]))


def headline(trials: list[Row], seconds: float) -> str:
    states = Counter(trial["state"] for trial in trials)
    parts = "" if states.keys() <= {"complete"} else f" ({', '.join(f'{n:,} {state}' for state, n in states.items())})"
    return f"{counted(len(trials), 'trial')}{parts} in {seconds:,.{0 if seconds >= 10 else 1}f} s"


class ScoreRow(NamedTuple):
    name: str
    model: str
    trial: int | None
    n_parameters: int | None
    validation: str
    test: str
    interval: str


def score_rows(summary: Row, trials: list[Row]) -> Iterator[ScoreRow]:
    """The picks, and then the baselines."""
    rows = summary["picks"] | {name: summary[name] for name in ("linear", *RIVALS) if summary[name]}
    show = cells_like(row.get(key) for row in rows.values() for key in ("validation", "test"))
    units = {trial["trial"]: trial["units"] for trial in trials}
    for name, row in rows.items():
        if name == "baseline":
            model = f"always {shortened(row['prediction'])}"
        elif name == "naive":
            model = shortened(row["prediction"], 50)
        elif row.get("n_bytes"):
            model = f"{row['n_bytes']:,} bytes in C"
        elif row["trial"] is None:
            model = counted(row["n_networks"], "network")
        else:
            model = layers(units[row["trial"]])
        bounds = interval(row.get("test_low"), row.get("test_high"), show)
        scores = show(row["validation"]), show(row.get("test")), bounds
        yield ScoreRow(name, model, row.get("trial"), row.get("n_parameters"), *scores)


def score_table(summary: Row, trials: list[Row]) -> tuple[list[str], list[list[object]]]:
    """Headings and rows. The test's columns are left out where there is no test score."""
    headings = [summary["metric"], "model", "parameters", "validation", "test", "95% interval"]
    shown = 4 if summary["picks"]["best"]["test"] is None else len(headings)
    rows: list[list[object]] = []
    for row in score_rows(summary, trials):
        model = row.model if row.trial is None else f"{row.model} (trial {row.trial})"
        rows.append([row.name, model, row.n_parameters, row.validation, row.test, row.interval])
    return headings[:shown], [row[:shown] for row in rows]


def reading_lines(problem: Problem, list_columns: bool) -> Iterator[str]:
    schema, sizes, reasons = problem.table, problem.sizes, problem.reasons
    yield f"{problem.rows:,} rows. Target: {schema.target}, {problem.head.description}. Metric: {problem.head.metric}."
    for role in ("numeric", "categorical", "text", "date", "exposure", "ignored") if list_columns else ():
        if names := [f"{name} ({reasons[name]})" if name in reasons else name for name in schema.names(role)]:
            yield f"  {role}: {abridged(names, _NAMES_SHOWN)}"
    if problem.folds > 1:
        parts = f"{sizes['train'] + sizes['validation']:,} rows in {problem.folds} validation folds"
    else:
        parts = f"{sizes['train']:,} training rows, {sizes['validation']:,} validation rows"
    yield f"Split ({problem.split}): {parts}, {sizes['test']:,} test rows."
    yield from problem.notes


def remarks(study: Study, summary: Row, trials: list[Row]) -> Iterator[str]:
    problem, picks = study.problem, summary["picks"]
    best, n_test = picks["best"], problem.sizes["test"]
    if problem.sorted_by_target and any(not trial["params"]["shuffle"] for trial in trials):
        yield (
            f"The rows are sorted by {problem.table.target}, and trials without shuffling train on them in that order. "
            "A network then forgets one class as it learns the next. Set shuffle = true under [space]."
        )
    if best["test"] is not None:
        advice = f"Quote the test score ({counted(n_test, 'row')})."
    elif cause := study.findings.get("why_no_test_score"):
        advice = f"The test rows give no score, as {cause}."
    else:
        advice = "There is no test score."
    yield f"Validation scores are optimistic, because the search chose on them. {advice}"
    if problem.head.positive is not None and best["recall"] is not None and (best["test"] is not None or not n_test):
        label, rows = problem.table.labels[problem.head.positive], "test" if n_test else "validation"
        figures = class_figures(best["precision"], best["recall"], best["roc_auc"])
        threshold = 0.5 if best["threshold"] is None else best["threshold"]
        yield f"Best, for {label} on the {rows} rows: {figures}, threshold {cell(threshold)}."
    if summary["coverage"]:
        yield from coverage_lines(summary["coverage"], is_several=len(problem.table.targets) > 1)
    if taught := study.findings.get("taught_on_training_rows", []):
        yield f"Taught by the ensemble, on the training rows alone: {', '.join(taught)}."
    if refitted := [name for name, pick in picks.items() if pick["refit"] and name not in taught]:
        yield f"Trained again on the training and validation rows together: {', '.join(refitted)}."
    network = next((trial for trial in trials if trial["state"] == "complete" and trial["units"]), None)
    if network and (linear := summary["linear"]):
        gain = problem.head.sign * (linear["validation"] - network["score_mean"])
        if gain <= standard_error(network):
            yield "No network is clearly better than the linear model here."
