"""Where each class's own rows stand when all rows are ranked by its score. Many classes are ranked in one pass."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bpsearch.model.arrays import Doubles, Floats


class Standing(NamedTuple):
    """Sums of weights, with an entry for each row of each class. An alarm is a row of another class."""

    shares: Doubles
    """The row's part of its class."""
    hits: Doubles
    """The rows of the class that score as high or higher."""
    alarms: Doubles
    """The alarms that score as high or higher."""
    alarms_above: Doubles
    """Those that score strictly higher."""
    all_alarms: Doubles


def standing(scores: Floats, is_own: NDArray[np.bool_], weights: Doubles) -> Standing:
    """`scores` and `is_own` are (classes, rows). The classes' rankings are laid end to end, each from its top."""
    n_rows = scores.shape[1]
    order = np.argsort(-scores, axis=1)
    places = (order + n_rows * np.arange(len(scores))[:, None]).ravel()
    scores, is_own, weights = scores.ravel()[places], is_own.ravel()[places], weights[order.ravel()]
    hits_before, alarms_before = (np.append(0, np.cumsum(weights * side)) for side in (is_own, ~is_own))

    begins_tie = np.append(True, scores[1:] != scores[:-1])
    begins_tie[::n_rows] = True
    bounds = np.append(np.flatnonzero(begins_tie), len(scores))
    own = np.flatnonzero(is_own)
    tie = np.searchsorted(bounds, own, side="right")
    tie_start, tie_end = bounds[tie - 1], bounds[tie]
    top = own - own % n_rows
    bottom = top + n_rows
    return Standing(
        shares=weights[own] / (hits_before[bottom] - hits_before[top]),
        hits=hits_before[tie_end] - hits_before[top],
        alarms=alarms_before[tie_end] - alarms_before[top],
        alarms_above=alarms_before[tie_start] - alarms_before[top],
        all_alarms=alarms_before[bottom] - alarms_before[top],
    )
