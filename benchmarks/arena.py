"""Test error of bpsearch's default study on TabArena tables, over that of tuned and ensembled RealMLP.

    python benchmarks/arena.py FOLDER [--seconds 5 30] [--split 0] [--tables credit-g churn] [--results FILE]

FOLDER holds published.tsv and, for each table, NAME.csv.gz with the columns `fold` and `target`. Split k tests on the
rows of fold k. The published errors are those of split 0, so tune on splits 1 and 2. Each study has one worker.
Runs are added to the results file as JSON lines, and one that is already there is not repeated.
"""

import argparse
import json
import os
import tempfile
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"), "1"))

import pandas as pd

import bpsearch

UNIT = "realmlp_tuned_ensembled"
SMALL_ROWS = 5000


def published(folder):
    return pd.read_csv(folder / "published.tsv", sep="\t").set_index("name")


def study_of(folder, name, split, scratch):
    """The settings for one table, whose training and test files are written to `scratch`."""
    about = published(folder).loc[name]
    table = pd.read_csv(folder / f"{name}.csv.gz", dtype=str, keep_default_na=False)
    is_test = table.pop("fold") == str(split)
    data = {"train": scratch / "train.csv", "test": scratch / "test.csv", "target": "target"}
    data["task"] = "regression" if about.task == "regression" else "classification"
    table[~is_test].to_csv(data["train"], index=False)
    table[is_test].to_csv(data["test"], index=False)
    return {"database": scratch / "results.db", "data": data, "search": {"metric": about.metric, "workers": 1}}


def measure(folder, name, split, seconds, changes):
    with tempfile.TemporaryDirectory() as scratch:
        settings = study_of(folder, name, split, Path(scratch))
        settings["search"]["time"] = seconds
        for section, keys in changes.items():
            settings[section] = settings.get(section, {}) | keys
        started = time.monotonic()
        with warnings.catch_warnings(action="ignore"):
            study = bpsearch.run(settings)
        took, picks = time.monotonic() - started, study.picks()
        row = {"table": name, "split": split, "seconds": seconds, "took": took}
        row |= {"trials": len(study.leaderboard()), "parameters": picks["ensemble"]["n_parameters"]}
        row["megabytes"] = settings["database"].stat().st_size / 1e6
    is_auc = settings["search"]["metric"] == "roc_auc"
    return row | {pick: 1 - picks[pick]["test"] if is_auc else picks[pick]["test"] for pick in picks}


def report(runs, about):
    table = runs.set_index("table")
    about = about.loc[table.index]
    ratio = table["ratio"] = table.ensemble / about[UNIT]
    table["best over ensemble"] = table.best / table.ensemble
    columns = ["ratio", "best over ensemble", "took", "trials", "parameters", "megabytes"]
    print(table[columns].to_string(float_format="%.3f"))
    groups = {
        "all": ratio,
        "without the table that gains most": ratio.drop(ratio.idxmin()),
        f"up to {SMALL_ROWS:,} rows": ratio[about.rows <= SMALL_ROWS],
        "larger": ratio[about.rows > SMALL_ROWS],
        "best over ensemble": table["best over ensemble"],
    }
    for name, ratios in groups.items():
        print(f"{name}: {geometric_mean(ratios):.3f}" if len(ratios) else f"{name}: no table")
    print(f"Beats the unit on {(ratio < 1).sum()} of {len(ratio)}.\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, nargs="+", default=[5, 30])
    parser.add_argument("--split", type=int, default=0)
    parser.add_argument("--tables", nargs="+", default=[""], help="the beginnings of their names")
    parser.add_argument("--change", type=json.loads, default={}, help='such as {"search": {"refit": false}}')
    parser.add_argument("--results", type=Path, default=Path("build/arena.jsonl"))
    options = parser.parse_args()
    about = published(options.folder)
    names = [name for name in about.index if name.startswith(tuple(options.tables))]
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    measure(options.folder, about.rows.idxmin(), options.split, 0.5, {})  # Pays for imports and compiling.

    for seconds in options.seconds:
        asked = {"split": options.split, "seconds": seconds, "change": options.change}
        stored = map(json.loads, options.results.read_text().splitlines())
        runs = {run["table"]: run for run in stored if all(run[key] == value for key, value in asked.items())}
        for name in (name for name in names if name not in runs):
            runs[name] = asked | measure(options.folder, name, options.split, seconds, options.change)
            with options.results.open("a") as file:
                print(json.dumps(runs[name]), file=file)
        print(f"{seconds:g} s on split {options.split}")
        report(pd.DataFrame([runs[name] for name in names]), about)


if __name__ == "__main__":
    main()
