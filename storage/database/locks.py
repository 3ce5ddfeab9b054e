"""Named locks on a database that end with the process that holds them, however it ends."""

import hashlib
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from pathlib import Path

import sqlalchemy as sa

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.engines import BUSY_SECONDS, connect_file

_HANDOVER_SECONDS = 0.5  # A server takes a moment to notice that a process has died.

# Advisory locks span a database, whose schemas may each hold studies. So a lock's number mixes in that of our table.
_TABLE = f"'{schema.studies.name}'::regclass::oid::bigint"
_HELD_KEYS = f"""
    SELECT (classid::bigint << 32 | objid::bigint) # {_TABLE} FROM pg_locks JOIN pg_database d ON d.oid = database
    WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND datname = current_database()"""


def study_lock(database: Database, name: str) -> AbstractContextManager[None]:
    """Held by the one run of a study."""
    refusal = InputError(f"Study {name!r} is already running in {database.name}. Wait for it, or stop it.", "name")
    return _lock(database, _key(name), _HANDOVER_SECONDS, refusal)


def setup_lock(database: Database) -> AbstractContextManager[None]:
    """Held while Optuna creates its tables, which two processes must not do at once."""
    return _lock(database, 0, BUSY_SECONDS, BPSearchError(f"Another run is still setting up {database.name}."))


def running(database: Database, names: Iterable[str]) -> set[str]:
    """The studies whose locks are held. Looking needs no right to write, and keeps no run out."""
    if database.path:
        return {name for name in names if _is_held(_file(database, _key(name)))}
    with database.reading() as connection:
        held = set(connection.exec_driver_sql(_HELD_KEYS).scalars())
    return {name for name in names if _key(name) in held}


def _key(name: str) -> int:
    return int(hashlib.sha256(name.encode()).hexdigest()[:15], 16)


@contextmanager
def _lock(database: Database, key: int, patience: float, refusal: BPSearchError) -> Iterator[None]:
    deadline = time.monotonic() + patience
    while True:
        with (_try_file_lock if database.path else _try_advisory_lock)(database, key) as held:
            if held:
                yield
                return
        if time.monotonic() > deadline:
            raise refusal
        time.sleep(0.05)


def _file(database: Database, key: int) -> Path:
    return Path(f"{database.path}-{key:x}.lock")


def _is_held(path: Path) -> bool:
    try:
        with closing(connect_file(path, "mode=ro", patience=0)) as connection:
            connection.execute("PRAGMA schema_version")
    except sqlite3.OperationalError:
        return path.exists()
    return False


@contextmanager
def _try_file_lock(database: Database, key: int) -> Iterator[bool]:
    """The lock is a transaction on an empty SQLite file, which comes and goes only under the database's write lock."""
    path = _file(database, key)
    with ExitStack() as stack:
        with database.writing():
            if free := not _is_held(path):
                path.unlink(missing_ok=True)  # A killed run's file may be another user's, or open in a stopped reader.
                engine = sa.create_engine("sqlite://", creator=lambda: connect_file(path), poolclass=sa.NullPool)
                connection = stack.enter_context(engine.connect())
                connection.exec_driver_sql("PRAGMA journal_mode = MEMORY")
                connection.exec_driver_sql("BEGIN EXCLUSIVE")
        try:
            yield free
        finally:
            if free:
                with suppress(BPSearchError, OSError), database.writing():
                    connection.close()
                    path.unlink()


@contextmanager
def _try_advisory_lock(database: Database, key: int) -> Iterator[bool]:
    with database.explaining(), database.engine.connect() as connection:
        connection.detach()  # Closing it then ends the server's session, and with that the lock.
        held = bool(connection.exec_driver_sql(f"SELECT pg_try_advisory_lock({key} # {_TABLE})").scalar())
        connection.commit()
        try:
            with database.writing_through(connection):
                yield held
        finally:
            if held and not connection.invalidated:
                with suppress(sa.exc.DBAPIError):  # The session may end some time after we close it.
                    connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
