"""Runs a user's SQL, which may read and do nothing else."""

import sqlite3
from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa

from bpsearch.model.errors import InputError
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.schema import VIEWS

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_DESCRIBING = ("table_info", "table_list", "index_list", "integrity_check", "quick_check")


def run_query(database: Database, sql: str) -> tuple[list[str], Sequence[Sequence[Any]]]:
    """The names of the columns, made distinct, and the rows."""
    with database.reading() as connection:
        if database.path:
            connection.exec_driver_sql("PRAGMA query_only = ON")
            connection.connection.set_authorizer(_authorise)
            connection.connection.set_progress_handler(lambda: 0, 100_000)  # Lets Ctrl-C through.
        try:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(sql)
            names, rows = list(result.keys()), result.all()
        except (sa.exc.DBAPIError, sa.exc.ResourceClosedError) as error:
            if getattr(getattr(error, "orig", None), "sqlite_errorname", "") == "SQLITE_INTERRUPT":
                raise KeyboardInterrupt from None
            reason = str(getattr(error, "orig", "it returns no rows")).splitlines()[0].rstrip(".")
            raise InputError(
                f"The query failed: {reason}. It must be one statement that only reads. Views: {', '.join(VIEWS)}."
            ) from error
        finally:
            connection.invalidate()  # Its restrictions must not pass to the pool's next user.
    return [name if names.index(name) == i else f"{name}_{i + 1}" for i, name in enumerate(names)], rows


def _authorise(action: int, subject: str | None, *_: str | None) -> int:
    # SQLite asks to update its catalogue when it sets up a function such as json_each. `query_only` stops real writes.
    setting_up = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    describing = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _DESCRIBING
    return sqlite3.SQLITE_OK if action in _READING or setting_up or describing else sqlite3.SQLITE_DENY
