"""Fits a proposal to what a trial may cost. Cost is counted work, never time, so that a study can be repeated."""

import math
from collections.abc import Callable, Iterator, Sequence

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.search.settings.dimensions import Range
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.space import Space

MAX_PARAMETERS = 50_000_000
"""The limit on a network's size where the user sets none."""
FIRST_PER_ROW, FIRST_LEAST, FIRST_MOST = 2.5e6, 1.2e10, 3.5e10
"""Multiply-adds for each network of the first trials: from a tenth to a third of a second."""
GROWTH = 1.0
"""A trial may cost this many times as much as all the trials that it can see, so that no one trial eats the budget."""
NARROWEST = 32
_NARROWING = 0.8
MIN_EPOCHS = 4
MIN_STEPS = 2500
"""A network that could not afford this many updates is made narrower, since it would end half trained."""

Folds = Callable[[Hyperparameters], Sequence[TrainingSet]]
"""Gives each fold's training rows, as a trial with these settings would see them."""


class Sizer:
    def __init__(self, settings: Settings, space: Space, folds: Folds) -> None:
        self._folds, self._networks = folds, settings.search.networks
        self._n_rows = space.n_rows
        self.max_parameters = min(settings.search.max_parameters or MAX_PARAMETERS, MAX_PARAMETERS)
        # A grid trains just what it lists.
        self._space = {} if settings.search.sampler == "grid" else space.dimensions
        self._limits_cost = settings.recipe == "modern" or isinstance(space.dimensions["epochs"], Range)
        self._epochs = self._space.get("epochs")
        if isinstance(self._epochs, Range) and "epochs" not in space.stated:
            self._epochs = Range(1, self._epochs.high)  # On a huge table, even the recipe's fewest may be too many.

    def allowance(self, work_seen: float) -> float:
        """For each network of a trial."""
        first = min(max(FIRST_PER_ROW * self._n_rows, FIRST_LEAST), FIRST_MOST)
        return max(first, GROWTH * work_seen / self._networks)

    def epoch_work(self, params: Hyperparameters) -> float:
        return self._folds(params)[0].epoch_work(params)

    def n_parameters(self, params: Hyperparameters) -> list[int]:
        """For each fold, since folds may see different categories."""
        return [fold.architecture(params).layout.n_parameters for fold in self._folds(params)]

    def work(self, params: Hyperparameters) -> float:
        return params.epochs * self.epoch_work(params)

    def fit(self, params: Hyperparameters, allowance: float) -> Hyperparameters | None:
        """Stays within the space. None if the network cannot be made small enough."""
        while max(self.n_parameters(params)) > self.max_parameters:
            if not (smaller := next((other for other in self._smaller(params) if other != params), None)):
                return None
            params = smaller
        steps = MIN_STEPS * max(allowance / FIRST_MOST, 1) ** (1 / 3)  # More work buys length as well as width.
        steps_per_epoch = math.ceil(self._n_rows / params.batch_size)
        needed = self._cut(params.epochs, max(MIN_EPOCHS, steps / steps_per_epoch))
        while self._limits_cost and needed * self.epoch_work(params) > allowance:
            if (narrower := self._narrowed(params, NARROWEST)) == params:
                break
            params = narrower
        epochs = self._cut(params.epochs, allowance / self.epoch_work(params))
        return params.model_copy(update={"epochs": epochs})

    def _cut(self, epochs: int, most: float) -> int:
        return min(epochs, self._epochs.nearest(int(most))) if isinstance(self._epochs, Range) else epochs

    def _narrowed(self, params: Hyperparameters, narrowest: int) -> Hyperparameters:
        if not isinstance(allowed := self._space.get("units"), Range):
            return params
        units = []
        for width in params.units:
            wish = max(min(_NARROWING * width, width - allowed.step), narrowest)
            units.append(min(width, allowed.nearest(wish)))
        return params.model_copy(update={"units": tuple(units)})

    def _smaller(self, params: Hyperparameters) -> Iterator[Hyperparameters]:
        """Ways to shed parameters, the least harmful first."""
        yield self._narrowed(params, 1)
        wishes = {"bins": params.bins // 2, "embedding": "none", "units": 0, "hidden_layers": len(params.units) - 1}
        allowed = {name: self._space[name].nearest(wish) for name, wish in wishes.items() if name in self._space}
        for name, value in allowed.items():
            if name == "units":
                yield params.model_copy(update={"units": (value,) * len(params.units)})
            elif name == "hidden_layers":
                yield params.model_copy(update={"units": params.units[:value]})
            else:
                yield params.model_copy(update={name: value})
