"""Works through the queue, one study at a time."""

import logging
import threading
from contextlib import suppress
from functools import partial

from bpsearch.model.errors import BPSearchError
from bpsearch.service import tasks
from bpsearch.service.child import Child, Interrupted
from bpsearch.service.limits import Limits
from bpsearch.service.uploads import Uploads
from bpsearch.storage.database.queue import Entry, Queue, QueueState

_RETRY_SECONDS = 5
log = logging.getLogger("bpsearch.service")


class Scheduler:
    """A study stays pending in the database until it ends, so one that a restart cut short simply runs again."""

    def __init__(self, queue: Queue, uploads: Uploads, limits: Limits) -> None:
        self._queue, self._uploads, self._limits = queue, uploads, limits
        self._changed = threading.Condition()
        self._running: dict[str, Child[None]] = {}
        self._closing = False
        self._thread = threading.Thread(target=self._work, name="scheduler", daemon=True)
        self._thread.start()

    def add(self, entry: Entry) -> None:
        with self._changed:
            self._queue.put(entry)
            self._changed.notify_all()

    def cancel(self, name: str) -> None:
        """Returns once the study's process is gone."""
        with self._changed:
            if entry := self._queue.entries().get(name):
                self._end(entry, "cancelled")
            if child := self._running.get(name):
                child.stop()
                self._changed.wait_for(lambda: name not in self._running)

    def close(self) -> None:
        with self._changed:
            self._closing = True
            for child in self._running.values():
                child.stop()
            self._changed.notify_all()
        self._thread.join()

    def _work(self) -> None:
        while not self._closing:
            try:
                if entry := self._start_next():
                    self._see_through(entry)
            except Exception:  # Such as a full disk, or a database server that is restarting.
                log.exception("The queue is held up, and will be tried again.")
                with self._changed:
                    self._changed.wait_for(lambda: self._closing, _RETRY_SECONDS)

    def _start_next(self) -> Entry | None:
        with self._changed:
            self._changed.wait_for(lambda: self._closing or self._queue.pending())
            if self._closing or not (entry := next(iter(self._queue.pending()), None)):
                return None
            self._queue.move(entry.name, "running")
            self._running[entry.name] = Child(partial(tasks.run, self._uploads.located(entry.settings), entry.shrink))
            return entry

    def _see_through(self, entry: Entry) -> None:
        try:
            with suppress(Interrupted):
                self._running[entry.name].result(self._limits.seconds + self._limits.overtime)
                self._end(entry, "finished")
        except BPSearchError as error:
            with self._changed:
                if not self._closing:
                    reason = self._uploads.reword(str(error), entry.uploads)
                    self._end(entry, "failed", f"It was not shrunk. {reason}" if entry.shrink else reason)
        finally:
            with self._changed:
                self._running.clear()
                self._changed.notify_all()

    def _end(self, entry: Entry, outcome: QueueState, reason: str | None = None) -> None:
        self._queue.move(entry.name, entry.state_after(outcome), reason)
