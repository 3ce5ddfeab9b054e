"""What a table's columns mean. Settled once, on the training file, and carried by every model."""

from typing import Literal

from bpsearch.model.record import Record

Task = Literal["classification", "regression"]
Role = Literal["numeric", "categorical", "text", "date", "exposure", "ignored", "target"]
CODED_ROLES: tuple[Role, ...] = ("categorical", "text")
INPUT_ROLES: tuple[Role, ...] = ("numeric", "date", *CODED_ROLES)

TIME_OF_DAY = "%H:%M:%S"
"""The `date_format` of a column that holds clock times alone, which are read as seconds since midnight."""


class Column(Record):
    name: str
    role: Role
    date_format: str | None = None
    first_year: int | None = None
    """Two-digit years fall in the century that starts with this one. By default, 1969."""
    decimal: str | None = None
    """The decimal mark of the training file, which settles whether `1,234` is near one or over a thousand."""
    unit: str = ""
    """What was typed beside each number, such as `$` or `kg`."""
    percent: bool = False
    """Whether the numbers were typed as percentages."""
    bound: float | None = None
    """A power of ten above the first rows' numbers. It tells whether `20` and `20%` may be the same value."""
    not_missing: tuple[str, ...] = ()
    """The usual markers for a missing cell, such as `NA`, that are categories here."""
    spellings: tuple[str, ...] | None = None
    """Where categories are codes, those that were not typed in their plainest way, such as `01` or `True`.

    A later table's `1` then stands for them. With None, categories match only as typed."""


class Schema(Record):
    columns: tuple[Column, ...]
    """Every column of the training file, in the file's order."""
    task: Task
    labels: tuple[str, ...] = ()
    """The classes as they were typed, in the order of the model's outputs. Empty for regression."""
    label_pairs: tuple[tuple[str, str], ...] = ()
    """With several targets of two values each, their no and their yes as typed. `labels` is then empty."""
    missing: tuple[str, ...] = ()
    """The user's own markers for a missing cell."""
    flags: tuple[str, ...] = ()
    """The texts that are dropped from beside numbers."""
    named: bool = True
    """False if the training table had no header, so that its columns are known by position."""
    separator: str | None = None
    """Of the training file, if it was text."""

    @property
    def target(self) -> str:
        """For display, if there are several."""
        return ", ".join(self.targets)

    @property
    def targets(self) -> list[str]:
        return self.names("target")

    @property
    def exposure(self) -> str | None:
        return next(iter(self.names("exposure")), None)

    @property
    def inputs(self) -> list[str]:
        return self.names(*INPUT_ROLES)

    @property
    def numbers(self) -> list[str]:
        """The inputs that are read as numbers."""
        return self.names("numeric", "date")

    @property
    def date_positions(self) -> frozenset[int]:
        """Among `numbers`."""
        dates = set(self.names("date"))
        return frozenset(j for j, name in enumerate(self.numbers) if name in dates)

    @property
    def coded(self) -> list[str]:
        """The inputs that are read as texts, with a code for each distinct one."""
        return self.names(*CODED_ROLES)

    def names(self, *roles: Role) -> list[str]:
        return [column.name for column in self.columns if column.role in roles]
