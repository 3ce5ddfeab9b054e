"""Fits a proposal to what a trial may cost. Cost is counted work, never time, so that a study can be repeated."""

import math
from collections.abc import Iterator, Sequence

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
MIN_EPOCHS = 4
MIN_STEPS = 2500
"""A network that could not afford this many updates is made narrower, since it would end half trained."""


class Sizer:
    def __init__(self, settings: Settings, space: Space, folds: Sequence[TrainingSet]) -> None:
        self._folds, self._data, self._networks = folds, folds[0], settings.search.networks
        self.max_parameters = min(settings.search.max_parameters or MAX_PARAMETERS, MAX_PARAMETERS)
        # A grid trains just what it lists.
        self._space = {} if settings.search.sampler == "grid" else space.dimensions
        self._limits_cost = settings.recipe == "modern" or isinstance(space.dimensions["epochs"], Range)
        self._epochs = self._space.get("epochs")
        if isinstance(self._epochs, Range) and "epochs" not in space.stated:
            self._epochs = Range(1, self._epochs.high)  # On a huge table, even the recipe's fewest may be too many.

    def allowance(self, work_seen: float) -> float:
        """For each network of a trial."""
        first = min(max(FIRST_PER_ROW * len(self._data.rows.targets), FIRST_LEAST), FIRST_MOST)
        return max(first, GROWTH * work_seen / self._networks)

    def work(self, settings: Hyperparameters) -> float:
        return settings.epochs * self._data.epoch_work(settings)

    def fit(self, settings: Hyperparameters, allowance: float) -> Hyperparameters | None:
        """Stays within the space. None if the network cannot be made small enough."""
        while any(fold.architecture(settings).layout.n_parameters > self.max_parameters for fold in self._folds):
            if not (smaller := next((other for other in self._smaller(settings) if other != settings), None)):
                return None
            settings = smaller
        steps = MIN_STEPS * max(allowance / FIRST_MOST, 1) ** (1 / 3)  # More work buys length as well as width.
        steps_per_epoch = math.ceil(len(self._data.rows.targets) / settings.batch_size)
        needed = self._cut(settings.epochs, max(MIN_EPOCHS, steps / steps_per_epoch))
        while self._limits_cost and needed * self._data.epoch_work(settings) > allowance:
            if (narrower := self._narrowed(settings, NARROWEST)) == settings:
                break
            settings = narrower
        epochs = self._cut(settings.epochs, allowance / self._data.epoch_work(settings))
        return settings.model_copy(update={"epochs": epochs})

    def _cut(self, epochs: int, most: float) -> int:
        return min(epochs, self._epochs.nearest(int(most))) if isinstance(self._epochs, Range) else epochs

    def _narrowed(self, settings: Hyperparameters, narrowest: int) -> Hyperparameters:
        if not isinstance(allowed := self._space.get("units"), Range):
            return settings
        units = (min(w, allowed.nearest(max(min(0.8 * w, w - allowed.step), narrowest))) for w in settings.units)
        return settings.model_copy(update={"units": tuple(units)})

    def _smaller(self, settings: Hyperparameters) -> Iterator[Hyperparameters]:
        """Ways to shed parameters, the least harmful first."""
        yield self._narrowed(settings, 1)
        wishes = {"bins": settings.bins // 2, "embedding": "none", "units": 0, "hidden_layers": len(settings.units) - 1}
        allowed = {name: self._space[name].nearest(wish) for name, wish in wishes.items() if name in self._space}
        for name, value in allowed.items():
            if name == "units":
                yield settings.model_copy(update={"units": (value,) * len(settings.units)})
            elif name == "hidden_layers":
                yield settings.model_copy(update={"units": settings.units[:value]})
            else:
                yield settings.model_copy(update={name: value})
