"""The first format. A new database is created at the latest revision, so migrations only describe changes."""

revision = "0001"
down_revision = None


def upgrade() -> None:
    """No earlier format exists to upgrade from."""
