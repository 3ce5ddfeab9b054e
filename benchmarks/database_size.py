"""Measures the database of a long study. No trial is pruned and every curve is of full length, as the worst case."""

import argparse
import tempfile
from pathlib import Path

from toy_study import toy_study

from bpsearch.search.runner import run_study
from bpsearch.search.running.job import CURVE_POINTS
from bpsearch.search.running.observer import Observer
from bpsearch.storage.database.results import Results

LIMIT_MB = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5000)
    search = {"trials": parser.parse_args().trials, "networks": 5, "prune": False, "sampler": "random", "window": 16}
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder, "results.db")
        # Few rows keep the training cheap. The networks are of the default sizes.
        run_study(toy_study(database, 40, search, {"epochs": CURVE_POINTS, "patience": 1.0}), Observer())
        with Results(database) as results:
            study = results.study().summary()
            (kept,) = results.query("SELECT sum(length(tensors) + length(outputs)) / 1e6 AS mb FROM bp_weights")
        size = database.stat().st_size / 1e6
    print(
        f"{study['trials']:,} trials in {study['seconds']:.0f} s: {size:.1f} MB, of which {kept['mb']:.1f} are weights."
    )
    raise SystemExit(size >= LIMIT_MB)


if __name__ == "__main__":
    main()
