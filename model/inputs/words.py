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
_MOST_CODES = 1 << 24  # In the training rows of one column. Cuts the span on a long table.
_LEAST_SPAN = 32
_COUNTED_ROWS = 100_000
_CHUNK = 4096  # Rows encoded at a time, which bounds the memory.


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
            numbered.extend(map(numbers.__getitem__, terms_of(texts[code] if code >= 0 else "")))
            ends.append(len(numbered))
        self.numbers = dict(numbers)
        self._terms, self._bounds = np.array(numbered, np.int32), np.array(ends)

    def terms_in(self, rows: Indices) -> tuple[NDArray[np.int32], Indices]:
        """The rows' terms, one row after another, and how many each row has."""
        texts = self._text_of_row[rows]
        starts = self._bounds[texts]
        lengths = self._bounds[texts + 1] - starts
        shifts = starts - (np.cumsum(lengths) - lengths)
        return self._terms[np.arange(lengths.sum()) + np.repeat(shifts, lengths)], lengths


class Vocabulary(Record):
    """A row's codes are the positions in `terms` of its first `span` known terms, padded with -1."""

    column: NonNegativeInt
    """A position among the table's coded columns."""
    terms: tuple[str, ...] = Field(min_length=1)
    span: int = Field(ge=1, le=MOST_SPAN)

    @classmethod
    def fit(cls, column: int, corpus: Corpus, rows: Indices) -> Self | None:
        """None if no term is common enough."""
        found, lengths = corpus.terms_in(rows[:: len(rows) // _COUNTED_ROWS + 1])
        counts, names = np.bincount(found), list(corpus.numbers)
        common = np.flatnonzero(counts >= MIN_TERM_ROWS)
        if not len(common):
            return None
        # Ties go by the alphabet. The corpus's own order would follow the rows, and those outside training too.
        ranked = sorted(zip((-counts[common]).tolist(), map(names.__getitem__, common.tolist()), strict=True))
        nearly_longest = int(np.quantile(lengths[lengths > 0], 0.99, method="higher"))
        span = min(nearly_longest, MOST_SPAN, max(_MOST_CODES // len(rows), _LEAST_SPAN))
        return cls(column=column, terms=tuple(name for _, name in ranked[:MOST_TERMS]), span=span)

    def encode(self, corpus: Corpus, rows: Indices) -> NDArray[np.int32]:
        bags, code_of = np.full((len(rows), self.span), -1, np.int32), self._codes_for(corpus)
        for start in range(0, len(rows), _CHUNK):
            found, lengths = corpus.terms_in(rows[start : start + _CHUNK])
            _pack(code_of[found], lengths, bags[start : start + _CHUNK])
        return bags

    def _codes_for(self, corpus: Corpus) -> NDArray[np.int32]:
        """The code of each of the corpus's terms. Whichever list is shorter is looked up in the other."""
        if len(corpus.numbers) <= len(self.terms):
            return _looked_up(corpus.numbers, self._codes)
        codes = np.full(len(corpus.numbers) + 1, -1, np.int32)  # The last takes the terms that the corpus lacks.
        codes[_looked_up(self.terms, corpus.numbers)] = np.arange(len(self.terms))
        return codes

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self.terms, count()))


def _pack(codes: NDArray[np.int32], lengths: Indices, bags: NDArray[np.int32]) -> None:
    """Fills each bag from the left with its row's known codes, as far as they fit."""
    known = codes >= 0
    rows = np.repeat(np.arange(len(lengths)), lengths)[known]
    n_known = np.bincount(rows, minlength=len(lengths))
    places = np.arange(len(rows)) - (np.cumsum(n_known) - n_known)[rows]
    fits = places < bags.shape[1]
    bags[rows[fits], places[fits]] = codes[known][fits]


def _looked_up(terms: Iterable[str], positions: dict[str, int]) -> NDArray[np.int32]:
    return np.fromiter(map(positions.get, terms, repeat(-1)), np.int32)
