"""The command line's process."""

import atexit
import gc
import io
import os
import sys

from bpsearch.signals import exit_on_interrupt


def main() -> None:
    with exit_on_interrupt():
        _spare_idle_work()
        if isinstance(sys.stdout, io.TextIOWrapper):  # The locale's own encoding may lack a letter of a label.
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
        from bpsearch import cli

        cli.main()


def _spare_idle_work() -> None:
    """These settings hold for a whole process, so the Python API leaves them alone."""
    # Imports make many objects and no garbage. Searching them, then and at exit, takes a quarter of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # BLAS threads spin as they start, and nothing gains from them.
    # No command uses scikit-learn. Optuna imports it if it can, which would double the wait for a report.
    sys.modules.setdefault("sklearn", None)  # type: ignore[arg-type]


if __name__ == "__main__":
    main()
