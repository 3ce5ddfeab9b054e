"""Test error of bpsearch's default study beside RealMLP, Optuna with scikit-learn, FLAML and an RBF SVM.

    python benchmarks/accuracy.py FOLDER [--seconds 5 30] [--seeds 3] [--jobs 2]

FOLDER holds MANIFEST.tsv (`name`, `task`) and, for each table, NAME/train.csv and NAME/test.csv with a `target` column.
Peers' results are read from FOLDER/reference.tsv and from the cache, and are otherwise measured, which needs the
`benchmark` dependency group. Every run has one core.
"""

import argparse
import json
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import geometric_mean

os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import pandas as pd

import bpsearch

PEERS = ("realmlp", "optuna_sklearn", "flaml", "svm")


def run_bpsearch(folder, classifies, seconds, seed):
    with tempfile.TemporaryDirectory() as scratch:
        data = {"train": folder / "train.csv", "test": folder / "test.csv", "target": "target"}
        data["task"] = "classification" if classifies else "regression"
        search = {"time": seconds, "workers": 1, "metric": "accuracy" if classifies else "rmse"}
        start = time.process_time()
        study = bpsearch.run({"database": Path(scratch, "results.db"), "seed": seed, "data": data, "search": search})
        cpu, picks = time.process_time() - start, study.picks()
    errors = {name: 1 - pick["test"] if classifies else pick["test"] for name, pick in picks.items()}
    return errors | {"cpu": cpu, "shrink": picks["best"]["n_parameters"] / picks["smallest"]["n_parameters"]}


def peer_results(folder, tasks, peers, cache, pool):
    """(errors, CPU seconds), each a frame of tables by peers."""
    known = json.loads(cache.read_text()) if cache.exists() else {}
    if (folder / "reference.tsv").exists():
        for row in pd.read_csv(folder / "reference.tsv", sep="\t").to_dict("records"):
            known |= {f"{row['table']} {p}": [row[p], row.get(f"{p}_cpu_seconds", 30)] for p in PEERS if p in row}
    if missing := [(name, peer) for name in tasks for peer in peers if f"{name} {peer}" not in known]:
        from accuracy_peers import measure

        futures = {f"{name} {peer}": pool.submit(measure, peer, folder / name, tasks[name]) for name, peer in missing}
        for key, future in futures.items():
            known[key] = future.result()
            cache.parent.mkdir(parents=True, exist_ok=True)
            cache.write_text(json.dumps(known))
    return (pd.DataFrame({p: {name: known[f"{name} {p}"][i] for name in tasks} for p in peers}) for i in (0, 1))


def report(seconds, ours, peers):
    print(f"\n{seconds:g} s, mean of the seeds:\n{ours.join(peers).to_string(float_format='%.4g')}")
    for pick in ("best", "ensemble", "smallest"):
        ratios = ", ".join(f"{peer} {geometric_mean(ours[pick] / peers[peer]):.3f}" for peer in peers)
        print(f"{pick} over: {ratios}")
    print(
        f"CPU seconds a table: {ours.cpu.mean():.1f}. smallest is {geometric_mean(ours.shrink):.1f}x smaller than best."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float, nargs="*", default=[5, 30])
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="runs at once, each on a core of its own")
    parser.add_argument("--peers", nargs="+", choices=PEERS, default=PEERS)
    parser.add_argument("--cache", type=Path, default=Path("build/peer_errors.json"))
    options = parser.parse_args()
    manifest = pd.read_csv(options.folder / "MANIFEST.tsv", sep="\t")
    tasks = dict(zip(manifest.name, manifest.task != "regression", strict=True))

    with ProcessPoolExecutor(options.jobs) as pool:
        peers, peer_seconds = peer_results(options.folder, tasks, options.peers, options.cache, pool)
        print("Peers' CPU seconds a table:", peer_seconds.mean().round(1).to_dict())
        for seconds in options.seconds:
            runs = [
                (name, pool.submit(run_bpsearch, options.folder / name, classifies, seconds, seed))
                for seed in range(options.seeds)
                for name, classifies in tasks.items()
            ]
            results = pd.DataFrame([future.result() for _, future in runs], [name for name, _ in runs])
            report(seconds, results.groupby(level=0, sort=False).mean(), peers)


if __name__ == "__main__":
    main()
