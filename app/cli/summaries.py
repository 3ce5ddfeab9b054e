"""Results in words and tables."""

import math
import shlex
from collections.abc import Iterator
from typing import Any

from bpsearch.cli.console import cell, class_figures, counted, print_line, print_table, shape
from bpsearch.model.model import Model
from bpsearch.storage.database.records import Problem
from bpsearch.storage.database.results import Row, Study

_NAMES_SHOWN = 12


def reading_lines(problem: Problem, list_columns: bool) -> Iterator[str]:
    schema, sizes = problem.table, problem.sizes
    task = f"classification of {len(schema.labels)} classes" if schema.labels else "regression"
    yield f"{problem.rows:,} rows. Target: {schema.target}, {task}. Metric: {problem.objective.metric}."
    for role in ("numeric", "categorical", "date", "ignored") if list_columns else ():
        if names := [
            f"{name} ({problem.reasons[name]})" if name in problem.reasons else name for name in schema.names(role)
        ]:
            more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
            yield f"  {role}: {', '.join(names[:_NAMES_SHOWN])}{more}"
    if problem.folds > 1:
        parts = f"{sizes['train'] + sizes['validation']:,} rows in {problem.folds} validation folds"
    else:
        parts = f"{sizes['train']:,} training rows, {sizes['validation']:,} validation rows"
    yield f"Split ({problem.split}): {parts}, {sizes['test']:,} test rows."
    yield from problem.notes


def print_summary(study: Study, source: str) -> None:
    summary, trials = study.summary(), study.leaderboard()
    picks, baseline, linear = summary["picks"], summary["baseline"], summary["linear"]
    states = ", ".join(
        f"{n} {s}" for s in ("complete", "pruned", "failed") if (n := sum(t["state"] == s for t in trials))
    )
    print_line(f"\nStudy {study.name}: {counted(len(trials), 'trial')} ({states}) in {study.seconds:.0f} s\n", "bold")
    if study.settings["search"]["sampler"] == "grid":
        print_trials(study, trials[:20])
        print_line()

    units = {trial["trial"]: trial["units"] for trial in trials}
    rows = [
        [
            name,
            counted(p["n_networks"], "network")
            if p["trial"] is None
            else f"{shape(units[p['trial']])} (trial {p['trial']})",
            p["n_parameters"],
            *_scores(p),
        ]
        for name, p in picks.items()
    ]
    rows += [["linear", f"no hidden layer (trial {linear['trial']})", None, *_scores(linear)]] if linear else []
    rows += [["baseline", f"always {baseline['prediction']}", None, *_scores(baseline)]] if baseline else []
    headings = [summary["metric"], "model", "parameters", "validation", "test", "95% interval"]
    shown = len(headings) if picks["best"]["test"] is not None else 4
    print_table(headings[:shown], (row[:shown] for row in rows))
    print_line()
    for remark in remarks(study, picks, trials):
        print_line(remark)
    source = shlex.quote(source)
    print_line(f"\nNext: bpsearch leaderboard {source}")
    print_line(f"      bpsearch export {source} -o model.safetensors    (add --pick ensemble or --pick smallest)")


def _scores(row: Row) -> list[Any]:
    return [row["validation"], row.get("test"), interval(row.get("test_low"), row.get("test_high"))]


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{cell(low)} to {cell(high)}"


def remarks(study: Study, picks: dict[str, Row], trials: list[Row]) -> Iterator[str]:
    problem, best = study.problem, picks["best"]
    tested = best["test"] is not None
    advice = f"Quote the test score ({problem.sizes['test']:,} rows)." if tested else "There is no test score."
    yield f"Validation scores are optimistic, because the search chose on them. {advice}"
    if problem.objective.positive is not None and best["recall"] is not None:
        label, rows = problem.table.labels[problem.objective.positive], "test" if tested else "validation"
        figures = class_figures(best["precision"], best["recall"], best["roc_auc"])
        yield f"Best, for {label} on the {rows} rows: {figures}, threshold {cell(best['threshold'] or 0.5)}."
    if refitted := [name for name, pick in picks.items() if pick["refit"]]:
        yield f"Trained again on the training and validation rows together: {', '.join(refitted)}."
    complete = [trial for trial in trials if trial["state"] == "complete"]
    linear, network = (next((t for t in complete if bool(t["units"]) == deep), None) for deep in (False, True))
    if linear and network:
        gain = problem.objective.sign * (linear["score_mean"] - network["score_mean"])
        if gain <= network["score_std"] / math.sqrt(network["n_networks"]):
            yield "No network is clearly better than the linear model here."


def print_trials(study: Study, trials: list[Row]) -> None:
    print_table(
        [
            "trial",
            "state",
            "units",
            "parameters",
            study.problem.objective.metric,
            "spread",
            "lowest",
            "highest",
            "networks",
            "picks",
        ],
        (
            [
                t["trial"],
                t["state"],
                shape(t["units"]),
                *(
                    t[key]
                    for key in ("n_parameters", "score_mean", "score_std", "score_min", "score_max", "n_networks")
                ),
                " ".join(t["picks"]),
            ]
            for t in trials
        ),
    )


def print_trial(trial: Row) -> None:
    size = f"{shape(trial['units'])}, {trial['n_parameters']:,} parameters"
    print_line(f"Trial {trial['trial']}, {trial['state']}: {size}, seed {trial['seed']}", "bold")
    if trial["reason"]:
        print_line(trial["reason"])
    print_line()
    print_table(
        ["setting", "value"],
        ((name, f"{value:.4g}" if isinstance(value, float) else str(value)) for name, value in trial["params"].items()),
    )
    if networks := trial["networks"]:
        print_line()
        print_table(list(networks[0]), (list(network.values()) for network in networks))


def describe_model(model: Model) -> Row:
    schema, objective = model.schema, model.objective
    levels = dict(zip(schema.names("categorical"), model.encoders[0].categories, strict=True))
    inputs = [
        column.model_dump(include={"name", "role", "date_format"}, exclude_none=True)
        | ({"levels": [name for name in levels[column.name].names if name]} if column.name in levels else {})
        for column in schema.columns
        if column.role not in ("ignored", "target")
    ]
    networks = [
        network.architecture.model_dump(include={"units", "activation", "block"}) | {"weight": weight}
        for network, _, weight in model.members
    ]
    return {
        "task": schema.task,
        "target": schema.target,
        "labels": schema.labels,
        "metric": objective.metric,
        "threshold": objective.threshold,
        "n_parameters": model.n_parameters,
        "inputs": inputs,
        "networks": networks,
        "origin": model.origin,
    }


def print_model(model: Model) -> None:
    facts, origin = describe_model(model), model.origin
    print_line(f"Predicts {facts['target']} ({facts['task']})", "bold")
    source = [
        f"{key} {origin[key]}"
        for key in ("study", "pick", "trial", "created", "bpsearch")
        if origin.get(key) is not None
    ]
    scores = [f"{key} {cell(origin[key])}" for key in ("validation", "test") if origin.get(key) is not None]
    shapes = dict.fromkeys(
        f"{shape(n['units'])}" + (f" {n['activation']} {n['block']}" if n["units"] else "") for n in facts["networks"]
    )
    print_line(f"From: {', '.join(source)}")
    print_line(f"Scores ({facts['metric']}): {', '.join(scores)}")
    print_line(
        f"{counted(len(facts['networks']), 'network')}, {facts['n_parameters']:,} parameters: {', '.join(shapes)}"
    )
    if facts["labels"]:
        print_line(f"Labels: {', '.join(facts['labels'])}")
    if facts["threshold"] is not None:
        print_line(
            f"Predicts {facts['labels'][model.objective.positive]} from a probability of {cell(facts['threshold'])}"
        )
    print_line()
    print_table(["input", "role", "values"], ([i["name"], i["role"], _values(i)] for i in facts["inputs"]))


def _values(column: Row) -> str:
    levels = column.get("levels", [])
    return str(
        column.get("date_format") or ", ".join(levels[:6]) + (f" and {len(levels) - 6} more" if len(levels) > 6 else "")
    )
