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


@contextmanager
def study_lock(database: Database, name: str) -> Iterator[None]:
    """Held by the one run of a study."""
    with _try_lock(database, f"study {name}") as held:
        if not held:
            raise InputError(f"Study {name!r} is already running in {database.name}. Wait for it, or stop it.", "name")
        yield


@contextmanager
def setup_lock(database: Database) -> Iterator[None]:
    """Held while Optuna creates its tables, which two processes must not do at once."""
    while True:
        with _try_lock(database, "setup") as held:
            if held:
                yield
                return
        time.sleep(0.05)


def _try_lock(database: Database, name: str) -> AbstractContextManager[bool]:
    key = hashlib.sha256(name.encode()).hexdigest()[:15]
    if database.path:
        return _file_lock(database, Path(f"{database.path}-{key}.lock"))
    return _advisory_lock(database, int(key, 16))


@contextmanager
def _file_lock(database: Database, path: Path) -> Iterator[bool]:
    # A lock file may be removed only while nobody is between opening and locking it. SQLite's write lock sees to that.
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
def _advisory_lock(database: Database, key: int) -> Iterator[bool]:
    with database.explaining(), database.engine.connect() as connection:
        connection.detach()  # Closing it then ends the server's session, and with that the lock.
        held = connection.scalar(sa.select(sa.func.pg_try_advisory_lock(key)))
        connection.commit()
        yield bool(held)
