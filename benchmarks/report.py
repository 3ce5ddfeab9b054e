"""Time `bpsearch report` on a long study, and the findings that a run measures for it on awkward tables.

python benchmarks/report.py [TRIALS]
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from bpsearch.model.stop import Stop
from bpsearch.search.dataset import Dataset
from bpsearch.search.findings import column_importance, decision_map, describe_errors
from bpsearch.search.observer import Observer
from bpsearch.search.runner import run_study
from bpsearch.search.settings import Settings
from bpsearch.search.study_file import load_settings
from bpsearch.storage.database.results import Results

# name: (rows, numeric columns, categorical columns, classes, hidden units)
TABLES = {
    "ordinary": (3000, 30, 5, 2, [128, 128]),
    "wide": (400, 3000, 0, 2, [128]),
    "wide, categorical": (400, 0, 1000, 2, [64]),
    "long": (300_000, 4, 1, 2, [16]),
    "many classes": (6000, 20, 0, 500, [64]),
    "two columns, large network": (500, 2, 0, 3, [512] * 4),
}


def study(folder: Path, name: str, shape: tuple[int, int, int, int], search: dict, space: dict) -> Settings:
    (rows, numeric, categorical, classes), rng = shape, np.random.default_rng(0)
    y = rng.integers(classes, size=rows)
    table = {f"n{j}": rng.normal(y % (j + 2)).round(3) for j in range(numeric)}
    table |= {f"c{j}": rng.choice(list("abcde"), rows) for j in range(categorical)}
    pd.DataFrame(table | {"y": np.char.add("class", y.astype(str))}).to_csv(folder / "table.csv", index=False)
    data = {"train": folder / "table.csv", "target": "y", "task": "classification"}
    stated = {"name": name, "database": folder / "results.db", "data": data, "search": search, "space": space}
    run_study(settings := load_settings(stated), Observer())
    return settings


def time_report(folder: Path, trials: int) -> None:
    space = {"epochs": 8, "units": {"min": 4, "max": 32}}
    study(folder, "trials", (200, 4, 1, 3), {"trials": trials, "sampler": "random", "prune": False}, space)
    command = [sys.executable, "-m", "bpsearch", "report", "results.db", "--study", "trials", "-o", "report.html"]
    seconds = []
    for _ in range(3):
        started = time.perf_counter()
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        seconds.append(time.perf_counter() - started)
    kilobytes = (folder / "report.html").stat().st_size / 1000
    print(f"report of {trials:,} trials: {np.median(seconds):.2f} s from the command line, {kilobytes:.0f} kB")


def time_findings(folder: Path) -> None:
    for name, (*shape, units) in TABLES.items():
        settings = study(folder, name, tuple(shape), {"trials": 1, "networks": 1}, {"epochs": 1, "shapes": [units]})
        with Results(settings.database) as results:
            model, dataset = results.study(name).model(), Dataset(settings)
        outcome = model.objective.outcome(model.outputs(dataset.test.features), dataset.test.truth)
        started = time.process_time()
        describe_errors(outcome)
        groups = column_importance([model], [dataset.folds[0][1]], Stop())
        decision_map(model, dataset.seen, Stop())
        print(f"findings, {name}: {time.process_time() - started:.3f} CPU s, {len(groups)} groups of columns")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        time_findings(Path(scratch))
        time_report(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 1000)
