"""The studies that were handed to the service, in the order of their turns."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any, Literal

import sqlalchemy as sa

from bpsearch.model.errors import InputError
from bpsearch.storage.database.connection import Database
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.schema import queue as entries

QueueState = Literal["queued", "running", "finished", "cancelled", "failed"]
PENDING: tuple[QueueState, ...] = ("queued", "running")


@dataclass(frozen=True)
class Entry:
    name: str
    settings: dict[str, Any]
    """As in a study file, with each table named by its stored file."""
    uploads: dict[str, str]
    """The name that each stored file was uploaded under."""
    created: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))
    state: QueueState = "queued"
    reason: str | None = None
    outline: dict[str, Any] | None = None
    """How its tables were read when it was handed in, to show until it has run."""
    shrink: dict[str, Any] | None = None
    """If this turn is for shrinking: its `max_size` and `time`, and the `search_state` to return to."""

    def state_after(self, outcome: QueueState) -> QueueState:
        """However a shrinking ends, the search stays as it was."""
        state: QueueState = self.shrink["search_state"] if self.shrink else outcome
        return state


class Queue:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.changes = 0
        """Grows with each write, so that a reader can tell when what it remembers is out of date."""

    @contextmanager
    def owned(self) -> Iterator[None]:
        """Held by the one service that works through this queue."""
        with ExitStack() as stack:
            try:
                stack.enter_context(study_lock(self._database, "\tqueue"))  # No study's name holds a tab.
            except InputError as error:
                if error.key != "name":
                    raise
                raise InputError(f"Another service is using {self._database.name}. Stop it first.") from None
            yield

    def entries(self) -> dict[str, Entry]:
        select = sa.select(*(column for column in entries.c if column.name != "turn")).order_by(entries.c.turn)
        with self._database.reading() as connection:
            return {row["name"]: Entry(**row) for row in connection.execute(select).mappings()}

    def pending(self) -> list[Entry]:
        return [entry for entry in self.entries().values() if entry.state in PENDING]

    def put(self, entry: Entry) -> None:
        """At the back, in place of any entry of that name."""
        self._write(entries.delete().filter_by(name=entry.name), entries.insert().values(asdict(entry)))

    def move(self, name: str, state: QueueState, reason: str | None = None) -> None:
        """Only a pending entry moves, so the end of a run cannot undo its cancellation."""
        update = entries.update().filter_by(name=name).where(entries.c.state.in_(PENDING))
        try:
            self._write(update.values(state=state, reason=reason))
        except InputError:  # The server's encoding may lack a letter of a column that the reason names.
            self._write(update.values(state=state, reason=reason and reason.encode("ascii", "replace").decode()))

    def _write(self, *statements: sa.Executable) -> None:
        with self._database.writing() as connection:
            for statement in statements:
                connection.execute(statement)
        self.changes += 1
