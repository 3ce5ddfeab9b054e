"""Splits texts into terms, and keeps those that are common enough to learn from."""

import re
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import count, pairwise, repeat
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt

from bpsearch.model.arrays import Indices
from bpsearch.model.record import Record

_UNSPACED = r"\u3040-\u30ff\u3400-\u9fff"  # Kana and Han, which are written without spaces.
WORD = re.compile(rf"[^\W{_UNSPACED}]+|[{_UNSPACED}]")
MOST_WORDS = 1000
"""The rest of a longer text is not read."""
STEM = 4
"""Letters. Words that begin alike share a term, so that a rare form or a slip still counts for something."""
MIN_TERM_ROWS = 3
"""A rarer term would single out a training row, and a network could learn little of it."""
MOST_TERMS = 20_000
MOST_SPAN = 512
"""The most terms that a row can give a network."""
_MOST_CODES = 1 << 24  # In the training rows of one column. Cuts the span on a long table.
_LEAST_SPAN = 32
_COUNTED_ROWS = 50_000


def terms_of(text: str) -> list[str]:
    """Its words in lower case, then their stems, then each two neighbouring words; without repeats."""
    words = WORD.findall(text.lower())[:MOST_WORDS]
    stems = [word[:STEM] + "*" for word in words if len(word) >= STEM]
    return list(dict.fromkeys([*words, *stems, *map(" ".join, pairwise(words))]))


class Corpus:
    """One column's texts as numbered terms. Each distinct text is split once, however many encoders read it."""

    def __init__(self, codes: NDArray[np.int32], texts: tuple[str, ...]) -> None:
        used, self._text_of_row = np.unique(codes, return_inverse=True)
        numbers: dict[str, int] = defaultdict(count().__next__)
        numbered, ends = array("i"), [0]
        for code in used.tolist():
            terms = terms_of(texts[code]) if code >= 0 else []
            numbered.extend(map(numbers.__getitem__, terms[:MOST_SPAN]))
            ends.append(len(numbered))
        self.numbers = dict(numbers)
        self._terms, self._bounds = np.array(numbered, np.int32), np.array(ends)

    def terms_in(self, rows: Indices, most: int) -> tuple[NDArray[np.int32], Indices]:
        """The rows' first terms, one row after another, and how many each row gave."""
        texts = self._text_of_row[rows]
        starts = self._bounds[texts]
        lengths = np.minimum(self._bounds[texts + 1] - starts, most)
        shifts = starts - (np.cumsum(lengths) - lengths)
        return self._terms[np.arange(lengths.sum()) + np.repeat(shifts, lengths)], lengths


class Vocabulary(Record):
    """A row's codes are the positions in `terms` of its first `span` terms, padded with -1.

    One more code pools all other terms, since it says something that a text is long or unusual.
    """

    column: NonNegativeInt
    """A position among the table's coded columns."""
    terms: tuple[str, ...]
    span: int = Field(ge=1, le=MOST_SPAN)

    @classmethod
    def fit(cls, column: int, corpus: Corpus, rows: Indices) -> Self:
        found, lengths = corpus.terms_in(rows[:: len(rows) // _COUNTED_ROWS + 1], MOST_SPAN)
        counts, names = np.bincount(found), list(corpus.numbers)
        common = np.flatnonzero(counts >= MIN_TERM_ROWS)
        # Ties go by the alphabet. The corpus's own order would follow the rows, and those outside training too.
        ranked = sorted(zip((-counts[common]).tolist(), map(names.__getitem__, common.tolist()), strict=True))
        nearly_longest = int(np.quantile(lengths[lengths > 0], 0.99, method="higher")) if lengths.any() else 1
        span = min(nearly_longest, max(_MOST_CODES // len(rows), _LEAST_SPAN))
        return cls(column=column, terms=tuple(name for _, name in ranked[:MOST_TERMS]), span=span)

    @property
    def other(self) -> int:
        return len(self.terms)

    @property
    def count(self) -> int:
        return len(self.terms) + 1

    def encode(self, corpus: Corpus, rows: Indices) -> NDArray[np.int32]:
        found, lengths = corpus.terms_in(rows, self.span)
        bags = np.full((len(rows), self.span), -1, np.int32)
        bags[np.arange(self.span) < lengths[:, None]] = self._codes_for(corpus)[found]
        return bags

    def _codes_for(self, corpus: Corpus) -> NDArray[np.int32]:
        """The code of each of the corpus's terms. Whichever list is shorter is looked up in the other."""
        if len(corpus.numbers) <= len(self.terms):
            return _looked_up(corpus.numbers, self._codes, self.other)
        codes = np.full(len(corpus.numbers) + 1, self.other, np.int32)  # The last takes terms that the corpus lacks.
        codes[_looked_up(self.terms, corpus.numbers, -1)] = np.arange(len(self.terms))
        return codes

    @cached_property
    def _codes(self) -> dict[str, int]:
        return {term: code for code, term in enumerate(self.terms)}


def _looked_up(terms: Iterable[str], positions: dict[str, int], default: int) -> NDArray[np.int32]:
    return np.fromiter(map(positions.get, terms, repeat(default)), np.int32)
