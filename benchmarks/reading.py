"""Times reading, splitting and encoding a numeric CSV file against `pandas.read_csv` alone, in fresh processes.

python benchmarks/reading.py [ROWS ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

N_COLUMNS = 50
OUR_SETUP = """
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.search.running.job import JobRunner, load_kernels
load_kernels()
"""
OUR_READ = """
study = Preparation(load_settings({"data": {"train": path, "target": -1}}))
JobRunner(study.problem.head, study.dataset.validation).training_sets(Hyperparameters())
"""
READERS = {"pandas": ("import pandas", "pandas.read_csv(path)"), "bpsearch": (OUR_SETUP, OUR_READ)}
REPEATS = 5
PROGRAM = """
import resource, sys, time
{setup}
path, start, cpu = sys.argv[1], time.perf_counter(), time.process_time()
{read}
print(time.perf_counter() - start, time.process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def write_table(path: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    # Each row is put together from five of these, which is quick and still makes the rows differ.
    pieces = [",".join(f"{value:.5f}" for value in row) for row in rng.normal(size=(50_000, N_COLUMNS // 5))]
    with path.open("w") as out:
        out.write(",".join(f"x{number}" for number in range(N_COLUMNS)) + "\n")
        for row in rng.integers(len(pieces), size=(n_rows, 5)):
            out.write(",".join(pieces[at] for at in row) + "\n")


def measure(path: Path, setup: str, read: str) -> list[float]:
    output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(setup=setup, read=read), path])
    return [float(figure) for figure in output.split()]


def main() -> None:
    print("| Rows | Reader | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for n_rows in map(int, sys.argv[1:] or [100_000, 1_000_000]):
            write_table(path, n_rows)
            rounds = [[measure(path, *reader) for reader in READERS.values()] for _ in range(REPEATS)]
            for name, (seconds, cpu, megabytes) in zip(READERS, np.median(rounds, axis=0), strict=True):
                print(f"| {n_rows:,} | {name} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
