"""The caller's `numbers` and `categories`, and which of them a model reads."""

from collections.abc import Iterable, Iterator
from copy import copy
from typing import Self

from bpsearch.model.inputs.encoder import Encoder
from bpsearch.model.inputs.levels import Levels
from bpsearch.model.inputs.schema import Column, Role, Schema
from bpsearch.storage.exports.c.program import CannotMirror, Program
from bpsearch.storage.tables.cells import MISSING_WORDS, Markers, category
from bpsearch.storage.tables.cells.spelling import plainest

NUMBER_ROLES: tuple[Role, ...] = ("numeric", "date", "exposure")
"""The columns of `numbers`."""
MISSING, UNKNOWN = -1, -2
"""Numbers for a category."""


class Columns:
    def __init__(self, p: Program, schema: Schema, encoders: list[Encoder]) -> None:
        if texts := [schema.coded[words.column] for encoder in encoders for words in encoder.texts]:
            remedy = "Export it to .onnx, or make one that does without that column with bpsearch shrink."
            raise CannotMirror(f"column {texts[0]!r} is free text, which it reads as words", remedy)
        self._p, self.schema, self._encoders = p, schema, encoders
        self._held = schema.names(*NUMBER_ROLES)
        self.numbers = self._unmarked()
        """The array of raw numbers, in C."""
        self.used: set[str] = set()
        self.known: dict[int, list[str]] = {}
        """For each categorical column that is read, the names that its numbers stand for."""

    def with_numbers(self, schema: Schema, array: str) -> Self:
        """The same categories, for a model whose raw numbers are in another array."""
        other = copy(self)
        other.schema, other.numbers, other._held = schema, array, schema.numbers
        return other

    def positions(self, columns: Iterable[int]) -> list[int]:
        """In the array, of columns among the schema's numbers. An exposure may lie between them."""
        names = self.schema.numbers
        return self.positions_of([names[j] for j in columns])

    def positions_of(self, names: list[str]) -> list[int]:
        self.used.update(names)
        positions = {name: position for position, name in enumerate(self._held)}
        return [positions[name] for name in names]

    def number(self, name: str) -> str:
        return f"{self.numbers}[{self.positions_of([name])[0]}]"

    def level(self, j: int, levels: Levels) -> tuple[str, str, int]:
        """The arguments of `level_of`, for a categorical column."""
        self.used.add(self.schema.coded[j])
        if j not in self.known:
            names = (name for encoder in self._encoders for name in encoder.categories[j].names if name)
            self.known[j] = list(dict.fromkeys(names))
        codes = [levels.other, *(levels.codes.get(name, levels.other) for name in ("", *self.known[j]))]
        return f"categories[{self._slot(j)}]", self._p.integers("levels", codes), len(self.known[j])

    def find_category(self) -> None:
        """The body of the function that gives a text its number. The first spelling that matches decides."""
        p = self._p
        meanings: dict[tuple[int, str], int] = {}
        described = {column.name: column for column in self.schema.columns}
        for j, names in self.known.items():
            column, slot = described[self.schema.coded[j]], self._slot(j)
            meanings |= {(slot, text): UNKNOWN for text in column.not_missing}
            meanings |= {(slot, text): k for k, name in enumerate(names) for text in _other_spellings(name, column)}
            meanings |= {(slot, name): k for k, name in enumerate(names)}
        # Where a missing cell has the effect of an unknown one, its words would not earn their bytes.
        differs = any("" in encoder.categories[j].names for encoder in self._encoders for j in self.known)
        words = [*sorted(MISSING_WORDS), *self.schema.missing] if differs else [""]
        meanings |= {(-1, word): MISSING for word in words}
        texts = p.texts("spellings", [text for _, text in meanings])
        pairs = p.integers("meanings", [(slot, number) for (slot, _), number in meanings.items()])
        p.give("find_category", "column", "text", texts, pairs, len(meanings))

    def _slot(self, j: int) -> int:
        """In `categories`, which has no place for free text, of a column among the schema's coded ones."""
        return self.schema.names("categorical").index(self.schema.coded[j])

    def _unmarked(self) -> str:
        """With NaN for the user's own markers of a missing cell, such as -999."""
        p, markers, n = self._p, Markers(self.schema.missing).numbers, len(self._held)
        if not (markers and n):
            return "numbers"
        p.call("unmark", p.buffer("unmarked", n), "numbers", n, p.floats("markers", markers), len(markers))
        return "unmarked"


def _other_spellings(name: str, column: Column) -> Iterator[str]:
    """The common ones that the table reader takes for this name, such as `TRUE` for `True`."""
    yield from (text for text in (name.lower(), name.upper()) if category(text) == name)
    if name.startswith("-") and category(f"{name}.0") == name:  # `find_category` sees to other whole numbers.
        yield f"{name}.0"
    if column.spellings and (plain := plainest(name)):
        yield plain
