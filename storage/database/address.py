"""Where a database is."""

from pathlib import Path

import sqlalchemy as sa

from bpsearch.model.errors import InputError
from bpsearch.storage.files import expanded

_NOT_A_URL = "database is not a valid URL. Expected postgresql://user@host/name, with the password in PGPASSWORD."


def locate(database: str | Path | sa.URL, folder: Path = Path()) -> sa.URL:
    """A path, relative to `folder`, or an SQLAlchemy URL. No message repeats it, since it may hold a password."""
    url = database if isinstance(database, sa.URL) else _parse(str(database))
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError("database must be the path of an SQLite file, or a postgresql:// URL.", "database")
    return sa.URL.create("sqlite", database=str((folder / expanded(str(url.database))).resolve()))


def without_secrets(url: sa.URL) -> str:
    return str(sa.URL.create(url.get_backend_name(), url.username, None, url.host, url.port, url.database))


def _parse(text: str) -> sa.URL:
    if "://" not in text and not text.startswith(("postgres:", "postgresql:")):
        return sa.URL.create("sqlite", database=text)
    try:
        url = sa.make_url(text)
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(_NOT_A_URL, "database") from None
    # An @ in a password that was not written as %40 leaves the rest of it in the host or the database's name.
    if url.password and "@" in f"{url.host}{url.database}":
        raise InputError(_NOT_A_URL, "database")
    return url
