"""Takes studies in, and cancels, resumes and deletes them."""

import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, BinaryIO, NamedTuple, TypeVar

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.service import tasks
from bpsearch.service.child import Child, Crashed
from bpsearch.service.limits import Limits, Refusal
from bpsearch.service.scheduler import Scheduler
from bpsearch.service.submission import file_form, make_entry, parse_settings, within_limits
from bpsearch.service.uploads import Uploads
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.queue import PENDING, Entry, Queue
from bpsearch.storage.database.removal import remove_study
from bpsearch.storage.database.writer import find_study

T = TypeVar("T")

READERS = 2
"""Uploads that are read at once, each in its own process."""


class Upload(NamedTuple):
    name: str
    content: BinaryIO


class Desk:
    def __init__(self, database: Database, queue: Queue, limits: Limits) -> None:
        self._database, self._queue, self.limits = database, queue, limits
        self.uploads = Uploads(database)
        self.uploads.sweep({stored for entry in queue.entries().values() for stored in entry.uploads})
        self._scheduler = Scheduler(queue, self.uploads, limits)
        self._lock, self._readers = threading.Lock(), threading.Semaphore(READERS)

    def close(self) -> None:
        self._scheduler.close()

    def preview(self, settings: str, table: Upload) -> list[dict[str, Any]]:
        stored, options = self.uploads.new_name(), file_form(parse_settings(settings, self.limits))
        with self._holding({stored: table}):
            return self._read(partial(tasks.preview, self.uploads.folder / stored, options))

    def check(self, settings: str, tables: Mapping[str, Upload]) -> dict[str, Any]:
        entry, files = self._receive(settings, tables)
        with self._holding(files):
            reading = self._read(partial(tasks.check, self.uploads.located(entry.settings)))
        texts = {
            key: [self.uploads.reword(text, entry.uploads) for text in reading[key]] for key in ("notes", "warnings")
        }
        return reading | texts

    def submit(self, settings: str, tables: Mapping[str, Upload]) -> str:
        """Returns the study's name."""
        entry, files = self._receive(settings, tables)
        self._check_unused(entry.name)
        with self._holding(files, keep=True):
            self._read(partial(tasks.check, self.uploads.located(entry.settings)))
            with self._lock:
                self._check_unused(entry.name)
                self.check_room()
                self._scheduler.add(entry)
        return entry.name

    def check_room(self) -> None:
        if len(self._queue.pending()) >= self.limits.queue:
            raise Refusal(429, f"The queue is full: its limit is {self.limits.queue}. Wait for a study, or cancel one.")

    def cancel(self, name: str) -> None:
        with self._lock:
            if (state := self._submitted(name).state) not in (*PENDING, "cancelled"):
                raise Refusal(409, f"Study {name!r} has {state}, so there is nothing to cancel.")
            self._scheduler.cancel(name)

    def resume(self, name: str, budget: Mapping[str, Any]) -> None:
        """A `budget` with `trials` or `time` takes the place of the study's own."""
        with self._lock:
            entry = self._submitted(name)
            if entry.state in PENDING:
                raise Refusal(409, f"Study {name!r} is {entry.state} already.")
            search = entry.settings["search"] | ({"trials": None, "time": None, **budget} if budget else {})
            settings = within_limits(entry.settings | {"search": search}, self.limits)
            self.check_room()
            self._scheduler.add(replace(entry, settings=settings, state="queued", reason=None))

    def delete(self, name: str) -> None:
        with self._lock:
            entry = self._queue.entries().get(name)
            self._scheduler.cancel(name)
            try:
                remove_study(self._database, name)
            except InputError as error:
                raise Refusal(409, str(error)) from None
            self._queue.changes += 1  # Its entry went with the study.
            self.uploads.remove(entry.uploads if entry else ())

    def _submitted(self, name: str) -> Entry:
        if not (entry := self._queue.entries().get(name)):
            raise Refusal(409, f"Study {name!r} was run from the command line. Stop or resume it there.")
        return entry

    def _check_unused(self, name: str) -> None:
        if name in self._queue.entries() or find_study(self._database, name):
            raise Refusal(409, f"There is a study {name!r} already. Choose another name, or delete it.", "name")

    def _receive(self, settings: str, tables: Mapping[str, Upload]) -> tuple[Entry, dict[str, Upload]]:
        names = {key: (self.uploads.new_name(), table.name) for key, table in tables.items()}
        entry = make_entry(parse_settings(settings, self.limits), names, self.limits)
        return entry, {names[key][0]: table for key, table in tables.items()}

    @contextmanager
    def _holding(self, files: Mapping[str, Upload], keep: bool = False) -> Iterator[None]:
        """Stores the files for the block, and with `keep` for good if it succeeds."""
        kept = False
        try:
            for stored, upload in files.items():
                self.uploads.store(stored, upload.content)
            yield
            kept = keep
        except BPSearchError as error:
            error.args = (self.uploads.reword(str(error), {stored: file.name for stored, file in files.items()}),)
            raise
        finally:
            self.uploads.remove(() if kept else files)

    def _read(self, task: Callable[[], T]) -> T:
        with self._readers:
            try:
                return Child(task).result(self.limits.reading_seconds)
            except Crashed as error:
                raise InputError(f"The table could not be read. {error}", "data.train") from None
