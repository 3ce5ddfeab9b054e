"""A combination of categories, or of numbers with few values, as inputs that describe each of its cells."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, FiniteFloat, NonNegativeInt, PositiveInt, model_validator

from bpsearch.model.arrays import Doubles
from bpsearch.model.record import Record

MOST_CELL_NUMBERS = 2**53
"""So that any reader of JSON holds a cell's number exactly."""

Cells = NDArray[np.int64]


class Factor(Record):
    """One column of a cross. A row's level is from 0 to `size - 1`.

    For a category it is the encoder's code plus 1. For a number it is 1 plus the count of `edges` below the value, or 0
    if the value is missing.
    """

    column: NonNegativeInt
    """A position among the table's numbers if there are `edges`, and otherwise among its categories."""
    size: PositiveInt
    edges: tuple[FiniteFloat, ...] = ()

    def levels(self, raw: Doubles, codes: NDArray[np.int32]) -> Cells:
        if not self.edges:
            return codes[:, self.column].astype(np.int64) + 1
        values = raw[:, self.column]
        return np.where(np.isnan(values), 0, np.searchsorted(self.edges, values) + 1)


def cell_numbers(factors: Sequence[Factor], levels: dict[Factor, Cells]) -> Cells:
    """The factors' levels as the digits of one number, the first factor's leading."""
    cells = levels[factors[0]]
    for factor in factors[1:]:
        cells = cells * factor.size + levels[factor]
    return cells


def cell_count(factors: Sequence[Factor]) -> int:
    return math.prod(factor.size for factor in factors)


class Cross(Record):
    factors: tuple[Factor, ...] = Field(min_length=1)
    cells: tuple[NonNegativeInt, ...] = Field(min_length=1)
    """The numbers of the cells that had enough training rows, rising. Any other cell gives 0 for every input."""
    inputs: tuple[tuple[FiniteFloat, ...], ...] = Field(min_length=1)
    """Each has a value for each cell. They are the targets' smoothed means, and last the count of rows, all scaled."""

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        rising = [self.cells, *(factor.edges for factor in self.factors)]
        if not (
            all(low < high for values in rising for low, high in pairwise(values))
            and all(len(values) == len(self.cells) for values in self.inputs)
            and all(factor.size == len(factor.edges) + 2 for factor in self.factors if factor.edges)
            and self.cells[-1] < cell_count(self.factors) <= MOST_CELL_NUMBERS
        ):
            raise ValueError("the cells of a cross do not match its factors or its inputs")
        return self

    def name(self, numbers: Sequence[str], categories: Sequence[str]) -> str:
        names = [(numbers if factor.edges else categories)[factor.column] for factor in self.factors]
        return f"mean by {' & '.join(names)}"
