"""Fits a proposal to what a trial may cost. Cost is counted work, never time."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from bpsearch.model.network.hyperparameters import MAX_SECOND_ORDER_PARAMETERS, Hyperparameters
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.search.settings.dimensions import Range
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.pacing import FIRST_MOST
from bpsearch.search.space.space import Space

MAX_PARAMETERS = 50_000_000
"""The limit on a network's size where the user sets none."""
NARROWEST = 32
_NARROWING, _TRIMMING = 0.8, 0.97
INPUT_SHARE = 0.25
"""Under a limit on parameters, richer inputs may add this share of it. Width is worth more."""
FEWEST_BINS = 8
PLAINEST_INPUTS = {"embedding_width": 4, "derived": "none", "embedding": "none", "bins": 1}
MIN_EPOCHS = 4
MIN_STEPS = 2500
"""A network that could not afford this many updates is made narrower, since it would end half trained."""
MANY_INPUTS = 200
"""With more inputs than this, a network fits its rows in fewer updates."""

Folds = Callable[[Hyperparameters], Sequence[TrainingSet]]
"""Gives each fold's training rows, as a trial with these settings would see them."""


class Sizer:
    def __init__(self, settings: Settings, space: Space, folds: Folds) -> None:
        self._folds = folds
        self._n_rows = space.n_rows
        self.max_parameters = min(settings.search.max_parameters or MAX_PARAMETERS, MAX_PARAMETERS)
        # A grid trains just what it lists.
        self._space = {} if settings.search.sampler == "grid" else space.dimensions
        self._limits_cost = settings.recipe == "modern" or isinstance(space.dimensions["epochs"], Range)
        self._epochs = self._space.get("epochs")
        if isinstance(self._epochs, Range) and "epochs" not in space.stated:
            self._epochs = Range(1, self._epochs.high)  # On a huge table, even the recipe's fewest may be too many.

    def epoch_work(self, params: Hyperparameters) -> float:
        return self._folds(params)[0].epoch_work(params)

    def n_parameters(self, params: Hyperparameters) -> list[int]:
        """For each fold, since folds may see different categories."""
        return [fold.architecture(params).layout.n_parameters for fold in self._folds(params)]

    def work(self, params: Hyperparameters) -> float:
        return params.epochs * self.epoch_work(params)

    def fit(self, params: Hyperparameters, allowance: float) -> Hyperparameters | None:
        """Stays within the space. None if the network cannot be made small enough."""
        while not self.is_small_enough(params):
            if not (smaller := next((other for other in self._smaller(params) if other != params), None)):
                return None
            params = smaller
        needed = self._cut(params.epochs, self._needed_epochs(params, allowance))
        while self._limits_cost and not params.is_second_order and needed * self.epoch_work(params) > allowance:
            if (narrower := self._narrowed(params, NARROWEST)) == params:
                break
            params = narrower
        epochs = self._cut(params.epochs, allowance / self.epoch_work(params))
        return params.model_copy(update={"epochs": epochs})

    def _needed_epochs(self, params: Hyperparameters, allowance: float) -> float:
        steps = MIN_STEPS * max(allowance / FIRST_MOST, 1) ** (1 / 3)  # More work buys length as well as width.
        n_inputs = self._folds(params)[0].architecture(params).layout.d_in
        steps /= math.sqrt(max(n_inputs / MANY_INPUTS, 1))
        return float(max(MIN_EPOCHS, steps / math.ceil(self._n_rows / params.batch_size)))

    def is_small_enough(self, params: Hyperparameters) -> bool:
        limit = MAX_SECOND_ORDER_PARAMETERS if params.is_second_order else MAX_PARAMETERS
        return max(self.n_parameters(params)) <= min(self.max_parameters, limit)

    def _cut(self, epochs: int, most: float) -> int:
        return min(epochs, self._epochs.nearest(int(most))) if isinstance(self._epochs, Range) else epochs

    def _narrowed(self, params: Hyperparameters, narrowest: int, factor: float = _NARROWING) -> Hyperparameters:
        if not isinstance(allowed := self._space.get("units"), Range):
            return params
        units = []
        for width in params.units:
            wish = max(min(factor * width, width - allowed.step), narrowest)
            units.append(min(width, allowed.nearest(wish)))
        return params.model_copy(update={"units": tuple(units)})

    def _smaller(self, params: Hyperparameters) -> Iterator[Hyperparameters]:
        """Ways to shed parameters, the least harmful first."""
        size = self.n_parameters(params)[0]
        factor = _NARROWING if size > 2 * self.max_parameters else _TRIMMING
        yield self._narrowed(params, NARROWEST, factor)
        bare = self._nearest(params, PLAINEST_INPUTS)
        if size - self.n_parameters(bare)[0] > INPUT_SHARE * self.max_parameters:
            yield from self._plainer(params)
        yield self._shallower(params, 2)
        yield self._narrowed(params, 1, factor)
        yield from self._plainer(params)
        if "units" in self._space:
            yield params.model_copy(update={"units": (self._space["units"].nearest(0),) * len(params.units)})
        yield self._shallower(params, 0)

    def _plainer(self, params: Hyperparameters) -> Iterator[Hyperparameters]:
        yield self._nearest(params, {"bins": max(params.bins // 2, min(params.bins, FEWEST_BINS))})
        yield from (self._nearest(params, {name: value}) for name, value in PLAINEST_INPUTS.items())

    def _shallower(self, params: Hyperparameters, fewest: int) -> Hyperparameters:
        if "hidden_layers" not in self._space:
            return params
        depth = self._space["hidden_layers"].nearest(max(len(params.units) - 1, fewest))
        return params.model_copy(update={"units": params.units[:depth]})

    def _nearest(self, params: Hyperparameters, wishes: Mapping[str, Any]) -> Hyperparameters:
        allowed = {name: self._space[name].nearest(wish) for name, wish in wishes.items() if name in self._space}
        return params.model_copy(update=allowed)
