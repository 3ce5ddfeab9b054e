"""What marks a cell as missing: the usual words, and the user's own words and numbers."""

import re
from collections.abc import Sequence

import numpy as np

from bpsearch.storage.tables.cells import numbers
from bpsearch.storage.tables.cells.spelling import tidy, tidy_all
from bpsearch.storage.tables.cells.texts import Cells, Texts, as_texts, holds_dates

POSSIBLE_NAMES = ("NA", "N/A", "n/a", "NULL", "Null", "null")
"""The markers that are believed to be categories where a format declares them so."""
_SPREADSHEET_ERRORS = ("#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!")
MISSING_WORDS = frozenset({"", "?", "<NA>", "NaN", "NAN", "nan", "NaT", r"\N", *POSSIBLE_NAMES, *_SPREADSHEET_ERRORS})
PLACEHOLDER = re.compile(r"[-.:*_\u2013\u2014\u2026]+( [a-z]{1,2})?")
"""Stands for a missing value among numbers, as statistical offices write it: `..`, `---` or `: c`."""


class Markers:
    def __init__(self, stated: Sequence[str]) -> None:
        self._stated = stated
        self.words = MISSING_WORDS.union(map(tidy, stated))
        values = numbers.parse_all(stated, ".")
        self.numbers: list[float] = values[~np.isnan(values)].tolist()

    def blank(self, cells: Cells, decimal: str | None = None, spared: Sequence[str] = ()) -> Cells:
        """Texts also come out tidy."""
        if isinstance(cells, Texts):
            return self._blank_texts(cells, decimal, self.words.difference(spared) if spared else self.words)
        if not self._stated:
            return cells
        if holds_dates(cells):
            return np.where(np.isin(as_texts(cells).tolist(), self._stated), np.datetime64("NaT", "us"), cells)
        marked = np.isin(cells, np.array(self.numbers, cells.dtype if cells.dtype.kind == "f" else float))
        return np.where(marked, np.nan, cells) if marked.any() else cells

    def _blank_texts(self, texts: Texts, decimal: str | None, words: frozenset[str]) -> Texts:
        names = tidy_all(texts.levels)
        texts = texts.renamed(names if words.isdisjoint(names) else [None if text in words else text for text in names])
        if self.numbers and (marked := np.isin(numbers.parse_levels(texts, decimal), self.numbers)).any():
            return texts.renamed([None if drop else text for text, drop in zip(texts.levels, marked, strict=True)])
        return texts
