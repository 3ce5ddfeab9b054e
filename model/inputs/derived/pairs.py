"""A difference, ratio, product or sum of two numbers, as one more input."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import Field, FiniteFloat, NonNegativeInt, model_validator

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.record import Record

Operation = Literal["-", "/", "*", "+"]
OPERATIONS: dict[Operation, np.ufunc] = {"-": np.subtract, "/": np.divide, "*": np.multiply, "+": np.add}
"""The kernels know an operation by its position here."""

_QUANTILES = np.linspace(0.005, 0.995, 33)
_LARGEST_KNOT = 1e30


class Pair(Record):
    """The input is in effect the value's rank, which spreads out a narrow peak, such as a ratio that is mostly 1.

    It runs from -1 at the first knot to 1 at the last, in equal steps joined by straight lines, and is flat beyond.
    It is 0 where a cell is missing, and for 0 / 0.
    """

    left: NonNegativeInt
    operation: Operation
    right: NonNegativeInt
    """`left` and `right` are positions among the table's numbers."""
    knots: tuple[FiniteFloat, ...] = Field(min_length=2)

    @model_validator(mode="after")
    def _knots_rise(self) -> Self:
        if any(low >= high for low, high in pairwise(self.knots)):
            raise ValueError("the knots must rise")
        return self

    def name(self, numbers: Sequence[str]) -> str:
        return f"{numbers[self.left]} {self.operation} {numbers[self.right]}"


class PairTable(NamedTuple):
    """Pairs as arrays, with a row for each."""

    recipes: Indices
    """Left, operation, right, and the number of knots."""
    knots: Doubles
    """Padded with infinity."""

    @classmethod
    def of(cls, pairs: Sequence[Pair]) -> Self:
        recipes = [(pair.left, list(OPERATIONS).index(pair.operation), pair.right, len(pair.knots)) for pair in pairs]
        knots = np.full((len(pairs), max(len(pair.knots) for pair in pairs)), np.inf)
        for row, pair in zip(knots, pairs, strict=True):
            row[: len(pair.knots)] = pair.knots
        return cls(np.array(recipes, np.intp), knots)


def fit_knots(values: Doubles) -> tuple[float, ...]:
    """Quantiles, in which a value that is very common counts for less. Values that differ by rounding alone are one."""
    usable = values[np.abs(values) < _LARGEST_KNOT]
    distinct, counts = np.unique(usable.astype(np.float32), return_counts=True)
    if not len(distinct):
        return ()
    ranks = np.cumsum(np.sqrt(counts))
    chosen = distinct[np.searchsorted(ranks, _QUANTILES * ranks[-1])]
    return tuple(sorted({float(f"{knot:.7g}") for knot in chosen.tolist()}))
