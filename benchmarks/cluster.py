"""Compares two Dask workers with two threads, and estimates the window that keeps 16 and 64 workers busy."""

import argparse
import heapq
import random
import statistics
import tempfile
from pathlib import Path

from toy_study import toy_study

from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.storage.database.results import Results

BUSY = 0.8
WINDOWS = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512, 768, 1024)
LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def seconds_a_trial(database, trials, epochs, scheduler=None):
    """From the first stored trial to the last, so that starting up is left out."""
    space = {"shapes": [[128, 128]], "block": "plain", "embedding": "none", "epochs": epochs, "patience": 1.0}
    settings = toy_study(database, 4000, {"trials": trials + 1, "prune": False, "workers": 2}, space)
    run_study(settings, Observer(), restart=True, scheduler=scheduler)
    with Results(database) as results:
        return results.query(f"SELECT (max(elapsed) - min(elapsed)) / {trials} AS s FROM leaderboard")[0]["s"]


def compare(database, trials, repeats):
    from distributed import LocalCluster

    epochs = max(1, round(20 / seconds_a_trial(database, 3, 20)))
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        seconds_a_trial(database, 2, 1, cluster.scheduler_address)
        pairs = [
            [seconds_a_trial(database, trials, epochs, scheduler) for scheduler in (None, cluster.scheduler_address)]
            for _ in range(repeats)
        ]
    threads, dask = map(statistics.median, zip(*pairs, strict=True))
    print(f"A trial of 5 networks: {threads:.2f} s on two threads, {dask:.2f} s on two Dask workers.")
    print(f"Dask has {threads / dask:.0%} of the threads' throughput.")


def recorded_trials(database, name):
    """The seconds of each network, for the later half of the trials, since trials grow as a study does."""
    with Results(database) as results:
        study = results.study(name)
        count = len(study.leaderboard())
        trials = [[network["seconds"] for network in study.trial(n)["networks"]] for n in range(count // 2, count)]
    return [trial for trial in trials if trial]


def busy_share(trials, workers, window):
    """Replays the search loop, until the last trial is opened: a trial's other networks wait for its first, the
    earliest trial's go first, and trial n waits for all up to n - window. Coordinating takes no time."""
    left, ready, running = [len(trial) for trial in trials], [], []
    now, work, opened, stored = 0.0, 0.0, 0, 0
    while opened < len(trials):
        while opened < min(stored + window, len(trials)):
            heapq.heappush(ready, (opened, 0))
            opened += 1
        while ready and len(running) < workers:
            trial, position = heapq.heappop(ready)
            heapq.heappush(running, (now + trials[trial][position], trial, position))
        work += len(running) * (running[0][0] - now)
        now, trial, position = heapq.heappop(running)
        left[trial] -= 1
        for other in range(1, len(trials[trial]) if position == 0 else 0):
            heapq.heappush(ready, (trial, other))
        while stored < opened and not left[stored]:
            stored += 1
    return work / (now * workers)


def estimate(recorded):
    trials, totals = random.Random(0).choices(recorded, k=10_000), [sum(trial) for trial in recorded]
    print(f"{len(recorded)} recorded trials: median {statistics.median(totals):.2f} s, longest {max(totals):.2f} s.")
    for workers in (16, 64):
        shares = {window: busy_share(trials, workers, window) for window in WINDOWS}
        enough = next((window for window in WINDOWS if shares[window] >= BUSY), WINDOWS[-1])
        verdicts = (f"{shares[window]:.0%} busy with window = {window}" for window in (WINDOWS[0], enough))
        print(f"{workers} workers would be {', and '.join(verdicts)}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=12, help="in each timed run; 0 skips the comparison")
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--database", help="recorded trials to estimate from; default: a new study of a toy table")
    parser.add_argument("--study")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if options.trials:
            compare(Path(folder, "timed.db"), options.trials, options.repeats)
        if not (database := options.database):
            database = Path(folder, "recorded.db")
            run_study(toy_study(database, 1000, {"trials": 100}, {}), Observer())
        estimate(recorded_trials(database, options.study))


if __name__ == "__main__":
    main()
