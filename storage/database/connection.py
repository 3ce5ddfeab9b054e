"""Opening a database, and transactions on it."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Self

import sqlalchemy as sa

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.storage.database.address import locate as locate
from bpsearch.storage.database.address import without_secrets
from bpsearch.storage.database.engines import (
    BUSY_SECONDS,
    engine_on_copy,
    is_writable,
    postgresql_engine,
    read_only,
    sqlite_engine,
)
from bpsearch.storage.database.schema import REVISION, VERSION_TABLE, VIEWS

_OPTUNA_TABLE = "version_info"
_COMMON_NAMES = {"alembic_version", "studies", "trials", *VIEWS}  # Optuna's and ours that another program might use.
_MIGRATION_LOCK = int.from_bytes(b"bpsearch")


class _ThreadState(threading.local):
    session: sa.Connection | None = None


class Database:
    def __init__(self, url: sa.URL, *, create: bool = False) -> None:
        self.url = url
        self.path = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self.name = str(self.path or without_secrets(url))
        self.engine = sqlite_engine(url, self.path, create) if self.path else postgresql_engine(url)
        self._thread = _ThreadState()
        self._opened = self._is_copy = False
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise
        self._opened = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[sa.Connection]:
        """One consistent snapshot."""
        with self.explaining(), self.engine.connect() as connection:
            connection.exec_driver_sql(
                "BEGIN" if self.path else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY"
            )
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sa.Connection]:
        """Commits everything or nothing. SQLite's lock is taken at once, since only then does it wait its turn."""
        if self._is_read_only:
            raise read_only(self.name)
        with self._transaction() as connection:
            yield connection

    @property
    def _is_read_only(self) -> bool:
        return self._is_copy or bool(self.path and not is_writable(self.path))

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        with (
            self.explaining(),
            nullcontext(self._thread.session) if self._thread.session else self.engine.connect() as connection,
            connection.begin(),
        ):
            if self.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def writing_through(self, session: sa.Connection) -> Iterator[None]:
        """Ties this thread's writes to the session that holds a lock, so that none is made after the lock is lost."""
        outer, self._thread.session = self._thread.session, session
        try:
            yield
        finally:
            self._thread.session = outer

    def checkpoint(self) -> bool:
        """Moves everything from SQLite's log into the file itself. False if a reader's open transaction prevents it."""
        if not self.path:
            return True
        with self.explaining(), self.engine.connect() as connection:
            connection.detach()
            connection.exec_driver_sql("PRAGMA busy_timeout = 500")
            _, logged, moved = connection.exec_driver_sql("PRAGMA wal_checkpoint(FULL)").one()
        return bool(logged == moved)

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns the driver's complaints about the file or server into short messages."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            raise self._explained(error) from error

    def _explained(self, error: sa.exc.DBAPIError) -> BPSearchError:
        code = getattr(error.orig, "sqlite_errorname", None) or type(error.orig).__name__
        reason = str(error.orig).partition("\n")[0].rstrip(".")
        if code.startswith("SQLITE_NOTADB"):
            return self._foreign()
        if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
            return read_only(self.name)
        if code.startswith("SQLITE_CORRUPT"):
            return InputError(f"{self.name} is damaged or cut short. Restore it from a copy.", "database")
        if code == "UntranslatableCharacter":
            return InputError(f"{self.name} cannot hold the study's name: {reason}. Choose another.", "name")
        if code == "InsufficientPrivilege" and not self._opened:
            remedy = "A role that may create and change its tables must open it once with this release"
            return InputError(f"Cannot open {self.name}: {reason}. {remedy}.", "database")
        if code.startswith(("SQLITE_FULL", "SQLITE_IOERR", "DiskFull")):
            problem, remedy = f"Cannot write to {self.name} ({reason}). The disk may be full", "free some space"
        elif code.startswith("SQLITE_BUSY"):
            problem, remedy = f"Another program has kept {self.name} locked for {BUSY_SECONDS} s", "close it"
        elif error.connection_invalidated:
            problem, remedy = f"Lost the connection to {self.name} ({reason})", "check the server"
        elif self._opened:
            return BPSearchError(f"The database {self.name} failed: {reason}.")
        else:
            return InputError(f"Cannot open {self.name}: {reason}.", "database")
        return BPSearchError(f"{problem}. Finished trials are safe: {remedy} and run again.")

    def _prepare(self, create: bool) -> None:
        if self.path and Path(f"{self.path}-wal").exists() and not Path(f"{self.path}-shm").exists():
            self._use_copy_if_read_only()  # To read a killed run's log, SQLite has to write an index of it.
        with self.reading() as connection:
            revision = self._revision(connection, create)
        if create and self.path:
            self._use_wal()
        if revision != REVISION:
            self._use_copy_if_read_only()
            self._migrate(create)

    def _use_copy_if_read_only(self) -> None:
        if self.path and not is_writable(self.path) and not self._is_copy:
            self.engine, self._is_copy = engine_on_copy(self.path), True

    def _migrate(self, create: bool) -> None:
        from bpsearch.storage.database.migrations import migrate

        with self._transaction() as connection:
            if not self.path:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            if (revision := self._revision(connection, create)) != REVISION:
                migrate(connection, revision)

    def _use_wal(self) -> None:
        """Readers and the writer then never block each other. Unlike other statements, this one does not wait."""
        deadline = time.monotonic() + BUSY_SECONDS
        with self.explaining(), self.engine.connect() as connection:
            while True:
                try:
                    connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    return
                except sa.exc.OperationalError as error:
                    if "BUSY" not in getattr(error.orig, "sqlite_errorname", "") or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)

    def _revision(self, connection: sa.Connection, create: bool) -> str | None:
        """None where our tables may be added: to an empty file, to Optuna's, or beside a server's unrelated ones."""
        inspector = sa.inspect(connection)
        tables = {*inspector.get_table_names(), *inspector.get_view_names()}
        if VERSION_TABLE not in tables:
            if _OPTUNA_TABLE not in tables and (tables if self.path else tables & _COMMON_NAMES):
                raise self._foreign()
            if not create:
                raise InputError(f"{self.name} holds no bpsearch study yet. Run the study first.", "database")
            return None
        revision = str(connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")))
        if not revision.isdigit() or revision > REVISION:
            raise InputError(f"{self.name} was written by a newer release of bpsearch. Upgrade to open it.", "database")
        return revision

    def _foreign(self) -> InputError:
        return InputError(f"{self.name} is not a bpsearch database. It was left as it is.", "database")
