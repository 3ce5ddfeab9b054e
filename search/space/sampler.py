"""Chooses each trial, from the settings, its number, the trials that it can see and, for a time budget, the clock."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bpsearch.model.errors import InputError
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial
from bpsearch.search.budget import Outlook
from bpsearch.search.data.validation import Validation
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space import pacing, rematches
from bpsearch.search.space.history import History
from bpsearch.search.space.pacing import Allowances
from bpsearch.search.space.precise import precise_trials
from bpsearch.search.space.proposals import Proposer
from bpsearch.search.space.pruning import Judge
from bpsearch.search.space.sizing import Folds, Sizer
from bpsearch.search.space.space import Proposal, Space

SEED_LIMIT = 2**31
_ANY_WORK = 1e30


@dataclass(frozen=True)
class PlannedTrial:
    """A trial that is yet to be trained."""

    number: int
    seeds: tuple[int, ...]
    """One for each network. The first is the trial's own."""
    proposal: Proposal
    params: Hyperparameters
    n_parameters: int
    epoch_work: float
    judge: Judge | None
    """None if the trial cannot be pruned."""


class _Candidate(NamedTuple):
    params: Hyperparameters | None
    """None if it cannot be made small enough."""
    proposal: Proposal
    is_proven: bool = False
    """Whether it has led before, and so is not pruned."""


class Sampler:
    def __init__(self, settings: Settings, space: Space, folds: Folds, validation: Validation) -> None:
        self._settings, self._space, self._folds = settings, space, folds
        self.n_networks, self._baseline_loss = validation.n_networks, validation.baseline_loss(space.head)
        self._sizer = Sizer(settings, space, folds)
        self._carried = deque(space.carried)
        self._history = History(space, folds)
        self._proposer = Proposer(settings.search.sampler, space, self._history)

    def tell(self, trial: Trial) -> None:
        """Trials come in number order."""
        self._history.add_result(trial)

    def ask(self, number: int, outlook: Outlook | None = None) -> PlannedTrial | None:
        """None if the space or the time is used up.

        Without an outlook, a trial sees just those up to `number - window`, which must have been told.
        """
        self._history.see_up_to(number if outlook else number - self._settings.search.window)
        if not (allowances := self._allowances(number, outlook)):
            return None
        seed, sampler_seed = np.random.default_rng([self._settings.seed, number]).integers(SEED_LIMIT, size=2).tolist()
        for params, proposal, is_proven in self._candidates(number, sampler_seed, allowances):
            if params and not self._history.has_tried(params):
                self._history.add_settings(proposal, params)
                size, work = self._sizer.n_parameters(params)[0], self._sizer.epoch_work(params)
                judge = None if is_proven else self._judge(size)
                return PlannedTrial(number, self._seeds(seed), proposal, params, size, work, judge)
        if not self._history.proposed:
            raise InputError(
                f"No network in [space] has at most {self._sizer.max_parameters:,} parameters. Allow fewer layers or "
                'units, set embedding = "none", or raise max_parameters.',
                "search.max_parameters",
            )
        return None

    def _allowances(self, number: int, outlook: Outlook | None) -> Allowances | None:
        if outlook is None:
            return pacing.by_count(number, self._space.n_rows, self._history.work_seen / self.n_networks)
        if self._history.best:
            return pacing.by_clock(outlook, self._sizer.work(self._history.best[0].params))
        # However short the time, a study goes on until it has a model.
        return pacing.by_clock(outlook._replace(spent=0.0, left=np.inf), 0.0)

    def _candidates(self, number: int, seed: int, allowances: Allowances) -> Iterator[_Candidate]:
        """In order of preference. Later ones stand in where an earlier one is too large or was tried before."""
        while self._carried:
            carried = self._carried.popleft()
            yield _Candidate(self._sizer.fit(carried, _ANY_WORK), self._space.nearest_to(carried), is_proven=True)
        if self._space.admits_second_order:
            yield from self._precise(allowances.most)
        if self._settings.search.sampler == "tpe":
            yield from self._rematches(allowances.rematch)
        proposals = self._proposer.proposals(number, seed, follows_leader=allowances.is_dear)
        yield from (self._sized(proposal, allowances.fresh) for proposal in proposals)

    def _precise(self, allowance: float) -> Iterator[_Candidate]:
        for params in precise_trials(self._history.best, self._baseline_loss, self._folds, allowance):
            is_longer = self._sizer.work(params) > rematches.LEAST_GROWTH * self._history.most_work(params)
            if is_longer and self._space.contains(params) and self._sizer.is_small_enough(params):
                yield _Candidate(params, self._space.nearest_to(params), is_proven=True)

    def _rematches(self, allowance: float) -> Iterator[_Candidate]:
        for trial in rematches.contenders(self._history.best):
            work = self._sizer.work(trial.params)
            has_had_one = work < self._history.most_work(trial.params)
            growth = min(allowance / work, rematches.MOST_GROWTH)
            if growth >= rematches.LEAST_GROWTH and not has_had_one and (larger := rematches.grown(trial, growth)):
                yield self._sized(self._space.nearest_to(larger), growth * work, is_proven=True)

    def _sized(self, proposal: Proposal, allowance: float, is_proven: bool = False) -> _Candidate:
        return _Candidate(self._sizer.fit(self._space.params(proposal), allowance), proposal, is_proven)

    def _seeds(self, first: int) -> tuple[int, ...]:
        return tuple((first + 1_000_003 * position) % SEED_LIMIT for position in range(self.n_networks))

    def _judge(self, n_parameters: int) -> Judge | None:
        judge = Judge(self._history.best, n_parameters)
        return judge if self._settings.prunes and self.n_networks > 1 and judge.can_decide else None
