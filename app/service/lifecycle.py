"""What can happen to a study in the service: it is submitted, cancelled, resumed, shrunk, retrained and deleted."""

import threading
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from bpsearch.model.errors import InputError
from bpsearch.search.shrinking.request import Request
from bpsearch.service.catalogue import Outline
from bpsearch.service.limits import Limits, Refusal
from bpsearch.service.reader import Reader
from bpsearch.service.scheduler import Scheduler
from bpsearch.service.submission import make_entry, parse_settings, retraining_settings, within_limits
from bpsearch.service.uploads import Upload, Uploads
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.queue import PENDING, Entry, Queue
from bpsearch.storage.database.removal import remove_study
from bpsearch.storage.database.results import Study
from bpsearch.storage.database.writer import find_study


class Lifecycle:
    def __init__(self, database: Database, queue: Queue, limits: Limits) -> None:
        self._database, self._queue, self.limits = database, queue, limits
        self.uploads = Uploads(database)
        self.uploads.sweep({stored for entry in queue.entries().values() for stored in entry.uploads})
        self.reader = Reader(self.uploads, limits)
        self._scheduler = Scheduler(queue, self.uploads, limits)
        self._lock = threading.Lock()

    def close(self) -> None:
        self._scheduler.close()

    def submit(self, settings: str, tables: Mapping[str, Upload]) -> str:
        """Returns the study's name."""
        return self._admit(parse_settings(settings, self.limits), tables)

    def retrain(self, parent: Study, name: str | None, time: str | None, tables: Mapping[str, Upload]) -> str:
        """Returns the new study's name. It gets its own copy of each held-out table that `tables` does not replace."""
        with ExitStack() as files:
            if entry := self._queue.entries().get(parent.name):
                tables = files.enter_context(self.uploads.reopened(entry)) | dict(tables)
            return self._admit(retraining_settings(parent, name, time, tables), tables)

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
            entry = self._idle(name)
            search = entry.settings["search"] | ({"trials": None, "time": None, **budget} if budget else {})
            settings = within_limits(entry.settings | {"search": search}, self.limits)
            self.check_room()
            self._scheduler.add(replace(entry, settings=settings, state="queued", reason=None, shrink=None))

    def shrink(self, name: str, request: Request) -> None:
        with self._lock:
            entry = self._idle(name)
            self.check_room()
            shrink = request.model_dump() | {"search_state": entry.state}
            self._scheduler.add(replace(entry, state="queued", reason=None, shrink=shrink))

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

    def _admit(self, stated: dict[str, Any], tables: Mapping[str, Upload]) -> str:
        entry = make_entry(stated, tables, self.limits)
        self._check_unused(entry.name)
        with self.uploads.holding(tables.values(), keep=True):
            outline = Outline.of(self.reader.reading(entry))
            with self._lock:
                self._check_unused(entry.name)
                self.check_room()
                self._scheduler.add(replace(entry, outline=outline.model_dump()))
        return entry.name

    def _submitted(self, name: str) -> Entry:
        if not (entry := self._queue.entries().get(name)):
            raise Refusal(409, f"Study {name!r} was run from the command line, so only commands can stop or extend it.")
        return entry

    def _idle(self, name: str) -> Entry:
        entry = self._submitted(name)
        if entry.state in PENDING:
            raise Refusal(409, f"Study {name!r} is {entry.state} already.")
        return entry

    def _check_unused(self, name: str) -> None:
        if name in self._queue.entries() or find_study(self._database, name):
            raise Refusal(409, f"There is a study {name!r} already. Choose another name, or delete it.", "name")
