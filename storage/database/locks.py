"""Named locks on a database that end with the process that holds them, however it ends."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

import filelock
import sqlalchemy as sa

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.engines import BUSY_SECONDS

_HANDOVER_SECONDS = 0.5  # A server takes a moment to notice that a process has died.


def study_lock(database: Database, name: str) -> AbstractContextManager[None]:
    """Held by the one run of a study."""
    refusal = InputError(f"Study {name!r} is already running in {database.name}. Wait for it, or stop it.", "name")
    return _lock(database, f"study {name}", _HANDOVER_SECONDS, refusal)


def setup_lock(database: Database) -> AbstractContextManager[None]:
    """Held while Optuna creates its tables, which two processes must not do at once."""
    return _lock(database, "setup", BUSY_SECONDS, BPSearchError(f"Another run is still setting up {database.name}."))


@contextmanager
def _lock(database: Database, name: str, patience: float, refusal: BPSearchError) -> Iterator[None]:
    key, deadline = hashlib.sha256(name.encode()).hexdigest()[:15], time.monotonic() + patience
    while True:
        with (_try_file_lock if database.path else _try_advisory_lock)(database, key) as held:
            if held:
                yield
                return
        if time.monotonic() > deadline:
            raise refusal
        time.sleep(0.05)


@contextmanager
def _try_file_lock(database: Database, key: str) -> Iterator[bool]:
    # A lock file may be removed only while nobody is between opening and locking it. SQLite's write lock sees to that.
    path = Path(f"{database.path}-{key}.lock")
    lock = filelock.FileLock(path, blocking=False)
    with database.writing(), suppress(filelock.Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        if lock.is_locked:
            with suppress(BPSearchError, OSError), database.writing():
                path.unlink()
            lock.release()


@contextmanager
def _try_advisory_lock(database: Database, key: str) -> Iterator[bool]:
    number = int(key, 16)
    with database.explaining(), database.engine.connect() as connection:
        connection.detach()  # Closing it then ends the server's session, and with that the lock.
        # If this machine loses power, the server finds out in about a minute, rather than in hours.
        connection.exec_driver_sql("SET tcp_keepalives_idle = 30; SET tcp_keepalives_interval = 5")
        held = bool(connection.scalar(sa.select(sa.func.pg_try_advisory_lock(number))))
        connection.commit()
        try:
            with database.writing_through(connection):
                yield held
        finally:
            if held and not connection.invalidated:
                with suppress(sa.exc.DBAPIError):  # The session may end some time after we close it.
                    connection.execute(sa.select(sa.func.pg_advisory_unlock(number)))
