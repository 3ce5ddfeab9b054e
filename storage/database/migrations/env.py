"""Alembic runs this file, on the connection that `migrate` hands it."""

from alembic import context

from bpsearch.storage.database.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE, render_as_batch=True)
with context.begin_transaction():
    context.run_migrations()
