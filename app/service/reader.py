"""Reads uploaded tables, each in a process of its own, since a file may be too much for the memory or the parser."""

import shutil
import threading
from collections.abc import Callable, Mapping
from functools import partial
from tempfile import TemporaryFile
from typing import IO, Any, TypeVar

from bpsearch.model.errors import InputError
from bpsearch.service import tasks
from bpsearch.service.child import Child, Crashed
from bpsearch.service.limits import Limits
from bpsearch.service.submission import file_form, make_entry, parse_settings
from bpsearch.service.uploads import Upload, Uploads
from bpsearch.storage.database.queue import Entry

T = TypeVar("T")

AT_ONCE = 2
"""Uploads that are read at the same time."""


class Reader:
    def __init__(self, uploads: Uploads, limits: Limits) -> None:
        self._uploads, self._limits = uploads, limits
        self._turns = threading.Semaphore(AT_ONCE)

    def preview(self, settings: str, table: Upload) -> list[dict[str, Any]]:
        options = file_form(parse_settings(settings, self._limits))
        with self._uploads.holding([table]):
            return self._in_child(partial(tasks.preview, self._uploads.path(table), options))

    def check(self, settings: str, tables: Mapping[str, Upload]) -> dict[str, Any]:
        entry = make_entry(parse_settings(settings, self._limits), tables, self._limits)
        with self._uploads.holding(tables.values()):
            return self.reading(entry)

    def reading(self, entry: Entry) -> dict[str, Any]:
        """How a study's tables, which are stored already, are read and split."""
        reading = self._in_child(partial(tasks.check, self._uploads.located(entry.settings)))
        for key in ("notes", "warnings"):
            reading[key] = [self._uploads.reword(text, entry.uploads) for text in reading[key]]
        return reading

    def predict(self, order: tasks.PredictionOrder, table: Upload) -> tuple[IO[bytes], list[str]]:
        """The CSV, in a file that is gone once it is closed, and the notes on the reading."""
        with self._uploads.holding([table]), self._uploads.scratch() as output:
            notes = self._in_child(partial(tasks.predict, order, self._uploads.path(table), output))
            answer = TemporaryFile(dir=self._uploads.folder)  # noqa: SIM115
            with output.open("rb") as written:
                shutil.copyfileobj(written, answer)
        answer.seek(0)
        return answer, [self._uploads.reword(note, {table.stored: table.name}) for note in notes]

    def _in_child(self, task: Callable[[], T]) -> T:
        with self._turns:
            try:
                return Child(task).result(self._limits.reading_seconds)
            except Crashed as error:
                raise InputError(f"The table could not be read. {error}", "data.train") from None
