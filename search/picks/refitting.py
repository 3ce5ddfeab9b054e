"""Trains the networks of picks again, on the training and validation rows together."""

import math
import statistics
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from bpsearch.model.heads import Head
from bpsearch.model.model import Member
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.network.training_set import TrainingSet
from bpsearch.model.scoring.calibration import Calibration
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import NetworkKey, Pick
from bpsearch.model.study.trial import Trial
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.encoding import training_set


@dataclass(frozen=True)
class Refitter:
    dataset: Dataset
    head: Head
    stated: bool | None
    """The user's `refit`."""
    max_parameters: int | None
    workers: int

    def seconds_needed(self, picks: Sequence[Pick], trials: Sequence[Trial]) -> float:
        training, validation = self.dataset.validation.folds[0]
        growth = 1 + len(validation) / len(training)
        seconds = [growth * trials[number].networks[position].seconds for number, position in self._keys(picks)]
        return max([sum(seconds) / self.workers, *seconds])

    def refit(self, picks: Sequence[Pick], trials: Sequence[Trial], stop: Stop) -> list[Pick]:
        """A pick stays as it is if one of its networks diverges, or outgrows `max_parameters`."""
        keys = self._keys(picks)
        data = cache(partial(training_set, self.dataset.all_but_test(), self.head))
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                futures = {
                    (number, position): pool.submit(
                        self._again, trials[number], position, data(trials[number].params.encoding), stop
                    )
                    for number, position in keys
                }
                members = {key: member for key, future in futures.items() if (member := future.result())}
            except BaseException:
                stop.set()
                raise
        return [self._with_members(pick, members) for pick in picks]

    def _applies_to(self, pick: Pick) -> bool:
        """By default, where the latest rows would otherwise go unused, or one fold's network would stand alone."""
        if self.stated is not None:
            return self.stated
        return len(pick.sources) < self.dataset.validation.team_size or self.dataset.holds_back_latest_rows

    def _keys(self, picks: Sequence[Pick]) -> list[NetworkKey]:
        return sorted({key for pick in picks if self._applies_to(pick) for key in pick.sources})

    def _with_members(self, pick: Pick, members: dict[NetworkKey, Member]) -> Pick:
        if not (self._applies_to(pick) and pick.sources.keys() <= members.keys()):
            return pick
        own = tuple(members[key]._replace(weight=weight) for key, weight in sorted(pick.sources.items()))
        return replace(pick, model=replace(pick.model, members=own), refit=True)

    def _again(self, trial: Trial, position: int, data: TrainingSet, stop: Stop) -> Member | None:
        # With no validation rows left, the epoch to stop at and the calibration come from the network's team.
        size = self.dataset.validation.team_size
        team = trial.networks[position - position % size :][:size]
        last_epoch = statistics.median_high(network.kept_epoch for network in team)
        calibration = Calibration(*np.mean([network.calibration for network in team], axis=0).tolist())
        rng = np.random.default_rng(trial.networks[position].seed)
        fresh = data.initialise(trial.params, rng)
        # More rows can show more categories, and so need a few more parameters.
        if fresh.architecture.layout.n_parameters > (self.max_parameters or math.inf):
            return None
        try:
            trained = train(fresh, trial.params, data.rows, data.rows.emptied(), rng, last_epoch=last_epoch, stop=stop)
        except Diverged:
            return None
        return Member(calibration.apply(trained.network), data.encoder, 1.0)
