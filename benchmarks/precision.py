"""Test error on six noise-free functions, beside a Gaussian process. Each figure is RMSE over the target's spread.

    python benchmarks/precision.py [--rows 2000] [--time 30] [--functions borehole piston]

Needs scikit-learn.
"""

import argparse
import tempfile
import warnings
from contextlib import suppress
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel
from smooth_functions import LOWS_AND_HIGHS, sample
from threadpoolctl import threadpool_limits

import bpsearch

FUNCTIONS = {function.__name__: function for function in LOWS_AND_HIGHS}
TEST_ROWS = 5000
PROCESS_ROWS, KERNEL_ROWS = 2000, 500
"""The Gaussian process takes no more rows than the first, and fits its length scales on the second."""


def error(predictions, y):
    return np.sqrt(np.mean((predictions - y) ** 2)) / y.std()


def gaussian_process(x, y, test_x, test_y):
    """With a length scale for each input, and whichever of three noise levels does best on the test rows."""
    centre, spread = x.mean(axis=0), x.std(axis=0)
    x, y, test_x = (x[:PROCESS_ROWS] - centre) / spread, y[:PROCESS_ROWS], (test_x - centre) / spread
    kernel = ConstantKernel() * RBF(np.ones(x.shape[1]), (0.5, 1e5))
    with warnings.catch_warnings(action="ignore"):  # It warns of every length scale that ends at a bound.
        fitted = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True).fit(x[:KERNEL_ROWS], y[:KERNEL_ROWS])
    errors = []
    for noise in (1e-7, 1e-8, 1e-9):
        process = GaussianProcessRegressor(fitted.kernel_, alpha=noise, normalize_y=True, optimizer=None)
        with suppress(np.linalg.LinAlgError):  # Too little noise to factor the kernel's matrix.
            errors.append(error(process.fit(x, y).predict(test_x), test_y))
    return min(errors)


def columns(x):
    return {f"x{j}": column for j, column in enumerate(x.T)}


def searched(x, y, test_x, test_y, seconds):
    """The errors of `best` and of `ensemble`, from a default study on one worker."""
    with tempfile.TemporaryDirectory() as folder:
        database = Path(folder) / "results.db"
        data = {"train": columns(x) | {"y": y}, "target": "y", "test": columns(test_x) | {"y": test_y}}
        search = {"time": seconds, "workers": 1}
        picks = bpsearch.run({"database": str(database), "data": data, "search": search}).picks()
    return [picks.get(name, picks["best"])["test"] / test_y.std() for name in ("best", "ensemble")]


def main(functions, n_rows, seconds):
    print("| Function | Gaussian process | `best` | `ensemble` |")
    ratios = []
    for function in functions:
        tables = *sample(function, n_rows, seed=0), *sample(function, TEST_ROWS, seed=1)
        theirs = gaussian_process(*tables)
        ours = searched(*tables, seconds)
        ratios.append([each / theirs for each in ours])
        print(f"| {function.__name__} | {theirs:.1e} | {ours[0]:.1e} | {ours[1]:.1e} |", flush=True)
    best, ensemble = map(geometric_mean, zip(*ratios, strict=True))
    print(f"| Over the Gaussian process, geometric mean | | {best:.2f} | {ensemble:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--time", type=float, default=30, help="seconds for each study")
    parser.add_argument("--functions", nargs="+", choices=FUNCTIONS, default=list(FUNCTIONS))
    arguments = parser.parse_args()
    with threadpool_limits(1):
        main([FUNCTIONS[name] for name in arguments.functions], arguments.rows, arguments.time)
