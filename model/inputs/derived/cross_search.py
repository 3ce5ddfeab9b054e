"""Chooses crosses: columns of many levels alone, twos of the most telling columns, and threes from the best twos."""

import heapq
import math
from collections.abc import Iterator
from itertools import combinations

import numpy as np

from bpsearch.model.arrays import Doubles, Indices
from bpsearch.model.inputs.derived.cell_means import MIN_CELL_ROWS, PRIOR_ROWS, CellTotals, deal, grouped
from bpsearch.model.inputs.derived.crosses import MOST_CELL_NUMBERS, Cells, Factor, cell_count, cell_numbers
from bpsearch.model.inputs.derived.sample import Sample, most_telling
from bpsearch.model.network.architecture import MAX_ONE_HOT

FEW_VALUES = 32
"""A number with no more distinct values can be crossed."""
_MOST_FACTORS = 16
_EXTENDED = 6
_SHORTLIST = 64
_LEAST_EVIDENCE = 3.0
_RATE = 0.5

Factors = tuple[Factor, ...]


def choose_crosses(sample: Sample) -> Iterator[Factors]:
    """Best first. Each must explain something that those before it leave."""
    levels, residuals = _factors(sample), sample.residuals
    order = {factor: position for position, factor in enumerate(levels)}
    telling = [list(levels)[j] for j in most_telling(list(levels.values()), sample.targets)[:_MOST_FACTORS]]

    def groups(factors: Factors) -> Indices:
        return grouped(cell_numbers(factors, levels))[1]

    evidence: dict[Factors, float] = {}

    def consider(*factors: Factor) -> None:
        cross = tuple(sorted(set(factors), key=order.__getitem__))
        if cross not in evidence and cell_count(cross) <= MOST_CELL_NUMBERS:
            evidence[cross] = _evidence(groups(cross), residuals)

    for two in combinations(telling, 2):
        consider(*two)
    for best in heapq.nlargest(_EXTENDED, evidence, key=evidence.__getitem__):
        for third in telling:
            consider(*best, third)
    for factor in levels:
        if factor.size > MAX_ONE_HOT:
            consider(factor)

    # Evidence seldom rises as crosses are taken, so only the leader's needs to be brought up to date.
    waiting, parts = heapq.nlargest(_SHORTLIST, evidence, key=evidence.__getitem__), deal(len(sample.raw))
    while waiting and evidence[waiting[0]] >= _LEAST_EVIDENCE:
        leader = waiting[0]
        cells = groups(leader)
        evidence[leader] = _evidence(cells, residuals)
        waiting.sort(key=evidence.__getitem__, reverse=True)
        if waiting[0] == leader and evidence[leader] >= _LEAST_EVIDENCE:
            yield waiting.pop(0)
            _explain(residuals, CellTotals(cells, parts))


def _factors(sample: Sample) -> dict[Factor, Cells]:
    """The columns that can be crossed, each with its rows' levels."""
    factors = [Factor(column=j, size=sample.sizes[j] + 1) for j in sample.categories]
    for j in sample.numbers:
        values = np.unique(sample.raw[:, j])
        values = values[~np.isnan(values)]
        if 1 < len(values) <= FEW_VALUES:
            edges = np.unique(values[:-1] / 2 + values[1:] / 2).tolist()
            factors.append(Factor(column=j, size=len(edges) + 2, edges=edges))
    levels = {factor: factor.levels(sample.raw, sample.codes) for factor in factors}
    return {factor: column for factor, column in levels.items() if column.min() < column.max()}


def _evidence(groups: Indices, residuals: Doubles) -> float:
    """How far the residuals of two rows in one cell agree, in standard deviations of what chance would give."""
    counts = np.bincount(groups)
    shares = (counts > MIN_CELL_ROWS) / (counts + PRIOR_ROWS)
    agreement = variance = 0.0
    for residual in residuals:
        square = residual * residual
        sums, squares, fourths = (np.bincount(groups, values) for values in (residual, square, square * square))
        agreement += float(np.sum(shares * (sums**2 - squares)))
        variance += 2 * float(np.sum(shares**2 * (squares**2 - fourths)))
    return agreement / math.sqrt(variance) if variance > 1e-9 else 0.0


def _explain(residuals: Doubles, totals: CellTotals) -> None:
    _, counts = totals.of(np.ones(residuals.shape[1]))
    for residual in residuals:
        _, sums = totals.of(residual)
        residual -= _RATE * (counts >= MIN_CELL_ROWS) * sums / (counts + PRIOR_ROWS)
