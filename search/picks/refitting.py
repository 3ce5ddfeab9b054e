"""Trains the networks of picks again, on the training and validation rows together."""

import math
import statistics
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import numpy as np

from bpsearch.model.model import Member
from bpsearch.model.network.hyperparameters import Scaling
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.model.scoring.calibration import Calibration
from bpsearch.model.stop import Stop
from bpsearch.model.study.trial import Pick
from bpsearch.search.preparation import Preparation
from bpsearch.search.running.job import training_set
from bpsearch.search.running.ledger import Ledger

Key = tuple[int, int]
"""A network: its trial and position."""


class Refitter:
    def __init__(self, study: Preparation, ledger: Ledger) -> None:
        self._study, self._ledger = study, ledger

    def applies_to(self, pick: Pick) -> bool:
        """By default, where the latest rows would otherwise go unused, or one fold's network would stand alone."""
        dataset, stated = self._study.dataset, self._study.settings.search.refit
        if stated is not None:
            return stated
        if len(dataset.folds) > 1:
            return len(pick.members) == 1
        return dataset.is_ordered and dataset.folds[0][1].table is dataset.table

    def linear(self) -> Pick | None:
        """The linear baseline, which is refitted like a pick so that it learns from the same rows."""
        leaders = self._ledger.leaders
        trial = leaders.ranking.linear(leaders.trials)
        return self._ledger.picker.single("best", trial, leaders) if trial else None

    def seconds_needed(self) -> float:
        sizes, trials = self._study.problem.sizes, self._ledger.trials
        seconds = [trials[t].networks[p].seconds * (1 + sizes["validation"] / sizes["train"]) for t, p in self._keys()]
        return max([sum(seconds) / self._study.workers, *seconds])

    def refit(self, stop: Stop) -> dict[Key, Member]:
        """A network that diverges, or outgrows `max_parameters`, is left out."""

        @cache
        def rows(scaling: Scaling) -> TrainingSet:
            return training_set(self._study.dataset.all_but_test(), self._study.problem.objective, scaling)

        keys = self._keys()
        data = [rows(self._ledger.trials[number].settings.scaling) for number, _ in keys]
        with ThreadPoolExecutor(self._study.workers) as pool:
            try:
                members = list(pool.map(self._again, keys, data, [stop] * len(keys)))
            except BaseException:
                stop.set()
                raise
        return {key: member for key, member in zip(keys, members, strict=True) if member}

    def _keys(self) -> list[Key]:
        picks = [*self._ledger.picks, self.linear()]
        return sorted({key for pick in picks if pick and self.applies_to(pick) for key in pick.members})

    def _again(self, key: Key, data: TrainingSet, stop: Stop) -> Member | None:
        trial, position = self._ledger.trials[key[0]], key[1]
        # With no validation rows left, the epoch to stop at and the calibration come from the search.
        guides = trial.networks if self._ledger.leaders.ranking.folds else [trial.networks[position]]
        last_epoch = statistics.median_high(network.kept_epoch for network in guides)
        calibration = Calibration(*np.mean([network.calibration for network in guides], axis=0).tolist())
        rng = np.random.default_rng(trial.networks[position].seed)
        fresh, no_rows = data.initialise(trial.settings, rng), data.rows.emptied()
        try:
            trained = train(fresh, trial.settings, data.rows, no_rows, rng, last_epoch=last_epoch, stop=stop)
        except Diverged:
            return None
        # More rows can show more categories, and so need a few more parameters.
        if fresh.architecture.layout.n_parameters > (self._study.settings.search.max_parameters or math.inf):
            return None
        return Member(calibration.apply(trained.network), data.encoder, 1.0)
