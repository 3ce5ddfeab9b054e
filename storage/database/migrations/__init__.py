"""Creates our tables, or brings them up to date with Alembic."""

import threading
from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

from bpsearch.storage.database.schema import VIEWS, metadata

_ALEMBIC = threading.Lock()  # It keeps the migration in hand in module variables.


def migrate(connection: sa.Connection, revision: str | None) -> None:
    """Runs inside the caller's transaction, so that a kill leaves the old format or the new one."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _ALEMBIC:
        if revision is None:
            metadata.create_all(connection)
            if connection.dialect.name == "postgresql":  # Its plain JSON cannot be compared or grouped by.
                connection.exec_driver_sql("ALTER TABLE bp_trials ALTER units TYPE jsonb")
            command.stamp(config, "head")
        else:
            command.upgrade(config, "head")
    for name, select in VIEWS.items():
        if connection.dialect.name == "postgresql":  # Dropping a view would lose its grants, and the views built on it.
            connection.exec_driver_sql(f"CREATE OR REPLACE VIEW {name} AS {select}")
        else:
            connection.exec_driver_sql(f"DROP VIEW IF EXISTS {name}")
            connection.exec_driver_sql(f"CREATE VIEW {name} AS {select}")
