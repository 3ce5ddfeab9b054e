"""What derived inputs do to one fixed network's test error, and how long they take to choose.

    python benchmarks/derived.py FOLDER

FOLDER is that of arena.py. Splits 1 and 2 are used. A small table averages several networks, each with its own rows.
"""

import sys
import time
from pathlib import Path
from statistics import fmean, geometric_mean

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from bpsearch.model.heads import Aims, settle_head
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.trainer import train
from bpsearch.search.data.encoding import encoded, training_set
from bpsearch.search.data.parts import Part
from bpsearch.search.running.job import load_kernels
from bpsearch.storage.tables import ReadOptions, read_table

KINDS = ("pairs", "crosses")
NETWORK = {
    "units": (128, 128),
    "activation": "silu",
    "block": "residual",
    "embedding": "piecewise",
    "bins": 32,
    "input_scale": True,
    "dropout": 0.15,
    "level_dropout": 0.2,
    "learning_rate": 0.008,
    "weight_decay": 0.1,
    "averaging": 0.04,
    "precision": "bfloat16",
    "patience": 0.4,
}


def error_of(table, is_test, metric, derived):
    """Also returns the mean CPU seconds that encoding a network's training rows took."""
    rows, test = np.random.default_rng(0).permutation(np.flatnonzero(~is_test)), Part(table, np.flatnonzero(is_test))
    head = settle_head(table.schema, Aims(metric=metric), Part(table, rows).truth)
    epochs = int(np.clip(250_000 // len(rows), 8, 100))
    params = Hyperparameters(**NETWORK, derived=derived, epochs=epochs, loss=head.default_loss)
    outputs, seconds = [], []
    for fold in range(int(np.clip(16_000 // len(rows), 1, 6))):
        validation, rng = Part(table, rows[fold::8]), np.random.default_rng(fold)
        started = time.thread_time()
        data = training_set(Part(table, np.setdiff1d(rows, validation.rows)), head, params.encoding)
        seconds.append(time.thread_time() - started)
        fresh, held_out = data.initialise(params, rng), encoded(validation, head, data.encoder)
        network = train(fresh, params, data.rows, held_out, rng, guide=head.definition.guide).network
        outputs.append(head.decode(network.outputs(encoded(test, head, data.encoder)), data.encoder.target, test.raw))
    score = head.score(np.mean(outputs, axis=0), test.truth)
    return 1 - score if metric == "roc_auc" else score, fmean(seconds)


def measure(folder, about):
    frame = pd.read_csv(folder / f"{about.name}.csv.gz")
    folds = frame.pop("fold").to_numpy()
    table = read_table(
        frame, "target", ReadOptions(task="regression" if about.task == "regression" else "classification")
    )
    plain = [error_of(table, folds == split, about.metric, "none") for split in (1, 2)]
    row = {"rows": len(frame)}
    for kind in KINDS:
        derived = [error_of(table, folds == split, about.metric, kind) for split in (1, 2)]
        row[kind] = geometric_mean(after[0] / before[0] for before, after in zip(plain, derived, strict=True))
        row[f"{kind}, seconds"] = fmean(after[1] - before[1] for before, after in zip(plain, derived, strict=True))
    return row


def main(folder):
    load_kernels()
    published = pd.read_csv(folder / "published.tsv", sep="\t")
    with threadpool_limits(1):
        results = pd.DataFrame([measure(folder, about) for about in published.itertuples()], published.name)
    print(results.to_string(float_format="%.3f"))
    for kind in KINDS:
        ratios = results[kind].sort_values()
        print(f"{kind}: {geometric_mean(ratios):.3f}, or {geometric_mean(ratios[1:]):.3f} without the greatest gain")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
