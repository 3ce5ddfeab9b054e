"""Results in words, as the command line and the report both put them."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from bpsearch.model.phrases import abridged, counted

if TYPE_CHECKING:
    from bpsearch.model.study.problem import Problem
    from bpsearch.storage.database.results import Row, Study

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_NAMES_SHOWN = 12
_TINY, _HUGE = 1e-6, 1e12  # Numbers beyond these get an exponent.


def plain(text: str) -> str:
    """A table's cells could hold terminal escape codes."""
    return _CONTROL.sub("\N{REPLACEMENT CHARACTER}", text)


def shortened(text: str, most: int = 30) -> str:
    text = " ".join(plain(text).split())
    return text if len(text) <= most else f"{text[: most - 1]}\N{HORIZONTAL ELLIPSIS}"


def cells_like(values: Iterable[Any]) -> Callable[[Any], str]:
    """Shows these values, with the same decimals for every float.

    Each gets four digits or four decimals. Where they are small, the middle one gets four digits and the smallest two.
    """
    sizes = sorted(abs(value) for value in values if isinstance(value, float) and _TINY <= abs(value) < _HUGE) or [1]
    least, middle = (math.floor(math.log10(size)) for size in (sizes[0], sizes[len(sizes) // 2]))
    decimals = max(3 - least, 0) if least > 0 else max(4, 1 - least, 3 - middle if middle < -2 else 0)

    def show(value: Any) -> str:
        if isinstance(value, bytes):
            return f"({len(value)} bytes)"
        if not isinstance(value, float):
            return "" if value is None else str(value)
        return f"{value:.{decimals}f}" if value == 0 or _TINY <= abs(value) < _HUGE else f"{value:.3e}"

    return show


def cell(value: Any) -> str:
    return cells_like([value])(value)


def class_figures(precision: float | None, recall: float | None, roc_auc: float | None) -> str:
    return f"precision {cell(precision)}, recall {cell(recall)}, AUC {cell(roc_auc) or 'undefined'}"


def shape(units: Sequence[int]) -> str:
    return "-".join(map(str, units)) or "linear"


def layers(units: Sequence[int]) -> str:
    return f"{shape(units)} units" if units else "no hidden layer"


def blocks(block: str, activation: str) -> str:
    return "maxout blocks" if block == "maxout" else f"{block} blocks with {activation}"


def interval(low: float | None, high: float | None, show: Callable[[Any], str] | None = None) -> str:
    return "" if low is None else " to ".join(map(show or cells_like([low, high]), (low, high)))


def settings_in_effect(params: Row) -> dict[str, str]:
    """As a study file would state them, where a list of `units` would be a list of choices."""
    from bpsearch.model.network.hyperparameters import Hyperparameters

    in_effect = Hyperparameters.model_validate(params).in_effect()
    return {"shapes": str([params["units"]])} | {
        name: f"{value:.4g}" if isinstance(value, float) else str(value).lower()
        for name, value in in_effect.items()
        if name != "units"
    }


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
    rows = summary["picks"] | {name: summary[name] for name in ("linear", "baseline") if summary[name]}
    show = cells_like(row.get(key) for row in rows.values() for key in ("validation", "test"))
    units = {trial["trial"]: trial["units"] for trial in trials}
    for name, row in rows.items():
        if name == "baseline":
            model = f"always {shortened(row['prediction'])}"
        elif row["trial"] is None:
            model = counted(row["n_networks"], "network")
        else:
            model = layers(units[row["trial"]])
        bounds = interval(row.get("test_low"), row.get("test_high"), show)
        scores = show(row["validation"]), show(row.get("test")), bounds
        yield ScoreRow(name, model, row.get("trial"), row.get("n_parameters"), *scores)


def standard_error(trial: Row) -> float:
    return float(trial["score_std"] / math.sqrt(trial["n_networks"]))


def reading_lines(problem: Problem, list_columns: bool) -> Iterator[str]:
    schema, sizes, reasons = problem.table, problem.sizes, problem.reasons
    yield f"{problem.rows:,} rows. Target: {schema.target}, {problem.head.description}. Metric: {problem.head.metric}."
    for role in ("numeric", "categorical", "text", "date", "ignored") if list_columns else ():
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
    advice = "There is no test score." if best["test"] is None else f"Quote the test score ({counted(n_test, 'row')})."
    yield f"Validation scores are optimistic, because the search chose on them. {advice}"
    if problem.head.positive is not None and best["recall"] is not None:
        label, rows = problem.table.labels[problem.head.positive], "test" if n_test else "validation"
        figures = class_figures(best["precision"], best["recall"], best["roc_auc"])
        threshold = 0.5 if best["threshold"] is None else best["threshold"]
        yield f"Best, for {label} on the {rows} rows: {figures}, threshold {cell(threshold)}."
    if refitted := [name for name, pick in picks.items() if pick["refit"]]:
        yield f"Trained again on the training and validation rows together: {', '.join(refitted)}."
    network = next((trial for trial in trials if trial["state"] == "complete" and trial["units"]), None)
    if network and (linear := summary["linear"]):
        gain = problem.head.sign * (linear["validation"] - network["score_mean"])
        if gain <= standard_error(network):
            yield "No network is clearly better than the linear model here."
