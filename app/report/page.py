"""Gathers what the page shows, and fills in its template."""

from collections import defaultdict
from functools import cache, partial
from typing import Any

import jinja2

from bpsearch import wording
from bpsearch.model.phrases import counted
from bpsearch.report import importance, model_charts, search_charts
from bpsearch.storage.database.results import Row, Study

_LEADING_TRIALS = 10
_MAX_CURVES = 20


def render(study: Study) -> str:
    # In this order, a running study's trials include those of its picks.
    summary = study.summary()
    model = study.model() if summary["picks"] else None
    trials = study.leaderboard()
    facts: Row = {
        "study": study,
        "problem": study.problem,
        "summary": summary,
        "trials": trials,
        "reading": list(wording.reading_lines(study.problem, list_columns=False)),
        "model": model,
    }
    if model:
        complete = [trial for trial in trials if trial["state"] == "complete"]
        scored = [trial for trial in trials if trial["state"] != "failed"]
        leading = [t for rank, t in enumerate(complete) if rank < _LEADING_TRIALS or "best" in t["picks"]]
        facts |= {
            "by_number": {trial["trial"]: trial for trial in trials},
            "complete": complete,
            "leading": [trial | study.trial(trial["trial"]) for trial in leading],
            "learning": _learning(study, model.origin["trial"]),
            "late": _late_gain(complete, study.seconds),
            "settings": importance.setting_importance(scored, study.problem.sizes["train"]),
            "cells": {(a, p): rows for a, p, rows in study.findings.get("errors", {}).get("confusion", ())},
        }
    return wording.plain(_template().render(facts))


def _learning(study: Study, trial: int) -> Row:
    """The curves of a trial's networks, which of them stands for it, and the epoch at which that one was kept."""
    curves: dict[int, list[Row]] = defaultdict(list)
    for point in study.curves(trial):
        if point["position"] < _MAX_CURVES or point["position"] == point["winner"]:
            curves[point["position"]].append(point)
    winner = point["winner"]
    return {"curves": curves, "winner": winner, "kept_epoch": curves[winner][0]["kept_epoch"]}


def _late_gain(complete: list[Row], seconds: float) -> Row | None:
    """What the second half of the time added to the top mean score, beside that mean's standard error."""
    top, early = complete[0], next((trial for trial in complete if trial["elapsed"] <= seconds / 2), None)
    if early is None:
        return None
    return {"gain": abs(top["score_mean"] - early["score_mean"]), "noise": wording.standard_error(top)}


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("bpsearch.report", "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    short = partial(wording.shortened, most=40)
    environment.filters |= {"counted": counted, "commas": "{:,}".format, "short": short}
    helpers: dict[str, Any] = {"wording": wording, "search_charts": search_charts, "model_charts": model_charts}
    environment.globals |= helpers | {"min_trials": importance.MIN_TRIALS}
    return environment.get_template("page.html")
