"""Results in words, as the command line and the report both put them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from bpsearch.storage.phrases import abridged, counted

if TYPE_CHECKING:
    from bpsearch.storage.database.records import Problem
    from bpsearch.storage.database.results import Row, Study

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NAMES_SHOWN = 12


def plain(text: str) -> str:
    """A table's cells could hold terminal escape codes."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def cell(value: Any) -> str:
    """A float has four decimals, as suits a share, or else at least four digits."""
    if isinstance(value, bytes):
        return f"({len(value)} bytes)"
    if not isinstance(value, float):
        return "" if value is None else str(value)
    if value == 0 or 0.01 <= abs(value) < 10:
        return f"{value:.4f}"
    return f"{value:.0f}" if 1e3 <= abs(value) < 1e12 else f"{value:.4g}"


def class_figures(precision: float | None, recall: float | None, roc_auc: float | None) -> str:
    return f"precision {cell(precision)}, recall {cell(recall)}, AUC {cell(roc_auc) or 'undefined'}"


def shape(units: Sequence[int]) -> str:
    return "-".join(map(str, units)) or "linear"


def interval(low: float | None, high: float | None) -> str:
    return "" if low is None else f"{cell(low)} to {cell(high)}"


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
