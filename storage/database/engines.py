"""How SQLite and PostgreSQL are reached."""

import os
import sqlite3
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from pydantic_core import to_json

from bpsearch.model.errors import InputError

BUSY_SECONDS = 60
POSTGRESQL_OPTIONS: dict[str, Any] = {"pool_pre_ping": True, "connect_args": {"connect_timeout": 10}}


def sqlite_engine(url: sa.URL, path: Path, create: bool) -> sa.Engine:
    if not path.is_file() and not create:
        raise InputError(f"There is no database at {path}. Run the study first.", "database")
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise InputError(f"Cannot create the database {path}: expected a file in a folder that exists.", "database")
    if create and not is_writable(path):
        raise read_only(path)
    # A reader who may not write would fail to create SQLite's side files, or leave ones that the next run cannot use.
    frozen = not is_writable(path) and not Path(f"{path}-wal").exists()
    uri = f"{path.as_uri()}?{'immutable=1' if frozen else 'mode=rwc' if create else 'mode=rw'}"

    def connect() -> Any:
        connection = sqlite3.connect(uri, BUSY_SECONDS, isolation_level=None, check_same_thread=False, uri=True)
        connection.execute("PRAGMA foreign_keys = ON")
        return connection

    return sa.create_engine(url, creator=connect)


def postgresql_engine(url: sa.URL) -> sa.Engine:
    def serialise(value: Any) -> bytes:
        return to_json(value, inf_nan_mode="null")  # The server refuses NaN in JSON.

    try:
        return sa.create_engine(url, json_serializer=serialise, **POSTGRESQL_OPTIONS)
    except ImportError as error:
        raise InputError('PostgreSQL needs the extra: pip install ".[postgresql]" in the bpsearch folder.') from error


def is_writable(path: Path) -> bool:
    return all(os.access(place, os.W_OK) for place in (path.parent, path) if place.exists())


def read_only(name: str | Path) -> InputError:
    return InputError(f"Cannot write to {name}: the file or its folder is read-only.", "database")
