"""Times `predict` beside a scikit-learn pipeline of the same shape: python benchmarks/prediction.py

Both take the same input and may use every core. Their runs alternate, so that a busy machine slows them alike.
"""

import argparse
import statistics
import tempfile
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bpsearch

warnings.simplefilter("ignore", bpsearch.DataWarning)  # Some of a million rows lie outside the training range.

N_NUMBERS, N_CATEGORIES, N_LEVELS, N_TRAINING_ROWS = 16, 4, 8, 2000


def tables(n_rows):
    """An array of numbers, the same as a frame, and that frame with categories too."""
    rng = np.random.default_rng(0)
    array = rng.normal(size=(n_rows, N_NUMBERS))
    frame = pd.DataFrame(array).add_prefix("x")
    levels = np.array([f"level {k}" for k in range(N_LEVELS)], object)
    mixed = frame.assign(**{f"c{j}": rng.choice(levels, n_rows) for j in range(N_CATEGORIES)})
    return {"array": array, "frame": frame, "mixed frame": mixed}


def fit_ours(table, y, units):
    with tempfile.TemporaryDirectory() as folder:
        study = bpsearch.run(
            {
                "database": Path(folder, "results.db"),
                "data": {"train": pd.DataFrame(table).assign(y=y), "target": "y"},
                "search": {"trials": 1, "networks": 1},
                "space": {"shapes": [units], "activation": "relu", "block": "plain", "embedding": "none", "epochs": 2},
            }
        )
        with study.database:
            return bpsearch.load(study)


def fit_theirs(table, y, units):
    steps = [StandardScaler()]
    if table.shape[1] > N_NUMBERS:
        one_hot = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
        numbers, texts = make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")
        steps = [make_column_transformer((StandardScaler(), numbers), (one_hot, texts))]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return make_pipeline(*steps, MLPClassifier(units, max_iter=2, random_state=0)).fit(table, y)


def median_seconds(calls, number, repeats):
    for call in calls:
        call()
    rounds = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(repeats)]
    return map(statistics.median, zip(*rounds, strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--units", type=int, nargs="*", default=[64, 64])
    parser.add_argument("--repeats", type=int, default=5)
    options = parser.parse_args()
    print(f"{'input':12} {'rows':>9} {'bpsearch ms':>12} {'scikit-learn ms':>16} {'ratio':>6} {'target':>7}")
    for name, table in tables(options.rows).items():
        train = table[:N_TRAINING_ROWS]
        y = (np.asarray(train)[:, :3].sum(axis=1) > 0).astype(int)
        models = fit_ours(train, y, options.units), fit_theirs(train, y, options.units)
        for rows, number, repeats, target in (table, 1, options.repeats, 2), (table[:1], 20, 5 * options.repeats, 10):
            ours, theirs = median_seconds([partial(model.predict, rows) for model in models], number, repeats)
            print(f"{name:12} {len(rows):9,} {1e3 * ours:12.3f} {1e3 * theirs:16.3f} {theirs / ours:6.1f} {target:7}")


if __name__ == "__main__":
    main()
