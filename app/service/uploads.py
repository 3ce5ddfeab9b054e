"""The folder of uploaded tables. A file there has a random name, and the name it came with is only ever shown."""

import os
import re
import secrets
import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import quote

import sqlalchemy as sa

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.search.settings.loading import TABLE_KEYS
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.queue import Entry
from bpsearch.storage.files import expanded, replacing

_STORED = re.compile(r"upload-[0-9a-f]{32}")
_SCHEMA = f"SELECT relnamespace::regnamespace::text FROM pg_class WHERE oid = '{schema.queue.name}'::regclass"


def _new_name() -> str:
    return f"upload-{secrets.token_hex(16)}"


@dataclass(frozen=True)
class Upload:
    name: str
    """What its sender called it."""
    content: BinaryIO
    stored: str = field(default_factory=_new_name)


def uploads_folder(url: sa.URL) -> Path:
    """The same from any working folder, so that a service finds its queued studies' tables after a restart."""
    if url.get_backend_name() == "sqlite":
        return Path(f"{url.database}-uploads")

    def part(key: str, stated: object, variable: str, default: object) -> str:
        return str(url.query.get(key) or stated or os.environ.get(variable) or default)

    host, port = part("host", url.host, "PGHOST", "localhost"), part("port", url.port, "PGPORT", 5432)
    name = part("dbname", url.database, "PGDATABASE", part("user", url.username, "PGUSER", ""))
    home = expanded(os.environ.get("XDG_DATA_HOME") or "~/.local/share")
    return home / "bpsearch" / quote(f"{host}-{port}-{name}-uploads", safe="")


class Uploads:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.folder = uploads_folder(database.url).resolve()
        if not database.path:  # Each schema has its own queue, and `sweep` knows only one.
            with database.reading() as connection:
                self.folder /= quote(connection.exec_driver_sql(_SCHEMA).scalar_one(), safe="")
        try:
            self.folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot create {self.folder}: {error.strerror}.") from None

    def path(self, upload: Upload) -> Path:
        return self.folder / upload.stored

    @contextmanager
    def holding(self, uploads: Collection[Upload], keep: bool = False) -> Iterator[None]:
        """Stores the files for the block, and with `keep` for good if it succeeds."""
        names, kept = {upload.stored: upload.name for upload in uploads}, False
        try:
            for upload in uploads:
                with replacing(self.path(upload)) as draft, draft.open("wb") as file:
                    shutil.copyfileobj(upload.content, file)
            yield
            kept = keep
        except BPSearchError as error:
            error.args = (self.reword(str(error), names),)
            raise
        finally:
            self.remove(() if kept else names)

    @contextmanager
    def reopened(self, entry: Entry) -> Iterator[dict[str, Upload]]:
        """A study's tables by key of `[data]`, as if they had just been sent again."""
        paths = self._paths(entry.settings["data"])
        with ExitStack() as files:
            yield {
                key: Upload(entry.uploads[path.name], files.enter_context(path.open("rb")))
                for key, path in paths.items()
            }

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A place for a file during the block. It is named like an upload, so `sweep` finds it after a kill."""
        name = _new_name()
        try:
            yield self.folder / name
        finally:
            self.remove([name])

    def remove(self, names: Collection[str]) -> None:
        for stored in names:
            (self.folder / stored).unlink(missing_ok=True)

    def sweep(self, kept: Collection[str]) -> None:
        """Removes what a kill left behind, and the tables of studies that were deleted from the command line."""
        self.remove(
            [path.name for path in self.folder.iterdir() if _STORED.search(path.name) and path.name not in kept]
        )

    def located(self, settings: Mapping[str, Any]) -> dict[str, Any]:
        """A queued study's settings, as `load_settings` takes them."""
        data = settings["data"]
        return {**settings, "data": data | self._paths(data), "database": self._database.url}

    def _paths(self, data: Mapping[str, Any]) -> dict[str, Path]:
        return {key: self.folder / data[key] for key in TABLE_KEYS if _STORED.fullmatch(str(data.get(key)))}

    def reword(self, message: str, names: Mapping[str, str]) -> str:
        """Calls tables what their sender did, and leaves out the server's paths."""
        message = message.replace(str(self.folder / "upload"), "upload").replace(str(self.folder), "the uploads folder")
        message = message.replace(f"database {self._database.name}", "database")
        message = message.replace(self._database.name, "the database")
        return _STORED.sub(lambda stored: names.get(stored[0], "the table"), message)
