"""Retrains a study month by month, each time from the last, and holds it against a fresh search on the same rows."""

import argparse
import statistics
import tempfile
import time
import warnings
from pathlib import Path

import pandas as pd

import bpsearch

PICKS = "best", "ensemble"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, help="The Walmart store sales, or another CSV file with dates.")
    parser.add_argument("--target", default="Weekly_Sales")
    parser.add_argument("--date", default="Date")
    parser.add_argument("--months", type=int, default=5)
    parser.add_argument("--time", default="20s", help="For each search.")
    parser.add_argument("--cpu-clock", action="store_true", help="Count CPU time, on a machine that has other work.")
    options = parser.parse_args()
    if options.cpu_clock:
        time.monotonic = time.process_time
    warnings.simplefilter("ignore", bpsearch.DataWarning)
    table = pd.read_csv(options.table, parse_dates=[options.date], dayfirst=True)
    month_of_row = table[options.date].dt.to_period("M")
    first, *later = sorted(set(month_of_row))[-options.months - 1 :]

    with tempfile.TemporaryDirectory() as folder:

        def search(month):
            data = {"train": table[month_of_row <= month], "target": options.target}
            stated = {"name": f"search {month}", "database": Path(folder, "results.db"), "data": data}
            return bpsearch.run(stated | {"search": {"time": options.time, "workers": 1}})

        study, ratios = search(first), {name: [] for name in ("seconds", *PICKS)}
        for month in later:
            study = study.retrain(table[month_of_row <= month], name=str(month))
            retrained, fresh = figures(study), figures(search(month))
            print(month, *(f"{name} {retrained[name]:,.1f} / {fresh[name]:,.1f}" for name in ratios), flush=True)
            for name, own in ratios.items():
                own.append(retrained[name] / fresh[name])
    print("Retrained over fresh:", *(f"{name} {statistics.geometric_mean(own):.3f}" for name, own in ratios.items()))


def figures(study):
    return {"seconds": study.seconds} | {name: study.picks()[name]["test"] for name in PICKS}


if __name__ == "__main__":
    main()
