"""Times the trainer beside scikit-learn, PyTorch and JAX, on one core, each in its faster precision.

    python benchmarks/trainer.py [--pendigits pendigits_training.txt] [--avx2]

Needs the `benchmark` dependency group.
"""

import argparse
import os
import sys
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
if AVX2_ALONE := "--avx2" in sys.argv:
    os.environ["NUMBA_CPU_NAME"] = "haswell"
    os.environ["NUMBA_CPU_FEATURES"] = "+sse2,+avx,+avx2,+fma,+bmi,+bmi2"
    # XLA's limit binds only its own code. Of its libraries, YNNPACK has to be turned off, and oneDNN has its own.
    os.environ["XLA_FLAGS"] = "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type="
    os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"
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
PRECISIONS = "float32", "bfloat16"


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


def in_each_precision(peer, make, work):
    return {(peer, precision): make(replace(work, precision=precision)) for precision in PRECISIONS}


def fastest(times, peer):
    return min(times[peer, precision] for precision in PRECISIONS)


def grid(repeats):
    print("| Layer sizes | Batch | ms | GFLOP/s | Own float32 | JAX | JAX cold | PyTorch | scikit-learn |")
    ratios = []
    for work in GRID:
        runs = {"sklearn": peers.with_sklearn(work)}
        for peer, make in {"ours": peers.with_bpsearch, "jax": peers.with_jax, "torch": peers.with_torch}.items():
            runs |= in_each_precision(peer, make, work)
        times, first = race(runs, repeats)
        ours, cold = times["ours", "bfloat16"], fastest({key: first[key][0] for key in runs}, "jax")
        others = times["ours", "float32"], fastest(times, "jax"), cold, fastest(times, "torch"), times["sklearn"]
        ratios.append([other / ours for other in others])
        cells = " | ".join(f"{ratio:.2f}x" for ratio in ratios[-1])
        rounding = [peer for peer in ("jax", "torch") if times[peer, "bfloat16"] < times[peer, "float32"]]
        own = f"{ours * 1e3:.1f} | {work.flops / ours / 1e9:.0f}"
        print(f"| {name(work)} | {work.batch} | {own} | {cells} | faster in bfloat16: {rounding}")
        losses = [loss for _, loss in first.values()]
        assert max(losses) < 1.5 * min(losses), "the peers did not do comparable work"
    means = " | ".join(f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True))
    print(f"| Geometric mean | | | | {means} |")


def random_works(count):
    rng = np.random.default_rng(1)
    for i in range(count):
        hidden = np.exp(rng.uniform(np.log(5), np.log(300), rng.integers(1, 4))).astype(int).tolist()
        inputs = 2000 if i % 7 == 0 else int(np.exp(rng.uniform(np.log(3), np.log(300))))
        sizes, batch = (inputs, *hidden, (1, 2, 5, 26, 100)[i % 5]), int(rng.choice([1, 7, 32, 100, 256]))
        activation, optimiser = ("relu", "tanh", "sigmoid", "silu")[i % 4], ("adamw", "adamw", "sgd")[i % 3]
        cost = sum(a * b for a, b in pairwise(sizes)) * (batch + 15) + 20_000
        yield Work(sizes, batch, batch * int(np.clip(1e8 / cost, 16, 2000)), 1, activation, optimiser)


def beside_jax(works, repeats):
    print("\n| Layer sizes | Batch | Activation | Optimiser | ms | JAX |")
    ratios = []
    for work in works:
        ours = peers.with_bpsearch(replace(work, precision="bfloat16"))
        times, _ = race({"ours": ours} | in_each_precision("jax", peers.with_jax, work), repeats)
        ratios.append(fastest(times, "jax") / times["ours"])
        timing = f"{times['ours'] * 1e3:.1f} | {ratios[-1]:.2f}x"
        print(f"| {name(work)} | {work.batch} | {work.activation} | {work.optimiser} | {timing} |")
    print(f"From {min(ratios):.2f}x to {max(ratios):.2f}x, with a geometric mean of {geometric_mean(ratios):.2f}x")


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
    parser.add_argument("--avx2", action="store_true", help="hold bpsearch and JAX to AVX2, and time those two")
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if AVX2_ALONE:
        beside_jax(GRID, arguments.repeats)
    else:
        grid(arguments.repeats)
        beside_jax(random_works(20), arguments.repeats)
    if arguments.pendigits:
        textbook(arguments.pendigits, arguments.repeats)
