"""Times every command, Python call, estimator and endpoint on generated tables, and prints Markdown.

    python benchmarks/interfaces.py
    python benchmarks/interfaces.py --groups commands --tables long --trials 5000 --match "report|leaderboard"

A figure is the shortest wall time, in milliseconds, of up to three calls: as many as begin within a second. A command
starts a process. The other interfaces are called in one that has done its imports. Studies have two trials of two
networks, apart from the long one, which shows what reading many trials costs.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import httpx
from interface_cases import SEARCH, SHAPES, Case, make_case
from service import serving

import bpsearch
from bpsearch.report import render_report
from bpsearch.service.catalogue import FRESH_SECONDS
from bpsearch.sklearn import BPSearchClassifier, BPSearchRegressor

MAX_REPEATS, REPEAT_SECONDS = 3, 1.0
YARDSTICK = "import typer, rich, sqlalchemy"
SQL = "SELECT hidden_layers, max(score_mean) FROM leaderboard GROUP BY 1"


class Step(NamedTuple):
    name: str
    call: Callable[[], object]
    before: Callable[[], object] = lambda: None
    """Not timed."""


def warmed(name: str, call: Callable[[], object]) -> Step:
    """For a call that imports a slow library the first time."""
    return Step(name, call, cache(call))


def commands(case: Case) -> Iterator[Step]:
    def python(*arguments: str) -> Callable[[], object]:
        command = [sys.executable, *arguments]
        return partial(subprocess.run, command, cwd=case.folder, check=True, capture_output=True)

    def command(line: str, *more: str) -> Callable[[], object]:
        return python("-m", "bpsearch", *line.split(), *more)

    def serve() -> None:
        with serving(case.folder) as api:
            api.get("/api/limits")

    copy = partial(shutil.copy, case.folder / "results.db", case.folder / "copy.db")
    yield Step(f"Yardstick: `{YARDSTICK}`", python("-c", YARDSTICK))
    yield Step("`--help`", command("--help"))
    yield Step("`studies`", command("studies"))
    yield Step("`leaderboard`", command("leaderboard study.toml"))
    yield Step("`show`", command("show study.toml"))
    yield Step("`show` a model file", command("show model.safetensors"))
    yield Step("`query`", command("query study.toml", SQL))
    yield Step("`export` to safetensors", command("export study.toml -o out.safetensors"))
    yield Step("`delete`", command("delete copy.db --yes"), copy)
    yield Step("`export` to ONNX", command("export study.toml -o out.onnx"))
    yield Step("`report`", command("report study.toml -o out.html"))
    yield Step("`run`, with nothing left to do", command("run study.toml"))
    if case.is_long:
        return
    forget = partial((case.folder / "new.toml").unlink, missing_ok=True)
    yield Step("`run`", command("run study.toml --restart"))
    yield Step("`init`", command("init table.csv --target y -o new.toml"), forget)
    yield Step("`check`", command("check study.toml"))
    yield Step("`predict`", command("predict model.safetensors table.csv -o out.csv"))
    yield Step("`evaluate`", command("evaluate model.safetensors table.csv"))
    yield Step("`audit`", command("audit study.toml"))
    yield Step("`serve`, one request, and stop", serve)


def calls(case: Case) -> Iterator[Step]:
    with bpsearch.open_results(case.folder / "results.db") as results:
        study = results.study("study")
        yield Step("`open_results`", lambda: bpsearch.open_results(case.folder / "results.db").close())
        yield Step("`Results.studies`", results.studies)
        yield Step("`Results.study`", partial(results.study, "study"))
        yield Step("`Results.query`", partial(results.query, SQL))
        yield Step("`Study.summary`", study.summary)
        yield Step("`Study.leaderboard`", study.leaderboard)
        yield Step("`Study.trial`", partial(study.trial, 1))
        yield Step("`Study.picks`", study.picks)
        yield warmed("`render_report`", partial(render_report, study))
        yield Step("`load` a pick", partial(bpsearch.load, study))
    if case.is_long:
        return
    model, table = bpsearch.load(case.folder / "model.safetensors"), case.inputs.assign(y=case.labels)
    settings = {"database": case.folder / "python.db", "data": {"train": table, "target": "y"}, "search": SEARCH}
    yield Step("`load` a file", partial(bpsearch.load, case.folder / "model.safetensors"))
    yield Step("`Predictor.predict`, one row", partial(model.predict, case.inputs[:1]))
    yield Step("`Predictor.predict`", partial(model.predict, case.inputs))
    yield Step("`Predictor.predict_proba`", partial(model.predict_proba, case.inputs))
    yield Step("`Predictor.evaluate`", partial(model.evaluate, table))
    yield Step("`Predictor.export` to safetensors", partial(model.export, case.folder / "out.safetensors"))
    yield warmed("`Predictor.export` to ONNX", partial(model.export, case.folder / "out.onnx"))
    yield Step("`run`", lambda: bpsearch.run(settings, restart=True).database.close())


def estimators(case: Case) -> Iterator[Step]:
    for kind, y in () if case.is_long else ((BPSearchClassifier, case.labels), (BPSearchRegressor, case.amounts)):
        estimator = kind(**SEARCH)
        fit = partial(estimator.fit, case.inputs, y)
        yield Step(f"`{kind.__name__}.fit`", fit)
        for method in filter(partial(hasattr, estimator), ("predict", "predict_proba")):
            predict = partial(getattr(estimator, method), case.inputs)
            yield Step(f"`{kind.__name__}.{method}`", predict, partial(_unless_fitted, estimator, fit))


def _unless_fitted(estimator: object, fit: Callable[[], object]) -> object:
    return hasattr(estimator, "predictor_") or fit()


def endpoints(case: Case) -> Iterator[Step]:
    with serving(case.folder) as api:

        def request(method: str, path: str, **options: object) -> Callable[[], httpx.Response]:
            return lambda: api.request(method, path, **options).raise_for_status()

        uncached, study, new = partial(time.sleep, FRESH_SECONDS), "/api/studies/study", "/api/studies/new"
        yield Step("`GET /`", request("GET", "/"))
        yield Step("`GET limits`", request("GET", "/api/limits"))
        yield Step("`GET studies`", request("GET", "/api/studies"), uncached)
        yield Step("`GET` a study", request("GET", study), uncached)
        yield Step("`GET leaderboard`", request("GET", f"{study}/leaderboard"), uncached)
        yield warmed("`GET report`", request("GET", f"{study}/report"))
        yield Step("`GET model`", request("GET", f"{study}/model"))
        yield warmed("`GET model`, as ONNX", request("GET", f"{study}/model?format=onnx"))
        if case.is_long:
            return
        for name, count in ("one row", 1), ("100 rows", 100):
            rows = case.inputs[:count].to_dict("records")
            yield Step(f"`POST predict`, {name}", request("POST", f"{study}/predict", json={"rows": rows}))

        files = {"train": (case.folder / "table.csv").read_bytes()}
        form = {"files": files, "data": {"settings": 'name = "new"\ndata.target = "y"'}}
        submit, cancel = request("POST", "/api/studies", **form), request("POST", f"{new}/cancel")
        resume = request("POST", f"{new}/resume")

        def absent() -> None:
            start_readers()
            api.delete(new)

        def stopped() -> None:
            if api.get(new).is_error:
                submit()
            cancel()

        def running() -> None:
            stopped()
            resume()

        start_readers = cache(request("POST", "/api/preview", files={"train": b"x,y\n1,2\n3,4\n"}))
        yield Step("`POST preview`", request("POST", "/api/preview", files=files), start_readers)
        yield Step("`POST check`", request("POST", "/api/check", **form), start_readers)
        yield Step("`POST studies`", submit, absent)
        yield Step("`POST resume`", resume, stopped)
        yield Step("`POST cancel`", cancel, running)
        yield Step("`DELETE` a study", request("DELETE", new), stopped)


GROUPS = {group.__name__: group for group in (commands, calls, estimators, endpoints)}


def milliseconds(step: Step) -> float:
    seconds, deadline = [], time.perf_counter() + REPEAT_SECONDS
    while len(seconds) < MAX_REPEATS and time.perf_counter() < deadline:
        step.before()
        start = time.perf_counter()
        step.call()
        seconds.append(time.perf_counter() - start)
    return 1000 * min(seconds)


def print_table(title: str, rows: dict[str, dict[str, float]]) -> None:
    def figure(ms: float | None) -> str:
        return "" if ms is None else f"{ms:,.0f}" if ms >= 10 else f"{ms:.1f}" if ms >= 1 else f"{ms:.2f}"

    headings = list(dict.fromkeys(heading for row in rows.values() for heading in row))
    print(f"| {title.capitalize()}, ms | {' | '.join(headings)} |\n|---|{'--:|' * len(headings)}")
    for name, row in rows.items():
        print(f"| {name} | {' | '.join(figure(row.get(heading)) for heading in headings)} |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--groups", nargs="+", choices=GROUPS, default=list(GROUPS))
    parser.add_argument("--tables", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--match", default="", help="only rows whose names hold this regular expression")
    parser.add_argument("--trials", type=int, default=1000, help="of the long study")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    figures = {group: defaultdict(dict) for group in options.groups}
    for table in options.tables:
        started = time.perf_counter()
        with tempfile.TemporaryDirectory() as folder:
            case = make_case(table, Path(folder), options.trials)
            for group in options.groups:
                for step in GROUPS[group](case):
                    if re.search(options.match, step.name):
                        figures[group][step.name][case.heading] = milliseconds(step)
        print(f"{case.heading}: {time.perf_counter() - started:.0f} s", file=sys.stderr)
    for group, rows in figures.items():
        if rows:
            print_table(group, rows)


if __name__ == "__main__":
    main()
