"""Fits a proposal to what a trial may cost. Cost is counted work, never time, so that a study can be repeated."""

import math
from collections.abc import Sequence

from bpsearch.model.design import TrainingSet
from bpsearch.model.hyperparameters import Hyperparameters
from bpsearch.search.dimensions import Range
from bpsearch.search.settings import Settings
from bpsearch.search.space import Space

MAX_PARAMETERS = 50_000_000
"""The limit on a network's size where the user sets none."""
FIRST_PER_ROW, FIRST_LEAST, FIRST_MOST = 2.5e6, 1.2e10, 3.5e10
"""Multiply-adds for each network of the first trials: from a tenth to a third of a second."""
GROWTH = 1.0
"""A trial may cost this many times as much as all the trials that it can see, so that no one trial eats the budget."""
MIN_EPOCHS = 4
MIN_STEPS = 2500
"""A network that could not afford this many updates is made narrower, since it would end half trained."""


class Sizer:
    def __init__(self, settings: Settings, space: Space, folds: Sequence[TrainingSet]) -> None:
        self._folds, self._data, self._networks = folds, folds[0], settings.search.networks
        self.max_parameters = min(settings.search.max_parameters or MAX_PARAMETERS, MAX_PARAMETERS)
        units, epochs = space.dimensions.get("units"), space.dimensions["epochs"]
        grid = settings.search.sampler == "grid"
        self._units = units if isinstance(units, Range) and not grid else None
        self._epochs = epochs if isinstance(epochs, Range) and not grid else None
        self._least_epochs = epochs.nearest(0) if "epochs" in space.stated else 1

    def allowance(self, work_seen: float) -> float:
        """For each network of a trial."""
        first = min(max(FIRST_PER_ROW * len(self._data.rows.targets), FIRST_LEAST), FIRST_MOST)
        return max(first, GROWTH * work_seen / self._networks)

    def work(self, settings: Hyperparameters) -> float:
        return settings.epochs * self._data.epoch_work(settings)

    def fit(self, settings: Hyperparameters, allowance: float) -> Hyperparameters | None:
        """Only settings that the space gives as ranges are cut. None if the network cannot be made small enough."""
        steps_per_epoch = math.ceil(len(self._data.rows.targets) / settings.batch_size)
        steps = MIN_STEPS * max(allowance / FIRST_MOST, 1) ** (1 / 3)  # More work buys length as well as width.
        needed = min(settings.epochs, max(MIN_EPOCHS, steps / steps_per_epoch))
        while True:
            too_large = any(
                fold.architecture(settings).layout.n_parameters > self.max_parameters for fold in self._folds
            )
            too_slow = self._epochs and needed * self._data.epoch_work(settings) > allowance
            narrower = self._narrowed(settings.units, smallest=0 if too_large else 32)
            if not (too_large or too_slow) or narrower == settings.units:
                break
            settings = settings.model_copy(update={"units": narrower})
        if too_large:
            return None
        if self._epochs:
            affordable = int(allowance / self._data.epoch_work(settings))
            return settings.model_copy(update={"epochs": min(settings.epochs, max(affordable, self._least_epochs))})
        return settings

    def _narrowed(self, units: tuple[int, ...], smallest: int) -> tuple[int, ...]:
        if not (allowed := self._units):
            return units
        return tuple(min(w, allowed.nearest(max(min(0.8 * w, w - allowed.step), smallest))) for w in units)
