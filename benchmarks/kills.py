"""Kills studies at random moments while a reader polls them, and checks that each ends as an unbroken run does.

Each study is short, so that kills also land in creating the database and in finishing the picks. Runs are forked from
this process, so that none is killed while it is merely importing.
"""

import argparse
import multiprocessing
import random
import signal
import sys
import tempfile
from itertools import zip_longest
from pathlib import Path

from toy_study import toy_study

from bpsearch.model.errors import InputError
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.storage.database.results import Results

FORK = multiprocessing.get_context("fork")
TRIALS = 12
GROWING = (
    "SELECT trial, state, params, score_mean, n_networks FROM leaderboard ORDER BY trial",
    "SELECT trial, seed, score, epochs FROM networks ORDER BY trial, seed",
    "SELECT * FROM curves ORDER BY trial, seed, epoch",
)
FINAL = (
    *GROWING,
    "SELECT * FROM picks ORDER BY pick",
    "SELECT trial, position, tensors FROM bp_weights ORDER BY trial, position",
    "SELECT number, state, value FROM trials LEFT JOIN trial_values USING (trial_id) ORDER BY number",
)


class Announcer(Observer):
    """Counts, in shared memory, the trials that a run has said are safe."""

    def __init__(self):
        self.count = FORK.RawValue("i")

    def note(self, text):
        if text.startswith("Warning"):
            print(text, file=sys.stderr)

    def stored(self, trial, picks):
        self.count.value = trial.number + 1


class Fuse:
    """How long a run may live. It adapts to the machine, so that a study is killed about five times."""

    def __init__(self, rng):
        self.rng, self.longest = rng, 0.5

    def burn(self, process):
        process.join(self.rng.uniform(0, self.longest))
        self.longest *= 1.05 if process.is_alive() else 0.8
        process.kill()


def run(database, workers, observer):
    search = {"trials": TRIALS, "networks": 3, "workers": workers}
    run_study(toy_study(database, 300, search, {"epochs": 8, "units": {"min": 4, "max": 32}}), observer)


def read(database, queries):
    """Nothing, until the database has its tables."""
    try:
        results = Results(database)
    except InputError as error:
        assert "Run the study first" in str(error), error
        return [[] for _ in queries]
    with results:
        if results.query("SELECT * FROM picks"):
            assert all(results.study().model(pick) for pick in ("best", "ensemble", "smallest"))
        return [results.query(sql) for sql in queries]


def poll(database, done, reads):
    torn = "SELECT trial FROM leaderboard l WHERE n_networks <> (SELECT count(*) FROM networks WHERE trial = l.trial)"
    while not done.wait(0.1):
        assert read(database, [torn]) == [[]]
        reads.value += 1


def check_survivor(database, unbroken, announced):
    *stored, integrity = read(database, [*GROWING, "PRAGMA integrity_check"])
    count = len(stored[0])
    assert integrity in ([], [{"integrity_check": "ok"}]), integrity
    assert count >= announced, f"{announced} trials were announced, and {count} are stored"
    assert stored == [[row for row in rows if row["trial"] < count] for rows in unbroken[: len(GROWING)]]


def torment(database, unbroken, most_kills, fuse):
    """Runs one study to its end, and returns how often it was killed and read."""
    announcer, done, reads, kills = Announcer(), FORK.Event(), FORK.RawValue("i"), 0
    reader = FORK.Process(target=poll, args=(database, done, reads), daemon=True)
    reader.start()
    while True:
        process = FORK.Process(target=run, args=(database, fuse.rng.choice([1, 2, 8]), announcer))
        process.start()
        if kills < most_kills:
            fuse.burn(process)
        process.join()
        if process.exitcode != -signal.SIGKILL:
            break
        kills += 1
        check_survivor(database, unbroken, announcer.count.value)
    done.set()
    reader.join()
    assert (process.exitcode, reader.exitcode) == (0, 0), "the run or its reader failed"
    for sql, rows, expected in zip(FINAL, read(database, FINAL), unbroken, strict=True):
        for row, wanted in zip_longest(rows, expected):
            assert row == wanted, f"{sql} gave {row!s:.500}, and in an unbroken run {wanted!s:.500}"
    return kills, reads.value


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    fuse, kills, reads, studies = Fuse(random.Random(options.seed)), 0, 0, 0
    with tempfile.TemporaryDirectory() as folder:
        run(Path(folder, "unbroken.db"), 1, Observer())
        unbroken = read(Path(folder, "unbroken.db"), FINAL)
        while kills < options.kills:
            studies += 1
            killed, polled = torment(Path(folder, f"{studies}.db"), unbroken, options.kills - kills, fuse)
            kills, reads = kills + killed, reads + polled
    print(f"{kills} kills and {reads} reads of {studies} studies: no trial lost or doubled, every file sound,")
    print("and every end state equal to an unbroken run's.")


if __name__ == "__main__":
    main()
