"""Runs a user's SQL, which may read and do nothing else."""

import sqlite3
from collections.abc import Sequence
from contextlib import closing
from decimal import Decimal
from typing import Any

import sqlalchemy as sa

from bpsearch.model.errors import InputError
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.schema import VIEWS

_READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE)
_DESCRIBING = ("table_info", "table_list", "index_list", "integrity_check", "quick_check")
# Even in a read-only transaction, a superuser has functions that write the server's files.
_GIVE_UP_SUPERUSER = """
    SELECT set_config('search_path', quote_ident(current_schema()), true), set_config('role', 'pg_read_all_data', true)
    FROM pg_roles WHERE rolname = current_user AND rolsuper AND to_regrole('pg_read_all_data') IS NOT NULL"""


def run_query(database: Database, sql: str, study_id: int | None = None) -> tuple[list[str], Sequence[Sequence[Any]]]:
    """The names of the columns, made distinct, and the rows. With `study_id`, the views hold that study alone."""
    views = {name: f"{select} WHERE s.study_id = {study_id}" for name, select in VIEWS.items() if study_id is not None}
    with database.reading() as connection:
        try:
            names, rows = (_on_sqlite if database.path else _on_postgresql)(connection, sql, views)
        except (connection.dialect.loaded_dbapi.Error, UnicodeError) as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_INTERRUPT":
                raise KeyboardInterrupt from None
            raise _refusal(str(error).partition("\n")[0].rstrip(".")) from error
        finally:
            connection.invalidate()  # Its restrictions must not pass to the pool's next user.
    if not names:
        raise _refusal("it returns no columns")
    return [name if names.index(name) == i else f"{name}_{i + 1}" for i, name in enumerate(names)], rows


def _on_sqlite(connection: sa.Connection, sql: str, views: dict[str, str]) -> tuple[list[str], list[Any]]:
    driver = connection.connection
    for name, select in views.items():
        driver.execute(f"CREATE TEMP VIEW {name} AS {select}")  # It hides the stored view of that name.
    driver.execute("PRAGMA query_only = ON")
    driver.set_authorizer(_authorise)
    driver.set_progress_handler(lambda: 0, 100_000)  # Lets Ctrl-C through.
    cursor = driver.execute(sql)
    return [column[0] for column in cursor.description or ()], cursor.fetchall()


def _on_postgresql(connection: sa.Connection, sql: str, views: dict[str, str]) -> tuple[list[str], list[Any]]:
    """The server declares a cursor only for one SELECT, so no COMMIT can end the read-only transaction."""
    if views:  # A read-only transaction cannot create even a temporary view.
        definitions = ", ".join(f"{name} AS ({select})" for name, select in views.items())
        sql = f"WITH {definitions} SELECT * FROM ({sql.strip().rstrip(';')}\n) AS answer"
    connection.exec_driver_sql(_GIVE_UP_SUPERUSER)
    with closing(connection.connection.cursor("query")) as cursor:
        cursor.execute(sql)
        rows = [[float(cell) if isinstance(cell, Decimal) else cell for cell in row] for row in cursor.fetchall()]
        return [column[0] for column in cursor.description or ()], rows


def _authorise(action: int, subject: str | None, *_: str | None) -> int:
    # SQLite asks to update its catalogue when it sets up a function such as json_each. `query_only` stops real writes.
    setting_up = action == sqlite3.SQLITE_UPDATE and subject == "sqlite_master"
    describing = action == sqlite3.SQLITE_PRAGMA and str(subject).lower() in _DESCRIBING
    return sqlite3.SQLITE_OK if action in _READING or setting_up or describing else sqlite3.SQLITE_DENY


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The query failed: {reason}. It must be one statement that only reads. Views: {', '.join(VIEWS)}."
    )
