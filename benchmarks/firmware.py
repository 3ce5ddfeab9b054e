"""Test error against bytes for `shrink`, beside the ensemble and emlearn, and the time of one prediction in C.

    python benchmarks/firmware.py FOLDER [--tables NAME ...] [--plot docs/firmware.png]

FOLDER is laid out as for benchmarks/accuracy.py. Needs the `benchmark` dependency group, gcc and arm-none-eabi-gcc.
Studies and results are kept in --work, and only what is missing there is measured. Every run has one core.
"""

import argparse
import json
import os
import subprocess
import time
from pathlib import Path
from statistics import geometric_mean

os.environ.update(dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1"))

import emlearn
import firmware_peers
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bpsearch

SIZES = (4000, 16_000)
OPTIMISATIONS = ("-O2", "-Os")

# Prints the nanoseconds of one prediction, as the least of several rounds over the rows of rows.h.
TIMER = """
#include <stdio.h>
#include <time.h>
#include "rows.h"
#include "model.h"
int peer_predict(const float *, int);
float peer_regress1(const float *, int);
#define TIME(call) { double least = 1e9; for (int round = 0; round < 9; round++) { clock_t start = clock(); \\
    for (int n = 0; n < 2000; n++) { int i = n % N_ROWS; call; } \\
    double ns = (clock() - start) * 1e9 / CLOCKS_PER_SEC / 2000; least = ns < least ? ns : least; } \\
    printf("%f ", least); }
int main(void)
{
    float outputs[MODEL_N_OUTPUTS];
    static int categories[N_ROWS][MODEL_N_CATEGORIES + 1];
    for (int i = 0; i < N_ROWS; i++)
        for (int j = 0; j < MODEL_N_CATEGORIES; j++) categories[i][j] = CATEGORY(j, texts[i][j]);
    TIME(model_predict(numbers[i], categories[i], outputs))
    TIME(PEER(encoded[i], sizeof encoded[0] / sizeof(float)))
}
"""


def study_settings(folder, classifies, work, seconds):
    data = {"train": folder / "train.csv", "test": folder / "test.csv", "target": "target"}
    data["task"] = "classification" if classifies else "regression"
    search = {"time": seconds, "workers": 1, "metric": "accuracy" if classifies else "rmse"}
    return {"database": work / f"{folder.name}.db", "data": data, "search": search}


def error(pick, classifies):
    return 1 - pick["test"] if classifies else pick["test"]


def c_array(declaration, rows, spell):
    return f"{declaration} = {{{','.join('{' + ','.join(map(spell, row)) + '}' for row in rows)}}};\n"


def speed_ups(predictor, test, work):
    """emlearn's time over ours. Ours starts from raw values, and emlearn's from ready inputs."""
    schema, network = predictor.model.schema, predictor.model.members[0].network
    classifies, a = predictor.task == "classification", network.architecture
    d_in = int(network.tensors()["layer0.weights"].any(axis=(0, 2)).sum())
    (work / "peer.c").write_text(firmware_peers.mlp_code([d_in, *a.units, a.n_outputs], classifies))
    predictor.export(work / "model.c")
    rows = pd.read_csv(test).head(200).assign(_number=0.0, _text="")  # C has no empty arrays.
    numbers, texts = rows[[*schema.numbers, "_number"]].astype(float), rows[[*schema.coded, "_text"]].fillna("")
    (work / "rows.h").write_text(
        f"#include <math.h>\n#define nan NAN\n#define N_ROWS {len(rows)}\n"
        f"#define PEER {firmware_peers.mlp_entry(classifies)}\n"
        f"#define CATEGORY(j, text) {'model_category(j, text)' if schema.coded else 0}\n"
        + c_array(f"float numbers[][{numbers.shape[1]}]", numbers.to_numpy(), str)
        + c_array(f"const char *texts[][{texts.shape[1]}]", texts.astype(str).to_numpy(), json.dumps)
        + c_array(f"float encoded[][{d_in}]", np.random.default_rng(0).normal(size=(len(rows), d_in)), str)
    )
    (work / "timer.c").write_text(TIMER)
    found = {}
    for flag in OPTIMISATIONS:
        command = ["gcc", flag, "-w", f"-I{emlearn.includedir}", "timer.c", "model.c", "peer.c", "-lm", "-o", "timer"]
        subprocess.run(command, cwd=work, check=True)
        ours, theirs = map(float, subprocess.check_output(work / "timer").split())
        found |= {f"ns {flag}": ours, f"speed-up {flag}": theirs / ours}
    return found


def measure_ours(folder, classifies, options):
    settings = study_settings(folder, classifies, options.work, options.seconds)
    found = {"ensemble": error(bpsearch.run(settings).picks()["ensemble"], classifies)}
    for size in SIZES:
        study = bpsearch.shrink(settings, size, time=options.shrink_seconds)
        predictor = bpsearch.load(study, "shrunk")
        predictor.export(options.work / f"{folder.name}_{size}.safetensors")
        found[f"shrunk {size}"] = error(study.picks()["shrunk"], classifies)
        speeds = speed_ups(predictor, folder / "test.csv", options.work)
        found |= {f"{key} {size}": value for key, value in speeds.items()}
    return found


def measure_peer(folder, classifies, _):
    return {f"emlearn {size}": firmware_peers.least_error(folder, classifies, size) for size in SIZES}


def cached(measure, folder, classifies, options):
    path = options.work / f"{folder.name}.{measure.__name__}.json"
    if not path.exists():
        path.write_text(json.dumps(measure(folder, classifies, options)))
    return json.loads(path.read_text())


def report(results):
    print(results.to_string(float_format="%.4g"))
    ratios = [(f"{name} {size}", "ensemble") for name in ("shrunk", "emlearn") for size in SIZES]
    for ours, other in [*ratios, (f"shrunk {SIZES[0]}", f"emlearn {SIZES[-1]}")]:
        print(f"{ours} over {other}: {geometric_mean(results[ours] / results[other]):.3f}")
    for flag in OPTIMISATIONS:
        by_size = ", ".join(f"{size}: {geometric_mean(results[f'speed-up {flag} {size}']):.2f}" for size in SIZES)
        print(f"Speed-up over emlearn's MLP with {flag}, by size: {by_size}")


def plot(results, path):
    figure = Figure(figsize=(5.5, 3.6), layout="constrained")
    axes = figure.add_subplot(xscale="log", yscale="log", xlabel="Flash", ylabel="Test error over the ensemble's")
    for name, label, colour in ("emlearn", "emlearn's best", "tab:orange"), ("shrunk", "bpsearch shrink", "tab:blue"):
        ratios = results[[f"{name} {size}" for size in SIZES]].div(results.ensemble, axis=0)
        axes.plot(SIZES, ratios.T, color=colour, alpha=0.25, linewidth=0.8)
        axes.plot(SIZES, ratios.apply(geometric_mean), "o-", color=colour, linewidth=2.5, label=label)
    axes.axhline(1, color="grey", linestyle=":")
    axes.minorticks_off()
    axes.set_xticks(SIZES, [f"{size // 1000} kB" for size in SIZES])
    axes.set_yticks([1, 1.5, 2, 3, 5], ["1", "1.5", "2", "3", "5"])
    axes.legend(title="Geometric mean; thin lines are tables", frameon=False)
    figure.savefig(path, dpi=110)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--seconds", type=float, default=30, help="for each study")
    parser.add_argument("--shrink-seconds", type=float, default=20)
    parser.add_argument("--work", type=Path, default=Path("build/firmware"))
    parser.add_argument("--cpu-clock", action="store_true", help="count the budgets in CPU time, on a busy machine")
    parser.add_argument("--plot", type=Path)
    options = parser.parse_args()
    options.work = options.work.resolve()
    options.work.mkdir(parents=True, exist_ok=True)
    if options.cpu_clock:
        time.monotonic = time.process_time
    tasks = pd.read_csv(options.folder / "MANIFEST.tsv", sep="\t", index_col="name").task
    rows = {}
    for name in options.tables or tasks.index:
        arguments = options.folder.resolve() / name, tasks[name] != "regression", options
        rows[name] = cached(measure_ours, *arguments) | cached(measure_peer, *arguments)
    results = pd.DataFrame(rows).T
    report(results)
    if options.plot:
        plot(results, options.plot)


if __name__ == "__main__":
    main()
