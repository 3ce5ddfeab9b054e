"""Trains the networks of picks again, on the training and validation rows together."""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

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
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.vetting import Panel, Probe

MOST_NETWORKS = 24
"""That an ensemble's shares are dealt out to. More would only slow its predictions."""
FEWEST_NETWORKS = 6
THIN_FOLDS_SHARE = 0.35
"""Of the allowed work. Where each network has seen nearly every row, a refit is worth having only if it is cheap."""
QUIET = 0.5
"""The share of the baseline's loss below which an ensemble gains from a refit."""

Shares = dict[NetworkKey, float]


@dataclass(frozen=True)
class Refitter:
    dataset: Dataset
    head: Head
    stated: bool | None
    """The user's `refit`."""
    max_parameters: int | None
    workers: int

    def works(self, picks: Sequence[Pick], trials: Sequence[Trial], allowed: float) -> list[float]:
        """The counted work of each network that would be trained."""
        return self._works(self._plan(picks, trials, allowed), trials)

    def refit(
        self, picks: Sequence[Pick], leaders: Leaders, trials: Sequence[Trial], allowed: float, stop: Stop
    ) -> list[Pick]:
        """Validated networks stay in place of any that diverges, outgrows `max_parameters` or fails its vetting."""
        plan = self._plan(picks, trials, allowed)
        if not any(plan):
            return list(picks)
        trained = self._train({key for shares in plan for key in shares}, trials, stop)
        probe = Probe(self.dataset.validation)

        @cache
        def panel(number: int, team: range) -> Panel:
            members = leaders.members({(number, position): 1.0 for position in range(len(trials[number].networks))})
            return Panel(picks[0].model, members, leaders.outputs(number, team), probe, stop)

        passed = {key: new for key, new in trained.items() if panel(key[0], self._team(key[1])).accepts(new)}

        def member(number: int, position: int, share: float) -> Member:
            chosen = passed.get((number, position)) or panel(number, self._team(position)).fallback(position)
            return chosen._replace(weight=share)

        def refitted(pick: Pick, shares: Shares) -> Pick:
            members = tuple(member(*key, share) for key, share in shares.items())
            stays = {id(m.network) for m in members} <= {id(m.network) for m in pick.model.members}
            return pick if stays else replace(pick, model=replace(pick.model, members=members), refit=True)

        return [refitted(pick, shares) for pick, shares in zip(picks, plan, strict=True)]

    def _plan(self, picks: Sequence[Pick], trials: Sequence[Trial], allowed: float) -> list[Shares]:
        """For each pick, the most networks that the allowed work pays for. None for a pick that is better left."""
        is_optional = self.stated is None and self.dataset.validation.dealt
        if is_optional:
            allowed *= THIN_FOLDS_SHARE
        for count in range(MOST_NETWORKS, 0, -2):
            dealt = [self._dealt(pick.sources, count) for pick in picks]
            plan = [shares if self._gains(pick, shares) else {} for pick, shares in zip(picks, dealt, strict=True)]
            if sum(self._works(plan, trials)) <= allowed:
                return plan
        return [{} for _ in picks] if is_optional else plan

    def _gains(self, pick: Pick, shares: Shares) -> bool:
        """Whether these new networks, on all rows, promise more than the pick's validated ones."""
        validation = self.dataset.validation
        if self.stated is not None or validation.team_size == 1:
            return self.dataset.holds_back_latest_rows if self.stated is None else self.stated
        if len(pick.sources) == 1 or not validation.covers_all_rows:
            return len(shares) == len(pick.sources)
        # Between them, the folds' networks have seen every row. That serves as well, unless each row teaches much.
        return len(shares) >= min(FEWEST_NETWORKS, len(pick.sources)) and self._is_quiet(pick)

    def _is_quiet(self, pick: Pick) -> bool:
        return self.head.loss(pick.outputs, self.dataset.validation.truth) < QUIET * self._baseline_loss

    @cached_property
    def _baseline_loss(self) -> float:
        return self.dataset.validation.baseline_loss(self.head)

    def _dealt(self, sources: Mapping[NetworkKey, float], count: int) -> Shares:
        """Each team gives a number of its seeds that goes with its share."""
        teams: dict[tuple[int, range], Shares] = defaultdict(dict)
        for (number, position), share in sorted(sources.items()):
            teams[number, self._team(position)][number, position] = share
        dealt: Shares = {}
        for team in teams.values():
            share = sum(team.values())
            keys = list(team)[: max(round(share * count), 1)]
            dealt |= dict.fromkeys(keys, share / len(keys))
        return dealt

    def _works(self, plan: Sequence[Shares], trials: Sequence[Trial]) -> list[float]:
        training, validation = self.dataset.validation.folds[0]
        growth = 1 + len(validation) / len(training)
        keys = sorted({key for shares in plan for key in shares})
        return [growth * trials[n].epoch_work * self._last_epoch(trials[n], position) for n, position in keys]

    def _team(self, position: int) -> range:
        return self.dataset.validation.team_of(position)

    def _last_epoch(self, trial: Trial, position: int) -> int:
        return statistics.median_high(trial.networks[other].kept_epoch for other in self._team(position))

    def _train(self, keys: set[NetworkKey], trials: Sequence[Trial], stop: Stop) -> dict[NetworkKey, Member]:
        data = cache(partial(training_set, self.dataset.all_but_test(), self.head))
        with ThreadPoolExecutor(self.workers) as pool:
            try:
                futures = {
                    (number, position): pool.submit(
                        self._again, trials[number], position, data(trials[number].params.encoding), stop
                    )
                    for number, position in sorted(keys)
                }
                return {key: member for key, future in futures.items() if (member := future.result())}
            except BaseException:
                stop.set()
                raise

    def _again(self, trial: Trial, position: int, data: TrainingSet, stop: Stop) -> Member | None:
        # With no validation rows left, the epoch to stop at and the calibration come from the network's team.
        calibrations = [trial.networks[other].calibration for other in self._team(position)]
        calibration = Calibration(*np.mean(calibrations, axis=0).tolist())
        last_epoch = self._last_epoch(trial, position)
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
