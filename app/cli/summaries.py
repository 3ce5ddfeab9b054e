"""What `run` says once a search has ended."""

import shlex

from bpsearch.cli.details import print_trials
from bpsearch.storage.database.results import Study
from bpsearch.terminal.console import print_line, print_table
from bpsearch.wording import ScoreRow, headline, remarks, score_rows

_TRIALS_SHOWN = 20


def print_summary(study: Study, source: str) -> None:
    summary, trials = study.summary(), study.leaderboard()
    metric, picks = summary["metric"], summary["picks"]
    print_line(f"\nStudy {study.name}: {headline(trials, study.seconds)}\n", "bold")
    if study.settings["search"]["sampler"] == "grid":
        print_trials(metric, trials[:_TRIALS_SHOWN])
        print_line()
    headings = [metric, "model", "parameters", "validation", "test", "95% interval"]
    shown = 4 if picks["best"]["test"] is None else len(headings)
    print_table(headings[:shown], (_cells(row)[:shown] for row in score_rows(summary, trials)), ("validation", "test"))
    print_line()
    for remark in remarks(study, summary, trials):
        print_line(remark)
    source = shlex.quote(source)
    print_line(f"\nNext: bpsearch leaderboard {source}")
    print_line(f"      bpsearch export {source} -o model.safetensors    (add --pick ensemble or --pick smallest)")


def _cells(row: ScoreRow) -> list[object]:
    model = row.model if row.trial is None else f"{row.model} (trial {row.trial})"
    return [row.name, model, row.n_parameters, row.validation, row.test, row.interval]
