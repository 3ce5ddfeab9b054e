"""What a table's columns mean. Settled once, on the training file, and carried by every model."""

from typing import Literal

from bpsearch.model.record import Record

Task = Literal["classification", "regression"]
Role = Literal["numeric", "categorical", "date", "ignored", "target"]


class Column(Record):
    name: str
    role: Role
    date_format: str | None = None


class Schema(Record):
    columns: tuple[Column, ...]
    """Every column of the training file, in the file's order."""
    task: Task
    labels: tuple[str, ...] = ()
    """The classes as they were typed, in the order of the model's outputs. Empty for regression."""

    @property
    def target(self) -> str:
        return self.names("target")[0]

    def names(self, *roles: Role) -> list[str]:
        return [column.name for column in self.columns if column.role in roles]
