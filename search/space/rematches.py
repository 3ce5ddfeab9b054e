"""Variants of the leading trials: larger ones for those that could use more, and smaller ones for `smallest`."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial

CONTENDERS = 4
LEAST_GROWTH, MOST_GROWTH = 1.8, 4.0
WIDENING = 0.25
"""Widths grow with this power of the work, and epochs take the rest."""
STILL_IMPROVING, SLOW_TO_OVERFIT = 0.85, 0.5
"""Shares of its epochs after which a network had its best one. The first earns more length, the second only width."""


def family(params: Hyperparameters) -> frozenset[object]:
    """All that a rematch keeps. A second-order network cannot be widened freely, so it keeps its shape too."""
    shape = params.units if params.is_second_order else len(params.units)
    return frozenset((dict(params) | {"units": shape, "epochs": None}).items())


def contenders(leaders: Sequence[Trial]) -> list[Trial]:
    """The best of each of the leading families."""
    by_family: dict[frozenset[object], Trial] = {}
    for trial in leaders:
        by_family.setdefault(family(trial.params), trial)
    return list(by_family.values())[:CONTENDERS]


def grown(trial: Trial, growth: float) -> Hyperparameters | None:
    """For `growth` times the work. None if the trial shows no sign that it could use it."""
    params = trial.params
    kept = fmean(network.kept_epoch for network in trial.networks) / params.epochs
    if not params.units or params.is_second_order or kept < SLOW_TO_OVERFIT:
        return None
    is_improving = kept >= STILL_IMPROVING
    widening = growth ** (WIDENING if is_improving else 2 * WIDENING)
    units = tuple(round(width * widening) for width in params.units)
    # These epochs may be more than the work pays for. Sizing cuts them.
    epochs = math.ceil(params.epochs * growth) if is_improving else params.epochs
    return params.model_copy(update={"units": units, "epochs": epochs})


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
