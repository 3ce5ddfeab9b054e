"""Chooses pairs of numbers: screens every candidate, then takes the best one at a time while it explains enough."""

import math
from collections.abc import Container
from itertools import combinations

import numpy as np

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.inputs.derived.binning import BINS, PRIOR_ROWS, pair_gains, quantile_bins
from bpsearch.model.inputs.derived.pairs import OPERATIONS, Pair, fit_knots
from bpsearch.model.inputs.derived.sample import Sample, explain

MOST_PAIRS = 24
_SCREENING_WORK = 150_000_000  # Candidates times rows times outputs. Each takes about a nanosecond and a half.
_SHORTLIST = 256
_RATE = 0.7  # Below 1, so that a strong effect may be taken up by more than one pair.
_CAUTION = 0.3  # At 1, noise would almost never be chosen. A needless pair costs a network less than a missed one.


def choose_pairs(sample: Sample, dates: Container[int]) -> tuple[Pair, ...]:
    positions = [j for j in sample.numbers if _has_three_values(sample.raw[:, j])]
    candidates = _candidates([j in dates for j in positions])
    if not len(candidates):
        return ()
    columns, residuals = np.ascontiguousarray(sample.raw.T[positions]), sample.residuals
    least_gain = _least_gain(len(candidates), len(residuals))
    candidates = _shortlist(columns, candidates, residuals)
    pairs: list[Pair] = []
    while len(candidates) and len(pairs) < MOST_PAIRS:
        gains = pair_gains(columns, candidates, residuals.astype(np.float32))
        best = gains.argmax()
        if gains[best] < least_gain:
            break
        left, code, right = candidates[best].tolist()
        operation = list(OPERATIONS)[code]
        with np.errstate(all="ignore"):
            values = OPERATIONS[operation](columns[left], columns[right])
        if len(knots := fit_knots(values)) > 1:
            pairs.append(Pair(left=positions[left], operation=operation, right=positions[right], knots=knots))
            explain(residuals, quantile_bins(values), _RATE, PRIOR_ROWS)
        gains[best] = 0
        candidates = candidates[gains >= least_gain]
    return tuple(pairs)


def _has_three_values(values: Doubles) -> bool:
    return bool(((np.fmin.reduce(values) < values) & (values < np.fmax.reduce(values))).any())


def _candidates(is_date: list[bool]) -> Indices:
    """(left, operation, right) rows. All that can be done with a date is to subtract another."""
    candidates = [
        (left, code, right)
        for left, right in combinations(range(len(is_date)), 2)
        if is_date[left] == is_date[right]
        for code, operation in enumerate(OPERATIONS)
        if operation == "-" or not is_date[left]
    ]
    return np.array(candidates, np.intp)


def _least_gain(n_candidates: int, n_outputs: int) -> float:
    """On noise a gain is chi-squared. The margin bounds the largest of many (Laurent and Massart 2000, lemma 1)."""
    freedom, surprise = BINS * n_outputs, math.log(n_candidates)
    return freedom + _CAUTION * 2 * (math.sqrt(freedom * surprise) + surprise)


def _shortlist(columns: Doubles, candidates: Indices, residuals: Doubles) -> Indices:
    if len(candidates) <= _SHORTLIST:
        return candidates
    n = _SCREENING_WORK // (len(candidates) * len(residuals))
    gains = pair_gains(np.ascontiguousarray(columns[:, :n]), candidates, residuals[:, :n].astype(np.float32))
    return candidates[np.argsort(-gains, kind="stable")[:_SHORTLIST]]
