"""What a study costs around its trainer: workers, overhead, long studies, start-up and memory.

python benchmarks/study.py [workers] [overhead] [long] [start] [memory]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import numpy as np
from toy_study import toy_study

from bpsearch.search.picks import refitting
from bpsearch.search.runner import run_study
from bpsearch.search.running import job
from bpsearch.search.running.observer import Observer
from bpsearch.storage.database.results import Results


def elapsed(settings):
    """Seconds into the study at which each trial was stored."""
    run_study(settings, Observer(), restart=True)
    with Results(settings.database) as results:
        return [trial["elapsed"] for trial in results.study().leaderboard(sort="trial")]


def workers(folder):
    def seconds(count):
        return elapsed(toy_study(folder / "workers.db", 10_000, {"trials": 10, "workers": count}, {}))[-1]

    print(f"Two workers: {median(seconds(1) / seconds(2) for _ in range(3)):.2f}x one")


def overhead(folder):
    """Whatever part of two cores' time is not spent inside the trainer."""
    spent, train = [], job.train

    def timed(*arguments, **options):
        start = time.thread_time()
        try:
            return train(*arguments, **options)
        finally:
            spent.append(time.thread_time() - start)

    class Clock(Observer):
        def started(self, *_):
            spent.clear()
            self.start = time.perf_counter()

    settings, clock = toy_study(folder / "overhead.db", 10_000, {"time": 30, "workers": 2}, {}), Clock()
    job.train = refitting.train = timed
    run_study(settings.model_copy(update={"data": settings.data.model_copy(update={"validation": None})}), clock)
    job.train = refitting.train = train
    wall = time.perf_counter() - clock.start
    print(
        f"A default 30 s study took {wall:.1f} s; {1 - sum(spent) / (2 * wall):.1%} of the cores' time was not training"
    )


def long(folder):
    space = {"epochs": 2, "units": {"min": 2, "max": 16}, "hidden_layers": {"min": 1, "max": 2}}
    times = elapsed(toy_study(folder / "long.db", 100, {"trials": 2000, "networks": 1}, space))
    first, last = times[99], times[-1] - times[-101]
    print(f"2,000 tiny trials: the first hundred took {first:.1f} s, and the last {last / first:.2f}x that")


def command(folder, table, search, **environment):
    """Wall seconds and peak megabytes of `bpsearch run`."""
    (folder / "run.toml").write_text(f'[data]\ntrain = "{table}"\ntarget = -1\n[search]\n{search}')
    start, arguments = time.perf_counter(), [sys.executable, "-m", "bpsearch", "run", "run.toml", "--restart"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    _, status, usage = os.wait4(subprocess.Popen(arguments, cwd=folder, env=os.environ | environment, **quiet).pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def start(folder):
    table = toy_study(folder / "start.db", 1000, {}, {}).data.train
    first, *later = (command(folder, table, "trials = 1", NUMBA_CACHE_DIR=str(folder))[0] for _ in range(6))
    print(f"A one-trial run: {median(later):.1f} s, and {first - median(later):.1f} s more the first time, to compile")


def memory(folder):
    rng = np.random.default_rng(0)
    with (folder / "large.csv").open("w") as file:
        file.write(",".join(f"x{j}" for j in range(50)) + ",y\n")
        for _ in range(100):
            x = rng.normal(size=(10_000, 50))
            np.savetxt(file, np.column_stack([x, x[:, 0] * x[:, 1] > 0]), "%.4g", ",")
    for count in (1, 2, 8):
        _, peak = command(folder, "large.csv", f"trials = 3\nworkers = {count}")
        print(f"1,000,000 x 50 (200 MB as float32), {count} workers: peak {peak:.0f} MB")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (workers, overhead, long, start, memory)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
