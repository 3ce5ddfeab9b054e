"""How a study's data was read and split, and what it aims for."""

from typing import Any, Literal

from pydantic import Field

from bpsearch.model.heads import Head
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.record import Record


class Division(Record):
    """The choices by which the rows were divided, whether the user stated them or they were inferred."""

    group: str | None = None
    """The column whose rows stay on one side."""
    order: str | None = None
    """The column of times, by which the latest rows are held out."""
    validation: float | Literal["folds"] | None = None
    """As the key of that name would state it. None for a file."""
    folds: int | None = None
    """Likewise, where there are more folds than networks."""
    wild_rows: dict[str, tuple[int, ...]] = Field(default_factory=dict)
    """The rows that are left out for their targets, by the study key of their table."""


class Lineage(Record):
    """What a retrained study has from its parent. It is enough to go on with, should the parent be deleted."""

    parent: str
    created: str
    """When the parent was, which tells it from a later study of that name."""
    starts: tuple[Hyperparameters, ...]
    """The configurations of the parent's picks."""
    search_work: float
    """Of the search that found them, which may lie several generations back."""


class Problem(Record):
    table: Schema
    head: Head
    rows: int
    missing: dict[str, int]
    reasons: dict[str, str]
    """Why each ignored column is ignored."""
    split: str
    division: Division
    sizes: dict[str, int]
    """Rows for train, validation and test. With folds, those of the first."""
    folds: int
    """1 for a plain split."""
    notes: tuple[str, ...]
    omissions: tuple[str, ...] = ()
    """The sentences on rows and columns that are left out unasked."""
    warnings: tuple[str, ...]
    lineage: Lineage | None = None
    sorted_by_target: bool = False
    """Whether the training rows come in long runs of one target, which misleads training that does not shuffle."""

    def describe(self) -> dict[str, Any]:
        """What `check --json` prints."""
        columns = [
            column.model_dump(include={"name", "role", "date_format"})
            | {"missing": self.missing.get(column.name, 0), "reason": self.reasons.get(column.name)}
            for column in self.table.columns
        ]
        about: dict[str, Any] = {
            "rows": self.rows,
            "task": self.table.task,
            "target": self.table.target,
            "labels": self.table.labels,
        }
        about |= {"metric": self.head.metric, "columns": columns}
        return about | self.model_dump(include={"split", "sizes", "folds", "notes", "warnings"})
