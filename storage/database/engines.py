"""How SQLite and PostgreSQL are reached."""

import os
import shutil
import sqlite3
import weakref
from contextlib import suppress
from pathlib import Path, PurePath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa
from pydantic_core import to_json

from bpsearch.model.errors import InputError

BUSY_SECONDS = 60
# A server, database or role may have other defaults for all that follows.
POSTGRESQL_OPTIONS: dict[str, Any] = {
    "pool_pre_ping": True,
    "isolation_level": "READ COMMITTED",  # A statement that follows a lock must see what its last holder wrote.
    "connect_args": {"connect_timeout": 10, "client_encoding": "utf8"},
}
# Numbers come back exactly. A session that holds a lock may idle through a long trial, but if this machine loses power,
# the server finds out in about a minute, rather than in hours. A server skips the settings that it is too old for.
_SESSION_SETTINGS = """
    SELECT set_config(name, value, false) FROM pg_settings JOIN (VALUES
        ('extra_float_digits', '3'), ('idle_session_timeout', '0'),
        ('tcp_keepalives_idle', '30'), ('tcp_keepalives_interval', '5')
    ) AS wanted (name, value) USING (name)"""


def connect_file(path: Path, options: str = "mode=rwc", patience: float = BUSY_SECONDS) -> sqlite3.Connection:
    """The caller begins transactions itself."""
    uri = f"{file_uri(path)}?{options}"
    return sqlite3.connect(uri, timeout=patience, isolation_level=None, check_same_thread=False, uri=True)


def file_uri(path: PurePath) -> str:
    """SQLite takes no host in a URI, so the server of a Windows network path stays part of the path."""
    return "file:///" + quote(os.fsencode(path.as_posix().removeprefix("/")), safe="/:")


def sqlite_engine(url: sa.URL, path: Path, create: bool) -> sa.Engine:
    if not path.is_file() and not create:
        raise InputError(f"There is no database at {path}. Run the study first.", "database")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"Cannot create the database {path}: expected a file in a folder that exists.", "database")
    if create and not is_writable(path):
        raise read_only(path)

    def connect() -> Any:
        # A reader who may not write would fail to create SQLite's side files, or leave ones that no run can use.
        frozen = not is_writable(path) and not Path(f"{path}-wal").exists()
        connection = connect_file(path, "immutable=1" if frozen else "mode=rwc" if create else "mode=rw")
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    # An immutable connection never notices a change, so it must not outlast one reading.
    return sa.create_engine(url, creator=connect, poolclass=sa.QueuePool if is_writable(path) else sa.NullPool)


def engine_on_copy(path: Path) -> sa.Engine:
    """Opens a private copy of an SQLite database and its log, which lasts as long as the engine."""
    folder = TemporaryDirectory(prefix="bpsearch-")
    copy = Path(folder.name, "copy.db")
    for suffix in ("", "-wal"):
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{path}{suffix}", f"{copy}{suffix}")
    engine = sa.create_engine("sqlite://", creator=lambda: connect_file(copy, "mode=rw"), poolclass=sa.NullPool)
    weakref.finalize(engine, folder.cleanup)
    return engine


def postgresql_engine(url: sa.URL) -> sa.Engine:
    def serialise(value: Any) -> bytes:
        """The server refuses NaN in JSON, and any character that its own encoding lacks."""
        return to_json(value, inf_nan_mode="null", ensure_ascii=True)

    try:
        engine = sa.create_engine(url, json_serializer=serialise, **POSTGRESQL_OPTIONS)
    except ImportError as error:
        raise InputError('PostgreSQL needs the extra: pip install ".[postgresql]" in the bpsearch folder.') from error

    @sa.event.listens_for(engine, "connect")
    def set_up(connection: Any, _: object) -> None:
        connection.execute(_SESSION_SETTINGS)
        connection.commit()

    return engine


def is_writable(path: Path) -> bool:
    return all(os.access(place, os.W_OK) for place in (path.parent, path) if place.exists())


def read_only(name: str | Path) -> InputError:
    return InputError(f"Cannot write to {name}: the file or its folder is read-only.", "database")
