"""Gathers what the page shows, and fills in its template."""

from functools import cache
from typing import Any

import jinja2

from bpsearch import wording
from bpsearch.model.phrases import counted
from bpsearch.report import text
from bpsearch.report.answer import BASELINES, PICKS, answer_for
from bpsearch.report.charts import network, predictions, search
from bpsearch.report.confusion import Confusion
from bpsearch.report.setting_importance import MIN_TRIALS, setting_importance
from bpsearch.storage.database.results import Row, Study
from bpsearch.wording.verdict import RIVALS

_LEADING_TRIALS = 10


def render(study: Study) -> str:
    summary = study.summary()
    trials = study.leaderboard()  # Read second, so that a running study's trials include those of its picks.
    schema = study.problem.table
    facts: Row = {
        "study": study,
        "problem": study.problem,
        "head": study.problem.head,
        "schema": schema,
        "findings": study.findings,
        "summary": summary,
        "trials": trials,
        "prose": text.prose_with([*(column.name for column in schema.columns), *schema.labels]),
    }
    if summary["picks"]:
        facts |= _about_models(study, summary, trials)
    return wording.plain(_template().render(facts))


def _about_models(study: Study, summary: Row, trials: list[Row]) -> Row:
    complete = [trial for trial in trials if trial["state"] == "complete"]
    scored = [trial for trial in trials if trial["state"] != "failed"]
    winner = next((trial for trial in complete if trial["trial"] == summary["picks"]["best"]["trial"]), complete[0])
    leading = [trial for rank, trial in enumerate(complete) if rank < _LEADING_TRIALS or trial is winner]
    cells = study.findings.get("errors", {}).get("confusion")
    answer = answer_for(study, summary, complete)
    return {
        "answer": answer,
        "model": study.model(),
        "derived": wording.derived_inputs(study.model(answer.pick)),
        "complete": complete,
        "winner": winner,
        "leading": [trial | study.trial(trial["trial"]) for trial in leading],
        "curves": study.curves(winner["trial"]),
        "late": _late_gain(complete, study.seconds),
        "settings": setting_importance(scored, study.problem.sizes["train"]),
        "confusion": Confusion(cells, study.problem.table.labels) if cells else None,
    }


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
        lstrip_blocks=True,
    )
    environment.filters |= {
        "commas": "{:,}".format,
        "counted": counted,
        "day": text.day,
        "name": text.name,
        "number": text.number,
        "percent": "{:.0%}".format,
    }
    shared: dict[str, Any] = {
        "wording": wording,
        "charts": {"network": network, "predictions": predictions, "search": search},
        "meanings": PICKS | BASELINES,
        "rivals": RIVALS,
        "min_trials": MIN_TRIALS,
    }
    environment.globals |= shared
    return environment.get_template("page.html")
