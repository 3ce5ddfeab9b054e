"""What each part of the modern recipe is worth: one fixed configuration, with one setting changed at a time.

    python benchmarks/ablation.py TRAIN.csv... [--jobs 2]

Each table has a `target` column. The figure is the change in validation loss over three folds (the Brier score for
classes, RMSE for regression), as a geometric mean over the tables. Test rows play no part.
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd

import bpsearch

ROWS_SEEN = 300_000  # By each network, over all its epochs.
CHANGES = [
    {"seed": 1},
    {"embedding": "none"},
    {"bins": 8},
    {"input_scale": False},
    {"dropout": 0.0},
    {"weight_decay": 0.0},
    {"label_smoothing": 0.0},
    {"averaging": 0.0},
    {"activation": "relu"},
    {"activation": "tanh"},
    {"block": "plain"},
    {"block": "gated"},
    {"block": "maxout"},
    {"scaling": "standard"},
]


def measure(path, change):
    """The loss, and the seconds of training."""
    target = pd.read_csv(path, usecols=["target"]).target
    classifies = target.nunique() <= 2 or not pd.api.types.is_numeric_dtype(target) or target.value_counts().min() > 50
    space = {"hidden_layers": 3, "epochs": min(ROWS_SEEN * 3 // (2 * len(target)), 128)} | change
    data = {"train": path, "target": "target", "task": "classification" if classifies else "regression"}
    search = {
        "sampler": "grid",
        "networks": 3,
        "workers": 1,
        "refit": False,
        "metric": "accuracy" if classifies else "rmse",
    }
    with tempfile.TemporaryDirectory() as scratch:
        top = {"database": Path(scratch, "results.db"), "seed": space.pop("seed", 0)}
        trial = bpsearch.run(
            top | {"data": data | {"validation": "folds", "test": 0}, "search": search, "space": space}
        ).trial(0)
    return trial["loss" if classifies else "score_mean"], sum(n["seconds"] for n in trial["networks"]), classifies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("--units", type=int, default=96)
    parser.add_argument("--only", nargs="+", help="the settings to change")
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_args()
    print("| Change | Classes | Regression | Training time | Best and worst table |")
    with ProcessPoolExecutor(options.jobs) as pool:

        def on_all_tables(change):
            return np.array(list(pool.map(measure, options.tables, repeat({"units": options.units} | change)))).T

        standard_losses, standard_seconds, classifies = on_all_tables({})
        for change in CHANGES:
            if options.only and not change.keys() & options.only:
                continue
            losses, seconds, _ = on_all_tables(change)
            effects, time = np.log(losses / standard_losses), np.log(seconds / standard_seconds).mean()
            figures = effects[classifies == 1].mean(), effects[classifies == 0].mean(), time, min(effects), max(effects)
            print(
                "| {} | {:+.1%} | {:+.1%} | {:+.0%} | {:+.0%} to {:+.0%} |".format(change, *np.expm1(figures)),
                flush=True,
            )
