"""Times the trainer beside scikit-learn, PyTorch and JAX, on one core, and beside a large matrix product.

    python benchmarks/trainer.py [--pendigits pendigits_training.txt]

Needs the `benchmark` dependency group.
"""

import argparse
import os
import time
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean, median

# Before the libraries load, so that each sizes its thread pool to one core and picks its own best BLAS kernel.
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
# ruff: noqa: E402

import numpy as np
import trainer_peers as peers
from trainer_peers import Work

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.search.space.recipes import TEXTBOOK

GRID = [
    Work((16, 32, 10), batch=1, rows=1024, epochs=1),
    Work((16, 32, 10), batch=32, rows=8192, epochs=3),
    Work((16, 64, 64, 10), batch=64, rows=8192, epochs=3),
    Work((54, 128, 128, 7), batch=128, rows=8192, epochs=2),
    Work((100, 256, 256, 256, 2), batch=256, rows=8192, epochs=1),
]
SIDE = 1024


def timed(run):
    start = time.process_time()
    result = run()
    return time.process_time() - start, result


def race(runs, repeats):
    """The median CPU seconds of each, over interleaved repeats after a warm-up; then its first time and its loss."""
    first = {name: timed(run) for name, run in runs.items()}
    rounds = [{name: timed(run)[0] for name, run in runs.items()} for _ in range(repeats)]
    return {name: median(times[name] for times in rounds) for name in runs}, first


def name(work):
    return "-".join(map(str, work.sizes))


def grid(repeats):
    matrix = np.random.default_rng(0).normal(size=(SIDE, SIDE)).astype(np.float32)
    out = np.empty_like(matrix)
    print(
        "| Layer sizes | Batch | bpsearch, ms | JAX warm | JAX cold | PyTorch | scikit-learn | GFLOP/s | Of the limit |"
    )
    ratios = []
    for work in GRID:
        makers = {
            "ours": peers.with_bpsearch,
            "jax": peers.with_jax,
            "torch": peers.with_torch,
            "sklearn": peers.with_sklearn,
        }
        runs = {peer: make(work) for peer, make in makers.items()}
        times, first = race(runs | {"limit": lambda: [np.matmul(matrix, matrix, out=out) for _ in range(8)]}, repeats)
        ours, limit = times["ours"], 8 * 2 * SIDE**3 / times["limit"]
        ratios.append([times["jax"] / ours, first["jax"][0] / ours, times["torch"] / ours, times["sklearn"] / ours])
        cells = " | ".join(f"{ratio:.2f}x" for ratio in ratios[-1])
        rate = f"{work.flops / ours / 1e9:.0f} | {work.flops / ours / limit:.0%} of {limit / 1e9:.0f}"
        losses = [first[peer][1] for peer in makers]
        print(f"| {name(work)} | {work.batch} | {ours * 1e3:.1f} | {cells} | {rate} | losses {np.round(losses, 2)}")
        assert max(losses) < 1.5 * min(losses), "the peers did not do comparable work"
    print(
        "| Geometric mean | | |", " | ".join(f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True))
    )


def random_works(count):
    rng = np.random.default_rng(1)
    for i in range(count):
        hidden = np.exp(rng.uniform(np.log(5), np.log(300), rng.integers(1, 4))).astype(int).tolist()
        inputs = 2000 if i % 7 == 0 else int(np.exp(rng.uniform(np.log(3), np.log(300))))
        sizes, batch = (inputs, *hidden, (1, 2, 5, 26, 100)[i % 5]), int(rng.choice([1, 7, 32, 100, 256]))
        activation, optimiser = ("relu", "tanh", "sigmoid", "silu")[i % 4], ("adamw", "adamw", "sgd")[i % 3]
        cost = sum(a * b for a, b in pairwise(sizes)) * (batch + 15) + 20_000
        yield Work(sizes, batch, batch * int(np.clip(1e8 / cost, 16, 2000)), 1, activation, optimiser)


def random_shapes(repeats):
    print("\n| Layer sizes | Batch | Activation | Optimiser | JAX warm | tanh / ReLU | sigmoid / ReLU |")
    for work in random_works(20):
        runs = {
            a: peers.with_bpsearch(replace(work, activation=a)) for a in {"relu", "tanh", "sigmoid", work.activation}
        }
        times, _ = race(runs | {"jax": peers.with_jax(work)}, repeats)
        ratios = times["jax"] / times[work.activation], times["tanh"] / times["relu"], times["sigmoid"] / times["relu"]
        cells = " | ".join(f"{ratio:.2f}x" for ratio in ratios)
        print(f"| {name(work)} | {work.batch} | {work.activation} | {work.optimiser} | {cells} |")


def textbook(path, repeats):
    table = np.loadtxt(path)
    x, y = table[:, :-1] / 100, table[:, -1].astype(int)
    recipe = {key: value for key, value in TEXTBOOK.standard.items() if key != "hidden_layers"}
    params = Hyperparameters(**recipe | {"units": (20,), "epochs": 20, "threshold": 0.0})
    options = {"activation": "logistic", "solver": "sgd", "momentum": 0, "learning_rate_init": 0.5, "shuffle": False}
    theirs = partial(peers.sklearn_networks, x, y, 1, hidden_layer_sizes=(20,), batch_size=1, max_iter=1)
    ours = peers.bpsearch_networks(peers.training_set(x, y, 10), params, 1)
    times, _ = race({"ours": ours, "sklearn": theirs(**options)}, repeats)
    step = times["ours"] / params.epochs
    print(f"\nTextbook 16-20-10: {step / len(x) * 1e9:.0f} ns a row, {times['sklearn'] / step:.0f}x scikit-learn")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pendigits", type=Path, help="UCI pendigits, as whitespace-separated text")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    grid(arguments.repeats)
    random_shapes(arguments.repeats)
    if arguments.pendigits:
        textbook(arguments.pendigits, arguments.repeats)
