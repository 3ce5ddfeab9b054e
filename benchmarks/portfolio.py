"""Derives the portfolio of search/space/portfolio.py, from stored outputs of many configurations on many tables.

    python benchmarks/portfolio.py ARENA LIBRARY [--tables FOLDER] [--variants 24] [--size 14]

ARENA and FOLDER are as for arena.py and accuracy.py. Split 0 of the arena is never used. Each configuration is trained
once on each table, as a 30 s study would screen it, and its outputs are kept in the folder LIBRARY. The candidates are
today's portfolio, all that the library holds, and new variants of the portfolio. They are then taken one at a time,
each time the one that most improves the replayed ensembles. Put the printed rows in place of the old, and repeat.
"""

import argparse
import json
import math
import pickle
import random
import tempfile
from pathlib import Path

import arena
import numpy as np

from bpsearch.model.inputs.features import RawRows
from bpsearch.model.stop import Stop
from bpsearch.search.budget import Outlook
from bpsearch.search.picks.ensemble import best_shares
from bpsearch.search.preparation import Preparation
from bpsearch.search.running.job import Failure, Job, JobRunner
from bpsearch.search.settings.loading import load_settings
from bpsearch.search.space import pacing, portfolio, recipes
from bpsearch.search.space.sizing import Sizer

SEARCH_WORK = 3e12
VALUES = {
    "hidden_layers": [1, 2, 3, 4],
    "units": [64, 96, 128, 192, 256, 384],
    "activation": ["silu", "relu"],
    "embedding": ["piecewise", "periodic", "none"],
    "bins": [4, 8, 16, 32, 64],
    "dropout": [0, 0.03, 0.1, 0.2, 0.35],
    "level_dropout": [0, 0.1, 0.3],
    "label_smoothing": [0, 0.01, 0.03, 0.1],
    "learning_rate": [0.001, 0.002, 0.004, 0.008, 0.016],
    "weight_decay": [0.03, 0.1, 0.3, 1, 3],
    "averaging": [0.02, 0.04, 0.08, 0.2],
    "epochs": [16, 32, 64, 128, 512],
}
MORE_TABLES = {"abalone": "rmse", "bike_sharing": "rmse", "spambase": "roc_auc", "satellite": "log_loss"}
SHORTLIST = 10


def variants(rows, count, rng):
    """Each has about a third of a row's settings drawn afresh."""
    for _ in range(count):
        pairs = zip(rng.choice(rows), VALUES.values(), strict=True)
        yield tuple(rng.choice(values) if rng.random() < 0.35 else value for value, values in pairs)


def studies(options, scratch):
    """The name and settings of each. Small tables are noisy and cheap, so they count twice."""
    for name, about in arena.published(options.arena).iterrows():
        for split in (1, 2) if about.rows < 3000 else (1,):
            yield f"{name}.{split}", lambda n=name, s=split: arena.study_of(options.arena, n, s, scratch)
    for name, metric in MORE_TABLES.items() if options.tables else ():
        data = {part: options.tables / name / f"{part}.csv" for part in ("train", "test")}
        data |= {"target": "target", "split": "random", "task": "regression" if metric == "rmse" else "classification"}
        yield name, lambda d=data, m=metric: {"data": d, "search": {"metric": m}}


class Trainer:
    def __init__(self, settings):
        study = Preparation(load_settings(settings))
        self.space, self.head, self.dataset = study.space, study.problem.head, study.dataset
        self.jobs = JobRunner(self.head, self.dataset.validation)
        self.sizer = Sizer(study.settings, self.space, self.jobs.training_sets)
        whole = SEARCH_WORK / self.dataset.validation.n_networks
        self.allowance = pacing.by_clock(Outlook(0, whole, whole), 0).fresh

    def outputs(self, row, derived):
        """Of the first team, on the validation rows and on the test rows, and the seconds that it took."""
        start = dict(zip(VALUES, row, strict=True)) | {"derived": derived}
        params = self.sizer.fit(self.space.params(self.space.proposal_for(start)), self.allowance)
        seed, test = random.Random(str(row)).randrange(10**9), self.dataset.test.features
        team = [self.jobs.run(Job(params, k, seed + k), Stop()) for k in range(self.dataset.validation.team_size)]
        if any(isinstance(result, Failure) for result in team):
            return None
        on_test = [
            self.head.decode(network.outputs(encoder.encode(test)), encoder.target, RawRows(test))
            for network, encoder, _ in (result.weights for result in team)
        ]
        on_validation = np.concatenate([result.weights.outputs for result in team])
        seconds = sum(result.score.seconds for result in team)
        return on_validation.astype(np.float32), np.mean(on_test, axis=0, dtype=np.float32), seconds


def stored_outputs(path, make_settings, rows):
    """Trains what the file lacks. The first row decides the table's derived inputs, as in a study."""
    shelf = pickle.loads(path.read_bytes()) if path.exists() else {"outputs": {}}
    if missing := [row for row in rows if row not in shelf["outputs"]]:
        trainer = Trainer(make_settings())
        head, truth = trainer.head, trainer.dataset.validation.truth
        if "derived" not in shelf:
            probes = {derived: trainer.outputs(rows[0], derived) for derived in recipes.DERIVED}
            derived = min(probes, key=lambda name: head.loss(probes[name][0], truth))
            shelf |= {"head": head, "validation": truth, "test": trainer.dataset.test.truth}
            shelf |= {"derived": derived, "probes": probes}
        shelf["outputs"] |= {row: trainer.outputs(row, shelf["derived"]) for row in missing}
        path.write_bytes(pickle.dumps(shelf))
    return shelf


def replayed_error(shelf, rows):
    """The logarithm of the test error of the ensemble that a study would make of these trials."""
    head = shelf["head"]
    trials = [*shelf["probes"].values(), *filter(None, map(shelf["outputs"].get, rows))]
    shares = best_shares(head, [trial[0] for trial in trials], shelf["validation"])
    score = head.score(np.tensordot(shares, [trial[1] for trial in trials], 1), shelf["test"])
    return math.log(1 - score if head.sign < 0 else score)


def choose(shelves, candidates, first, size):
    # A table on which configurations differ wildly would otherwise decide alone.
    alone = np.array([[replayed_error(shelf, [row]) for shelf in shelves] for row in candidates])
    weights = 1 / (alone.std(axis=0) + 0.01)
    weights /= weights.sum()
    chosen, now = [first], np.array([replayed_error(shelf, []) for shelf in shelves])
    gains = dict(zip(candidates, (now - alone) @ weights, strict=True))
    del gains[first]
    while len(chosen) < size and gains:
        # Gains shrink as the portfolio grows, so only the most promising are worked out again.
        shortlist = sorted(gains, key=gains.get, reverse=True)[:SHORTLIST]
        errors = {row: np.array([replayed_error(shelf, [*chosen[1:], row]) for shelf in shelves]) for row in shortlist}
        gains |= {row: (now - errors[row]) @ weights for row in shortlist}
        chosen.append(best := max(shortlist, key=gains.get))
        now = errors[best]
        print(f"{len(chosen)} configurations: the last gains {gains.pop(best):.2%}", flush=True)
    return chosen


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("arena", type=Path)
    parser.add_argument("library", type=Path)
    parser.add_argument("--tables", type=Path)
    parser.add_argument("--variants", type=int, default=24)
    parser.add_argument("--size", type=int, default=14)
    options = parser.parse_args()
    options.library.mkdir(parents=True, exist_ok=True)
    index = options.library / "candidates.json"
    rows = portfolio.ROWS
    known = list(map(tuple, json.loads(index.read_text()))) if index.exists() else []
    candidates = list(dict.fromkeys([*rows, *known, *variants(rows, options.variants, random.Random(len(known)))]))
    index.write_text(json.dumps(candidates))
    with tempfile.TemporaryDirectory() as scratch:
        named = studies(options, Path(scratch))
        shelves = [stored_outputs(options.library / f"{name}.pickle", make, candidates) for name, make in named]
    chosen = choose(shelves, candidates, rows[0], options.size)
    print(*(f"    {row}," for row in chosen), sep="\n")


if __name__ == "__main__":
    main()
