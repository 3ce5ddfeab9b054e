"""Variants of the leading trials: larger ones for those that were still improving, and smaller ones for `smallest`."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial

CONTENDERS = 3
LEAST_GROWTH, MOST_GROWTH = 1.8, 4.0
WIDENING = 0.25
"""Widths grow with this power of the work, and epochs take the rest."""
STILL_IMPROVING = 0.85
"""The share of its epochs after which a network must have had its best one. Any earlier, and it has begun to
overfit, so that more networks would gain more than longer ones."""


def family(params: Hyperparameters) -> frozenset[object]:
    """All that a rematch keeps. A second-order network cannot be widened freely, so it keeps its shape too."""
    shape = params.units if params.is_second_order else len(params.units)
    return frozenset((dict(params) | {"units": shape, "epochs": None}).items())


def was_improving(trial: Trial) -> bool:
    kept = fmean(network.kept_epoch for network in trial.networks)
    can_grow = bool(trial.params.units) and not trial.params.is_second_order
    return can_grow and kept >= STILL_IMPROVING * trial.params.epochs


def grown(params: Hyperparameters, growth: float) -> Hyperparameters:
    """For `growth` times the work. The epochs are more than that can pay for, and are left for sizing to cut."""
    units = tuple(round(width * growth**WIDENING) for width in params.units)
    return params.model_copy(update={"units": units, "epochs": math.ceil(params.epochs * growth)})


def slimmed(leaders: Sequence[Trial]) -> Iterator[Hyperparameters]:
    """The smallest of the leaders that are about as good as the top one, at half the width and for twice as long."""
    if not leaders:
        return
    top = leaders[0]
    margin = top.spread / math.sqrt(len(top.networks))
    near = [trial for trial in leaders if abs(trial.score - top.score) <= margin]
    params = min(near, key=lambda trial: trial.n_parameters).params
    if not params.units:
        return
    units = tuple(math.ceil(width / 2) for width in params.units)
    yield params.model_copy(update={"units": units, "epochs": 2 * params.epochs, "dropout": params.dropout / 2})
