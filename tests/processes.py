"""Real `bpsearch` processes that can be signalled. They are forked from a warm one, since imports take seconds."""

import ctypes
import multiprocessing
import multiprocessing.forkserver
import os
import resource
import signal
import sys
import tempfile
import time
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import pytest
import sqlalchemy as sa

from bpsearch.__main__ import main
from bpsearch.model.errors import InputError
from bpsearch.storage.database.results import Results

PATIENCE = 300
"""Seconds after which a test gives up, rather than hang. No result depends on it."""
ENDLESS = {"epochs": 100_000, "batch_size": 1, "shapes": [[512, 512]], "learning_rate": 1e-6, "patience": 1.0}
"""A space whose networks train for hours."""

_RECORD = {
    "leaderboard": "trial, state, n_parameters, n_networks, score_mean, score_std, loss, seed, CAST(params AS text)",
    "networks": "trial, seed, score, loss, epochs, kept_epoch",
    "curves": "trial, seed, epoch, train_loss, validation_loss",
    "picks": "pick, validation, test, n_parameters, trial",
}


class Background:
    """Calls `prepare` and then `target` in a new process, which is killed at the end of a `with` block."""

    def __init__(self, folder, target, prepare=None):
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name, "output")
        self._log.touch()
        self.process = _context().Process(target=_main, args=(folder, target, self._log, prepare))
        self.process.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        self._folder.cleanup()

    @property
    def output(self):
        return self._log.read_text()

    def wait_until(self, condition):
        def met():
            alive = self.process.is_alive()
            return condition() or (not alive and pytest.fail(self.output))

        wait_until(met)

    def signal(self, number):
        os.kill(self.process.pid, number)

    def finish(self, code=0):
        self.process.join(PATIENCE)
        assert self.process.exitcode == code, self.output
        assert "Traceback" not in self.output, self.output
        return self.output


class Command(Background):
    def __init__(self, folder, *arguments, prepare=None):
        super().__init__(folder, partial(_bpsearch, *map(str, arguments)), prepare)


def command(folder, *arguments, code=0, prepare=None):
    """Runs to its end, and returns all that it printed."""
    with Command(folder, *arguments, prepare=prepare) as running:
        return running.finish(code)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def count_trials(database, study="study"):
    with suppress(InputError), Results(database) as results:
        return next((row["trials"] for row in results.studies() if row["study"] == study), 0)
    return 0


def record(database, study="study"):
    """All that must be the same however a study was run."""
    with Results(database) as results:
        return {
            view: sorted(
                (tuple(row.values()) for row in results.query(f"SELECT {columns} FROM {view} WHERE study = '{study}'")),
                key=lambda row: row[:3],
            )
            for view, columns in _RECORD.items()
        }


def hide(module):
    """For `prepare`: as if the module were not installed."""
    sys.modules[module] = None


def die_after(statement):
    """For `prepare`: the process is killed once it has run SQL that starts with `statement`."""

    @sa.event.listens_for(sa.Engine, "after_cursor_execute")
    def die(connection, cursor, sql, *_):
        if sql.strip().startswith(statement):
            os.kill(os.getpid(), signal.SIGKILL)


def signal_while_saving(number, handler=signal.SIG_DFL):
    """For `prepare`: the signal arrives when a file has been written, and is yet to take its name."""
    signal.signal(number, handler)
    os.fsync = lambda _: signal.raise_signal(number)


def limit_files(size):
    """For `prepare`: writes beyond `size` bytes fail, as on a full disk."""
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


def obey_permissions():
    """For `prepare`: root gives up its capabilities, and with them its leave to write anywhere."""
    if os.geteuid() == 0:
        header, none = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        assert ctypes.CDLL(None).capset(header, none) == 0


@cache
def _context():
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["warm"])
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(Path(__file__).parent), prepend=os.pathsep)
        patch.setenv("OPENBLAS_NUM_THREADS", "1")
        multiprocessing.forkserver.ensure_running()
    return context


def _main(folder, target, log, prepare):
    os.chdir(folder)
    with log.open("a") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    if prepare:
        prepare()
    target()


def _bpsearch(*arguments):
    sys.argv = ["bpsearch", *arguments]
    main()
