"""Times the table reader against `pandas.read_csv` on numeric CSV files, each read in a fresh process.

python benchmarks/reading.py [ROWS ...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

N_COLUMNS = 50
READERS = {
    "pandas": ("import pandas", "pandas.read_csv(path)"),
    "bpsearch": ("from bpsearch.storage import tables", "tables.read_table(path, -1, tables.ReadOptions())"),
}
PROGRAM = """
import resource, sys, time
{setup}
path, start, cpu = sys.argv[1], time.perf_counter(), time.process_time()
{read}
print(time.perf_counter() - start, time.process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def write_table(path: Path, n_rows: int) -> None:
    rng = np.random.default_rng(0)
    lines = [",".join(f"{value:.5f}" for value in row) + "\n" for row in rng.normal(size=(10_000, N_COLUMNS))]
    with path.open("w") as out:
        out.write(",".join(f"x{number}" for number in range(N_COLUMNS)) + "\n")
        out.writelines(lines[row] for row in rng.integers(len(lines), size=n_rows))


def main() -> None:
    print("| Rows | Reader | Seconds | CPU seconds | Peak MB |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for n_rows in map(int, sys.argv[1:] or [100_000, 1_000_000]):
            write_table(path, n_rows)
            for name, (setup, read) in READERS.items():
                output = subprocess.check_output([sys.executable, "-c", PROGRAM.format(setup=setup, read=read), path])
                seconds, cpu, megabytes = map(float, output.split())
                print(f"| {n_rows:,} | {name} | {seconds:.2f} | {cpu:.2f} | {megabytes:.0f} |")


if __name__ == "__main__":
    main()
