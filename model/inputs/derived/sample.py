"""The rows and columns on which derived inputs are chosen, and what an additive model leaves unexplained in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Rows
from bpsearch.model.inputs.derived.binning import quantile_bins
from bpsearch.model.network.architecture import MAX_ONE_HOT

Groups = NDArray[np.integer[Any]]
"""(rows,): each row's bin, level or cell, counted from 0."""

MOST_ROWS = 32_000
_MOST_CELLS = 4_000_000
MOST_COLUMNS = 100
"""Of numbers, and again of categories. A wider table keeps those that say most alone."""
_MOST_OUTPUTS = 3
_FAR = 5.0  # Standard deviations. A few wild targets would otherwise decide everything.
_RATES = (0.3, 0.5, 0.7)  # One for each pass of the additive model. Small at first, so that like columns share.
_PRIOR_ROWS = 20


def target_columns(rows: Rows, n_outputs: int) -> Doubles:
    """(outputs, rows), centred and with a variance of 1. Many outputs are cut to their leading principal components."""
    if rows.targets.shape[1] == n_outputs:
        targets = rows.targets.astype(float)
    else:
        positions = rows.targets[:, 0].astype(np.intp)
        commonest = np.argsort(-np.bincount(positions), kind="stable")[: 4 * _MOST_OUTPUTS]
        targets = (positions[:, None] == commonest).astype(float)
    targets -= targets.mean(axis=0)
    variances, directions = np.linalg.eigh(targets.T @ targets)
    leading = directions[:, variances >= 1e-6 * variances[-1]][:, ::-1][:, :_MOST_OUTPUTS]
    return standardised((targets @ leading).T)


def standardised(columns: Doubles) -> Doubles:
    def scaled(values: Doubles) -> Doubles:
        centred = values - values.mean(axis=1, keepdims=True)
        return np.ascontiguousarray(centred / np.maximum(centred.std(axis=1, keepdims=True), 1e-6))

    return scaled(np.clip(scaled(columns), -_FAR, _FAR))


def explain(residuals: Doubles, groups: Groups, rate: float, prior_rows: float) -> None:
    """Takes `rate` times each group's mean off its rows."""
    counts = np.bincount(groups) + prior_rows
    for residual in residuals:
        residual -= (rate * np.bincount(groups, residual) / counts)[groups]


@dataclass(frozen=True)
class Sample:
    """Training rows in a random order, so that the first few are a fair sample too."""

    raw: Doubles
    """(rows, numbers), as they are in the table."""
    codes: NDArray[np.int32]
    sizes: Sequence[int]
    """How many levels each category has."""
    numbers: list[int]
    categories: list[int]
    """The columns that are worth a search."""
    targets: Doubles
    residuals: Doubles
    """Both are (outputs, rows), with a variance of 1. A search takes off the residuals what its choices explain."""

    @classmethod
    def draw(cls, raw: Doubles, rows: Rows, sizes: Sequence[int], targets: Doubles) -> Self:
        n_rows = min(MOST_ROWS, _MOST_CELLS // (raw.shape[1] + len(sizes) + 1) + 1)
        drawn = np.random.default_rng(0).permutation(np.flatnonzero(rows.weights))[:n_rows]
        raw, codes = np.asfortranarray(raw[drawn]), np.asfortranarray(rows.codes[drawn, : len(sizes)])
        targets = standardised(targets[:, drawn])
        bins: list[Groups] = [quantile_bins(column).astype(np.intp) for column in raw.T]
        levels: list[Groups] = [column.astype(np.intp) + 1 for column in codes.T]
        numbers, categories = (sorted(most_telling(columns, targets)[:MOST_COLUMNS]) for columns in (bins, levels))
        # A category of many levels is left out, as its means would fit each row's own target.
        terms = [bins[j] for j in numbers] + [levels[j] for j in categories if sizes[j] <= MAX_ONE_HOT]
        residuals = targets.copy()
        for rate in _RATES:
            for groups in terms:
                explain(residuals, groups, rate, _PRIOR_ROWS)
        return cls(raw, codes, sizes, numbers, categories, targets, standardised(residuals))


def most_telling(columns: Sequence[Groups], targets: Doubles) -> list[int]:
    """The columns' positions, in order of the sum of squares that each explains beyond chance."""

    def gain(j: int) -> float:
        counts = np.bincount(columns[j])
        squares = sum(np.bincount(columns[j], target) ** 2 - counts for target in targets)
        return float(np.sum(squares / (counts + _PRIOR_ROWS)))

    return sorted(range(len(columns)), key=gain, reverse=True)
