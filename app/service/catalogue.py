"""Reads studies for the API, whether they were submitted to the service or run from the command line."""

import json
import math
import threading
import time
from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Any, Literal, Self, TypeVar

from pydantic import BaseModel, Field

from bpsearch.model.errors import did_you_mean
from bpsearch.model.model import Model
from bpsearch.service.limits import Refusal
from bpsearch.storage.database.queue import PENDING, Entry, Queue
from bpsearch.storage.database.results import Results, Row, Study
from bpsearch.wording.verdict import recommended_pick

T = TypeVar("T")

FRESH_SECONDS = 0.25
"""Clients that ask within this time share one reading, unless the queue has changed."""
MODELS_KEPT = 8


class Status(BaseModel):
    study: str
    state: Literal["queued", "running", "finished", "cancelled", "failed", "interrupted"]
    reason: str | None = Field(None, description="Why it, or its last shrinking, failed.")
    submitted: bool = Field(False, description="False for a study that was run from the command line.")
    shrinking: bool = Field(False, description="Whether it is queued or running in order to be shrunk.")
    created: str
    trials: int = 0
    seconds: float = 0
    progress: float | None = Field(None, description="The share of a submitted study's budget that is used.")
    metric: str | None = None
    validation: float | None = Field(None, description="The score of the best network so far.")
    test: float | None = None


class Outline(BaseModel):
    """How a study's data is read and split."""

    rows: int
    targets: list[str]
    task: str
    ignored: list[str]
    split: str
    sizes: dict[str, int]
    folds: int
    warnings: list[str]

    @classmethod
    def of(cls, reading: Row) -> Self:
        """From what `check` answers."""

        def named(role: str) -> list[str]:
            return [column["name"] for column in reading["columns"] if column["role"] == role]

        return cls.model_validate(reading | {"targets": named("target"), "ignored": named("ignored")})


class Budget(BaseModel):
    trials: int | None = None
    time: float | None = Field(None, description="In seconds.")


class Details(Status):
    table: str = Field(description="The training file's name.")
    data: Outline | None = None
    budget: Budget
    picks: dict[str, Row] = {}
    recommended: str | None = Field(None, description="The pick with the best validation score.")
    parent: str | None = Field(None, description="The study that it is retrained from.")
    comparison: Row | None = Field(None, description="With the parent, as under parent in `bpsearch retrain --json`.")


class Catalogue:
    def __init__(self, results: Results, queue: Queue) -> None:
        self._results, self._queue = results, queue
        self._lock = threading.RLock()
        self._moment: Hashable = None
        self._readings: dict[Hashable, Any] = {}
        self._models = lru_cache(MODELS_KEPT)(lambda name, pick, _version: self.study(name).model(pick))

    def statuses(self) -> dict[str, Status]:
        """Oldest first."""
        return self._recent("statuses", self._read_statuses)

    def status(self, name: str) -> Status:
        statuses = self.statuses()
        if name not in statuses:
            raise Refusal(404, f"There is no study {name!r}.{did_you_mean(name, statuses)}")
        return statuses[name]

    def details(self, name: str) -> Details:
        return self._recent(("details", name), lambda: self._read_details(name))

    def leaderboard(self, name: str) -> list[Row]:
        return self._recent(
            ("trials", name), lambda: self.study(name).leaderboard() if self.status(name).trials else []
        )

    def study(self, name: str) -> Study:
        if not self.status(name).trials:
            raise Refusal(409, f"Study {name!r} has no trial yet.")
        return self._results.study(name)

    def trained(self, name: str) -> Study:
        """A study that has picks."""
        return self.study(self._with_picks(name).study)

    def model(self, name: str, pick: str) -> Model:
        details = self._with_picks(name)
        with self._lock:
            return self._models(name, pick, json.dumps([details.created, details.picks.get(pick)]))

    def _with_picks(self, name: str) -> Details:
        details = self.details(name)
        if not details.picks:
            raise Refusal(409, f"Study {name!r} has no complete trial, so there is no model yet.")
        return details

    def _recent(self, key: Hashable, read: Callable[[], T]) -> T:
        with self._lock:
            if (moment := (self._queue.changes, time.monotonic() // FRESH_SECONDS)) != self._moment:
                self._moment, self._readings = moment, {}
            readings = self._readings  # `read` may itself begin a new moment, to which its result does not belong.
            if key not in readings:
                readings[key] = read()
            reading: T = readings[key]
            return reading

    def _entries(self) -> dict[str, Entry]:
        return self._recent("entries", self._queue.entries)

    def _read_details(self, name: str) -> Details:
        """What was submitted holds over what was run: its budget is the newer, and it knows its tables' names."""
        status, entry = self.status(name), self._entries().get(name)
        facts = dict(status)
        if status.trials or not entry:
            facts |= _as_run(self._results.study(name))
        if entry:
            facts |= _as_submitted(entry)
        return Details(**facts)

    def _read_statuses(self) -> dict[str, Status]:
        entries = self._entries()  # Read first, so that a study that shows as finished has its last results.
        rows = {row["study"]: row for row in self._results.studies()}
        for name, entry in entries.items():
            rows[name] = _with_entry(rows.get(name, {"study": name}), entry)
        return {row["study"]: Status(**row) for row in sorted(rows.values(), key=lambda row: row["created"])}


def _as_run(study: Study) -> Row:
    picks = study.picks()
    return {
        "table": study.table_name(),
        "data": Outline.of(study.problem.describe()),
        "budget": study.settings["search"],
        "picks": picks,
        "parent": study.settings.get("parent"),
        "comparison": study.findings.get("parent"),
        "recommended": recommended_pick(picks, study.problem.head.sign) if picks else None,
    }


def _as_submitted(entry: Entry) -> Row:
    facts = {
        "table": entry.uploads[entry.settings["data"]["train"]],
        "budget": entry.settings["search"],
        "parent": entry.settings.get("parent"),
    }
    return facts | ({"data": entry.outline} if entry.outline else {})


def _with_entry(row: Row, entry: Entry) -> Row:
    budget = entry.settings["search"]
    used = {"trials": row.get("trials", 0), "time": row.get("seconds", 0)}
    share = max(amount / (budget.get(key) or math.inf) for key, amount in used.items())
    return row | {
        "state": entry.state,
        "reason": entry.reason,
        "created": entry.created,
        "submitted": True,
        "shrinking": entry.shrink is not None and entry.state in PENDING,
        "progress": 1 if entry.state == "finished" else min(share, 1),
    }
