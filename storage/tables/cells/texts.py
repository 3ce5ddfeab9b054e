"""One column's cells before they have a meaning: typed numbers, typed dates, or texts."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from functools import cached_property
from itertools import chain, compress
from typing import Any, TypeAlias, TypeGuard

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.inputs.features import MISSING_CODE, join_codes, positions_of
from bpsearch.storage.tables.cells.spelling import RESPELLED, category, spell

Mask: TypeAlias = NDArray[np.bool_]
_NUMBER_TYPES = {int, float, np.float64, np.int64}


@dataclass(frozen=True)
class Texts:
    """Each distinct text is held once, so that the work on a column grows with its variety and not with its length."""

    codes: NDArray[np.int32]
    levels: Sequence[str]
    typed: frozenset[str] = frozenset()
    """The levels that the source held as numbers, so that no decimal mark applies to them."""

    @classmethod
    def spelled(cls, codes: NDArray[np.int32], values: Sequence[Any]) -> "Texts":
        """With a level for each value, of whatever type."""
        levels = [spell(value) for value in values]
        typed = compress(levels, (isinstance(value, float | np.floating | Decimal | timedelta) for value in values))
        return cls(codes, levels, frozenset(typed))

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Texts":
        positions = positions_of(values)
        codes = np.fromiter(map(positions.__getitem__, values), np.int32, len(values))
        return cls(codes, [value if type(value) is str else spell(value) for value in positions])

    @classmethod
    def join(cls, parts: Sequence["Texts"]) -> "Texts":
        codes, levels = join_codes([(part.codes, part.levels) for part in parts])
        return cls(codes, levels, frozenset().union(*(part.typed for part in parts)))

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: NDArray[Any] | slice) -> "Texts":
        chosen = Texts(self.codes[rows], self.levels)
        used = chosen.counts > 0
        return replace(self, codes=chosen.recode(np.cumsum(used) - 1), levels=list(compress(self.levels, used)))

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        return np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]

    def spread(self, per_level: Iterable[Any], missing: Any, dtype: type) -> NDArray[Any]:
        """A value for each row from a value for each level. `MISSING_CODE` indexes the end of the list."""
        if isinstance(per_level, np.ndarray):
            return np.concatenate([per_level, [missing]], dtype=dtype)[self.codes]
        return np.fromiter(chain(per_level, [missing]), dtype)[self.codes]

    def where(self, test: Callable[[str], object]) -> Mask:
        return self.spread(map(bool, map(test, self.levels)), False, bool)

    def recode(self, per_level: Iterable[Any]) -> NDArray[np.int32]:
        return self.spread(per_level, MISSING_CODE, np.int32)

    def map(self, change: Callable[[str], str | None]) -> "Texts":
        return self.renamed(list(map(change, self.levels)))

    def renamed(self, names: list[Any]) -> "Texts":
        """With a new text for each level. Levels that become equal merge, and those that become None are missing."""
        distinct = dict.fromkeys(names)
        distinct.pop(None, None)
        if len(distinct) == len(names):
            return Texts(self.codes, names, self.typed)
        positions = positions_of(distinct) | {None: MISSING_CODE}
        return Texts(self.recode(map(positions.__getitem__, names)), list(distinct), self.typed)

    def sorted(self, key: Callable[[str], Any] = str) -> "Texts":
        levels = sorted(self.levels, key=key)
        return replace(self, codes=self.recode(map(positions_of(levels).__getitem__, self.levels)), levels=levels)

    def tolist(self) -> list[str]:
        texts: list[str] = self.spread(self.levels, "", object).tolist()
        return texts


Cells: TypeAlias = Texts | NDArray[Any]
"""An array holds integers, floats or `datetime64`."""


def cells_of(values: Sequence[Any]) -> Cells:
    """From Python values of any types. None is missing."""
    types = set(map(type, values))
    if types <= _NUMBER_TYPES and (numbers := np.array(values)).dtype.kind == "i":
        return numbers
    if types <= _NUMBER_TYPES | {type(None)}:
        with suppress(OverflowError):  # As text, a huge whole number gets the usual message.
            numbers = np.array(values, np.float64)
            if types.isdisjoint({int, np.int64}) or keeps_digits(numbers):
                return numbers
    if types <= {str, bool, type(None)}:
        return Texts.of(values)
    return Texts.spelled(np.arange(len(values), dtype=np.int32), values).map(str)


def join_cells(parts: Sequence[Cells]) -> Cells:
    if len(parts) == 1:
        return parts[0]
    arrays = [part for part in parts if not isinstance(part, Texts)]
    exact = len({array.dtype for array in arrays}) == 1 or all(map(keeps_digits, arrays))
    return np.concatenate(arrays) if exact and len(arrays) == len(parts) else Texts.join([*map(as_texts, parts)])


def keeps_digits(floats: NDArray[Any]) -> bool:
    """Whether whole numbers, such as ids, are sure to have come through their conversion to floats unchanged."""
    return not (np.abs(floats) >= 2**53).any()


def as_texts(cells: Cells) -> Texts:
    if isinstance(cells, Texts):
        return cells
    values, codes = np.unique(cells, return_inverse=True)
    return Texts.spelled(codes.astype(np.int32), list(values)).map(lambda text: text or None)


def holds_dates(cells: Cells) -> TypeGuard[NDArray[Any]]:
    return not isinstance(cells, Texts) and cells.dtype.kind == "M"


def is_missing(cells: Cells) -> Mask:
    missing: Mask = cells.codes == MISSING_CODE if isinstance(cells, Texts) else np.isnan(cells)
    return missing


def as_categories(cells: Cells) -> Texts:
    texts = as_texts(cells)
    return texts.map(category) if RESPELLED.search("\n".join(texts.levels)) else texts
