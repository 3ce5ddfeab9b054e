"""Opening a database, and transactions on it."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.storage.database.schema import REVISION, VERSION_TABLE

BUSY_SECONDS = 60
_OPTUNA_TABLE = "version_info"


def locate(database: str | Path, folder: Path = Path()) -> sa.URL:
    """A path, relative to `folder`, or an SQLAlchemy URL."""
    if "://" not in str(database):
        url = sa.URL.create("sqlite", database=str(database))
    else:
        try:
            url = sa.make_url(str(database))
        except (sa.exc.ArgumentError, ValueError):
            raise InputError("database is not a valid URL. Expected postgresql://user@host/name.", "database") from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("database must be the path of an SQLite file, or a postgresql:// URL.", "database")
    return url.set(database=str((folder / Path(str(url.database)).expanduser()).resolve()))


class Database:
    def __init__(self, url: sa.URL, *, create: bool = False) -> None:
        self.url = url
        self.path = Path(str(url.database)) if url.get_backend_name() == "sqlite" else None
        self.name = str(self.path or url.difference_update_query(["password"]).set(drivername="postgresql"))
        self.engine = self._sqlite_engine(self.path, create) if self.path else self._postgresql_engine()
        try:
            self._prepare(create)
        except BaseException:
            self.close()
            raise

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
        with self.explaining(), self.engine.begin() as connection:
            if self.path:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Turns the driver's complaints about the file or server into short messages."""
        try:
            yield
        except sa.exc.DBAPIError as error:
            code, reason = getattr(error.orig, "sqlite_errorname", ""), str(error.orig).splitlines()[0]
            if code.startswith("SQLITE_NOTADB"):
                raise self._foreign() from error
            if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
                raise InputError(
                    f"Cannot write to {self.name}: the file or its folder is read-only.", "database"
                ) from error
            if code.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
                raise BPSearchError(
                    f"Cannot write to {self.name} ({reason}). The disk may be full. Finished trials are safe: "
                    "free some space and run again."
                ) from error
            raise BPSearchError(f"The database {self.name} failed: {reason}") from error

    def _prepare(self, create: bool) -> None:
        with self.reading() as connection:
            revision = self._revision(connection, create)
        if create and self.path:
            with self.explaining(), self.engine.connect() as connection:
                connection.exec_driver_sql(
                    "PRAGMA journal_mode = WAL"
                )  # Readers and the writer never block each other.
        if revision != REVISION:
            from bpsearch.storage.database.migrations import migrate

            with self.writing() as connection:
                if (revision := self._revision(connection, create)) != REVISION:
                    migrate(connection, revision)

    def _revision(self, connection: sa.Connection, create: bool) -> str | None:
        tables = sa.inspect(connection).get_table_names()
        if VERSION_TABLE not in tables:
            if create and (not tables or not self.path or _OPTUNA_TABLE in tables):
                return None
            raise self._foreign()
        revision = str(connection.scalar(sa.text(f"SELECT version_num FROM {VERSION_TABLE}")))
        if not revision.isdigit() or revision > REVISION:
            raise InputError(f"{self.name} was written by a newer release of bpsearch. Upgrade to open it.", "database")
        return revision

    def _foreign(self) -> InputError:
        return InputError(f"{self.name} is not a bpsearch database. It was left as it is.", "database")

    def _sqlite_engine(self, path: Path, create: bool) -> sa.Engine:
        if not path.is_file() and not create:
            raise InputError(f"There is no database at {path}. Run the study first.", "database")
        if not path.parent.is_dir() or path.is_dir():
            raise InputError(f"Cannot create the database {path}: expected a file in a folder that exists.", "database")
        # Without leave to create its side files, SQLite reads a WAL database only if told that it will not change.
        frozen = not create and not os.access(path.parent, os.W_OK) and not Path(f"{path}-wal").exists()
        uri = f"{path.as_uri()}?{'immutable=1' if frozen else 'mode=rwc' if create else 'mode=rw'}"

        def connect() -> Any:
            connection = sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
            connection.execute("PRAGMA foreign_keys = ON")
            return connection

        return sa.create_engine(self.url, creator=connect)

    def _postgresql_engine(self) -> sa.Engine:
        try:
            return sa.create_engine(self.url, pool_pre_ping=True, connect_args={"connect_timeout": 10})
        except ImportError as error:
            raise InputError(
                'PostgreSQL needs the extra: pip install ".[postgresql]" in the bpsearch folder.'
            ) from error
