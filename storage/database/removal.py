"""Deleting a study."""

from contextlib import closing

from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.mirror import Mirror


def remove_study(database: Database, name: str) -> None:
    """Refused while the study runs. The mirror goes first: if a kill comes between the two, a run mends it."""
    with study_lock(database, name), closing(Mirror(database, name, lambda _: None)) as mirror:
        mirror.delete()
        with database.writing() as connection:
            connection.execute(schema.studies.delete().filter_by(name=name))
            connection.execute(schema.queue.delete().filter_by(name=name))
