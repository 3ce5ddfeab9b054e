"""What marks a cell as missing: the usual words, and the user's own words and numbers."""

from collections.abc import Sequence

import numpy as np

from bpsearch.storage.tables import numbers
from bpsearch.storage.tables.cells import MISSING_WORDS, Cells, Texts, as_texts, holds_dates, tidy, tidy_all


class Markers:
    def __init__(self, stated: Sequence[str]) -> None:
        self._stated = stated
        self.words = MISSING_WORDS.union(map(tidy, stated))
        values = numbers.parse_all(stated, ".")
        self.numbers: list[float] = values[~np.isnan(values)].tolist()

    def blank(self, cells: Cells, decimal: str | None = None) -> Cells:
        """Texts also come out tidy."""
        if isinstance(cells, Texts):
            return self._blank_texts(cells, decimal)
        if not self._stated:
            return cells
        if holds_dates(cells):
            return np.where(np.isin(as_texts(cells).tolist(), self._stated), np.datetime64("NaT", "us"), cells)
        marked = np.isin(cells, np.array(self.numbers, cells.dtype if cells.dtype.kind == "f" else float))
        return np.where(marked, np.nan, cells) if marked.any() else cells

    def _blank_texts(self, texts: Texts, decimal: str | None) -> Texts:
        words, names = self.words, tidy_all(texts.levels)
        texts = texts.renamed(names if words.isdisjoint(names) else [None if text in words else text for text in names])
        if self.numbers and (marked := np.isin(numbers.parse_levels(texts, decimal), self.numbers)).any():
            return texts.renamed([None if drop else text for text, drop in zip(texts.levels, marked, strict=True)])
        return texts
