"""Lays out the confusion matrix as a table, with its classes' own labels."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from rich.cells import cell_len

UNSEEN = -1
"""Stands for any label that training never saw."""

_MOST_CLASSES, _MOST_CONFUSED = 30, 20
_UPRIGHT_CHARACTERS, _SHORT_LABEL = 30, 3
_LABEL_EMS, _CHARACTER_EMS, _PADDING_EMS, _TURNED_EMS = 9, 0.65, 0.6, 1.6


class Cell(NamedTuple):
    rows: int
    share: float
    """Of the actual class."""
    is_right: bool


class Mistake(NamedTuple):
    actual: str
    predicted: str
    rows: int


class Confusion:
    def __init__(self, cells: Sequence[Sequence[int]], labels: Sequence[str]) -> None:
        """Each cell is an actual class, a predicted class and its rows. The fullest come first."""
        self._labels = {**dict(enumerate(labels)), UNSEEN: "(a new label)"}
        self._rows = {(actual, predicted): rows for actual, predicted, rows in cells}
        self._totals: Counter[int] = Counter()
        for actual, _, rows in cells:
            self._totals[actual] += rows
        self._classes = list(range(len(labels))) if len(labels) <= _MOST_CLASSES else self._most_confused()
        self.headings = [labels[k] for k in self._classes]

    @property
    def rows(self) -> list[tuple[str, list[Cell]]]:
        actuals = [*self._classes, *([UNSEEN] if self._totals[UNSEEN] else [])]
        return [(self._labels[actual], [self._cell(actual, k) for k in self._classes]) for actual in actuals]

    @property
    def mistakes(self) -> list[Mistake]:
        """The commonest first."""
        wrong = ((actual, predicted, rows) for (actual, predicted), rows in self._rows.items() if actual != predicted)
        return [Mistake(self._labels[actual], self._labels[predicted], rows) for actual, predicted, rows in wrong]

    @property
    def turns_headings(self) -> bool:
        """Whether the labels are too long to stand side by side, and so are written downwards."""
        longest = max(map(len, self.headings))
        return longest > _SHORT_LABEL and longest * len(self.headings) > _UPRIGHT_CHARACTERS

    @property
    def label_ems(self) -> float:
        """The width of the column of actual classes. Longer labels wrap."""
        return min(_ems_of(max("actual", *self.headings, key=len)), _LABEL_EMS)

    @property
    def ems(self) -> float:
        """About how wide it is, so that its type can shrink to fit a phone or a sheet of paper."""
        heading = _TURNED_EMS if self.turns_headings else _ems_of(max(self.headings, key=len))
        count = _ems_of(f"{max(self._rows.values()):,}")
        return round(self.label_ems + len(self.headings) * max(heading, count), 1)

    def _cell(self, actual: int, predicted: int) -> Cell:
        rows = self._rows.get((actual, predicted), 0)
        return Cell(rows, rows / (self._totals[actual] or 1), actual == predicted)

    def _most_confused(self) -> list[int]:
        """The classes of the commonest mistakes, and then those of the fullest cells."""
        pairs = sorted(self._rows, key=lambda pair: pair[0] == pair[1])
        classes = dict.fromkeys(k for pair in pairs for k in pair if k != UNSEEN)
        return sorted([*classes][:_MOST_CONFUSED])


def _ems_of(text: str) -> float:
    """With a cell's padding. Rich counts the characters of East Asian scripts double, as they are drawn."""
    return round(cell_len(text) * _CHARACTER_EMS + _PADDING_EMS, 2)
