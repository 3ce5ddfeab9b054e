"""Chooses each trial, from the settings, its number, the trials that it can see and, for a time budget, the clock."""

import itertools
from bisect import insort
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from bpsearch.model.errors import InputError
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial
from bpsearch.search.budget import Outlook
from bpsearch.search.data.validation import Validation
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space import pacing, rematches
from bpsearch.search.space.pacing import Allowances
from bpsearch.search.space.precise import precise_trials
from bpsearch.search.space.pruning import Judge
from bpsearch.search.space.recipes import BASELINE_STARTS, INHERITED
from bpsearch.search.space.sizing import Folds, Sizer
from bpsearch.search.space.space import Proposal, Space

SEED_LIMIT = 2**31
# TPE is shown only the best and the latest trials, so that a long study samples as fast as a short one.
_BEST, _LATEST = 16, 48
_RANDOM_STARTS = 10
_RETRIES, _MAX_SCAN = 20, 10_000
_ANY_WORK = 1e30
_SLIM_FROM, _SLIM_EVERY = 12, 4
_VARY_EVERY, _VARIED_SHARE = 2, 0.3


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
        self._carried, self._grid = deque(space.carried), space.grid()
        self._tried: set[frozenset[object]] = set()
        self._proposed: set[frozenset[object]] = set()
        self._most_work: dict[frozenset[object], float] = {}  # By family.
        self._unseen: deque[Trial] = deque()
        self._best: list[Trial] = []
        self._latest: deque[Trial] = deque(maxlen=_LATEST)
        self._work_seen = 0.0

    def tell(self, trial: Trial) -> None:
        """Trials come in number order."""
        self._remember(trial.proposal, trial.params)
        self._unseen.append(trial)

    def ask(self, number: int, outlook: Outlook | None = None) -> PlannedTrial | None:
        """None if the space or the time is used up.

        Without an outlook, a trial sees just those up to `number - window`, which must have been told.
        """
        last_seen = number if outlook else number - self._settings.search.window
        while self._unseen and self._unseen[0].number <= last_seen:
            self._see(self._unseen.popleft())
        if not (allowances := self._allowances(number, outlook)):
            return None
        seed, sampler_seed = np.random.default_rng([self._settings.seed, number]).integers(SEED_LIMIT, size=2).tolist()
        for params, proposal, is_proven in self._candidates(number, sampler_seed, allowances):
            if params and self._essence(params) not in self._tried:
                return self._plan(number, seed, params, proposal, is_proven)
        if not self._tried:
            raise InputError(
                f"No network in [space] has at most {self._sizer.max_parameters:,} parameters. Allow fewer layers or "
                'units, set embedding = "none", or raise max_parameters.',
                "search.max_parameters",
            )
        return None

    def _allowances(self, number: int, outlook: Outlook | None) -> Allowances | None:
        if outlook is None:
            return pacing.by_count(number, self._space.n_rows, self._work_seen / self.n_networks)
        if self._best:
            return pacing.by_clock(outlook, self._sizer.work(self._best[0].params))
        # However short the time, a study goes on until it has a model.
        return pacing.by_clock(outlook._replace(spent=0.0, left=np.inf), 0.0)

    def _plan(
        self, number: int, seed: int, params: Hyperparameters, proposal: Proposal, is_proven: bool
    ) -> PlannedTrial:
        size = self._sizer.n_parameters(params)[0]
        judge = Judge(self._best, size)
        prunes = self._settings.prunes and self.n_networks > 1 and judge.can_decide and not is_proven
        seeds = tuple((seed + 1_000_003 * position) % SEED_LIMIT for position in range(self.n_networks))
        self._remember(proposal, params)
        return PlannedTrial(
            number, seeds, proposal, params, size, self._sizer.epoch_work(params), judge if prunes else None
        )

    def _remember(self, proposal: Proposal, params: Hyperparameters) -> None:
        self._tried.add(self._essence(params))
        self._proposed.add(frozenset(proposal.items()))
        family = rematches.family(params)
        self._most_work[family] = max(self._most_work.get(family, 0), self._sizer.work(params))

    def _essence(self, params: Hyperparameters) -> frozenset[object]:
        return self._folds(params)[0].essence(params)

    def _see(self, trial: Trial) -> None:
        self._work_seen += trial.work
        self._latest.append(trial)
        if trial.state == "complete" and self._space.contains(trial.params):
            insort(self._best, trial, key=lambda other: other.loss)
            del self._best[_BEST:]

    def _candidates(self, number: int, seed: int, allowances: Allowances) -> Iterator[_Candidate]:
        """In order of preference. Later ones stand in where an earlier one is too large or was tried before."""
        while self._carried:
            carried = self._carried.popleft()
            yield _Candidate(self._sizer.fit(carried, _ANY_WORK), self._space.nearest_to(carried), is_proven=True)
        if self._settings.search.sampler == "tpe":
            yield from self._precise(allowances.most)
            yield from self._rematches(allowances.rematch)
        yield from (self._sized(proposal, allowances.fresh) for proposal in self._fresh(number, seed))

    def _sized(self, proposal: Proposal, allowance: float, is_proven: bool = False) -> _Candidate:
        return _Candidate(self._sizer.fit(self._space.params(proposal), allowance), proposal, is_proven)

    def _precise(self, allowance: float) -> Iterator[_Candidate]:
        if not self._space.admits_second_order:
            return
        for params in precise_trials(self._best, self._baseline_loss, self._folds, allowance):
            is_longer = self._sizer.work(params) > rematches.LEAST_GROWTH * self._most_work.get(
                rematches.family(params), 0
            )
            if is_longer and self._space.contains(params) and self._sizer.is_small_enough(params):
                yield _Candidate(params, self._space.nearest_to(params), is_proven=True)

    def _rematches(self, allowance: float) -> Iterator[_Candidate]:
        for trial in filter(rematches.was_improving, self._best[: rematches.CONTENDERS]):
            work = self._sizer.work(trial.params)
            if work < self._most_work[rematches.family(trial.params)]:
                continue  # It has had its rematch.
            growth = min(allowance / work, rematches.MOST_GROWTH)
            if growth >= rematches.LEAST_GROWTH:
                proposal = self._space.nearest_to(rematches.grown(trial.params, growth))
                yield self._sized(proposal, growth * work, is_proven=True)

    def _fresh(self, number: int, seed: int) -> Iterator[Proposal]:
        sampler = self._settings.search.sampler
        if sampler == "tpe":
            if number >= _SLIM_FROM and number % _SLIM_EVERY == 0:
                slimmed = map(self._space.nearest_to, rematches.slimmed(self._best))
                yield from (proposal for proposal in slimmed if frozenset(proposal.items()) not in self._proposed)
            leader = next((trial.params for trial in self._best if trial.params.units), None)
            yield from self._space.first_proposals(leader, self._proposed)
            if leader and self._space.starts and number % _VARY_EVERY == 1:
                yield self._varied(leader, seed)
            yield self._modelled(seed)
        if sampler == "grid":
            yield from itertools.islice(self._grid, None)  # Unlike the grid itself, a slice is not closed with us.
        else:
            study = self._random(seed)
            yield from (study.ask(self._space.distributions).params for _ in range(_RETRIES))
            yield from itertools.islice(self._space.everything(), _MAX_SCAN)

    def _varied(self, leader: Hyperparameters, seed: int) -> Proposal:
        """A start with some settings drawn afresh. TPE's trials grow alike, and an ensemble needs variety."""
        rng = np.random.default_rng(seed)
        starts = list(self._space.first_proposals(leader, tried=set()))[BASELINE_STARTS:]
        drawn = self._random(seed).ask(self._space.distributions).params
        changed = [name for name in drawn if name not in INHERITED and rng.random() < _VARIED_SHARE]
        return starts[rng.integers(len(starts))] | {name: drawn[name] for name in changed if "units" not in name}

    @staticmethod
    def _random(seed: int) -> optuna.Study:
        return optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))

    def _modelled(self, seed: int) -> Proposal:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1 if self._space.starts else _RANDOM_STARTS)
        study = optuna.create_study(sampler=sampler)
        shown = {trial.number: trial for trial in (*self._best, *self._latest)}
        study.add_trials(self._for_sampler(shown[number]) for number in sorted(shown))
        return study.ask(self._space.distributions).params

    def _for_sampler(self, trial: Trial) -> FrozenTrial:
        """TPE ignores failed trials, but steers away from pruned ones."""
        complete = trial.state == "complete"
        return create_trial(
            state=TrialState.COMPLETE if complete else TrialState.PRUNED,
            value=trial.loss if complete else None,
            params=trial.proposal if self._space.offers(trial.proposal) else self._space.nearest_to(trial.params),
            distributions=self._space.distributions,
            intermediate_values={0: trial.networks[0].loss} if trial.state == "pruned" else {},
        )


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Optuna announces every study that is created."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
