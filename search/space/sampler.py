"""Chooses each trial. The choice depends only on the settings, the trial's number and the trials that it can see."""

import itertools
from bisect import insort
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from statistics import fmean

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from bpsearch.model.errors import InputError
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.sizing import Folds, Sizer
from bpsearch.search.space.space import Proposal, Space

SEED_LIMIT = 2**31
# TPE is shown only the best and the latest trials, so that a long study samples as fast as a short one.
_BEST, _LATEST = 16, 48
_RANDOM_STARTS = 10
_RIVALS, _MIN_RIVALS, _RIVAL_SIZE, _PERCENTILE = 8, 3, 4, 60.0
_RETRIES, _MAX_SCAN = 20, 10_000
_REMATCH_EVERY, _REMATCH_GAIN = 2, 1.8


@dataclass(frozen=True)
class PlannedTrial:
    """A trial that is yet to be trained."""

    number: int
    seed: int
    proposal: Proposal
    params: Hyperparameters
    n_parameters: int
    epoch_work: float
    judge: optuna.Trial | None
    """Decides on pruning, from the trials that this one can see."""

    def network_seeds(self, count: int) -> list[int]:
        return [(self.seed + 1_000_003 * position) % SEED_LIMIT for position in range(count)]

    def is_hopeless(self, first_loss: float) -> bool:
        if self.judge is None:
            return False
        self.judge.report(first_loss, step=0)
        return self.judge.should_prune()


class Sampler:
    def __init__(self, settings: Settings, space: Space, folds: Folds) -> None:
        self._settings, self._space, self._folds = settings, space, folds
        self._sizer = Sizer(settings, space, folds)
        self._starts = [space.nearest(start) for start in space.starts]
        self._grid = space.grid()
        self._tried: set[frozenset[object]] = set()
        self._work_given: dict[frozenset[object], float] = {}  # The most that each proposal has had.
        self._unseen: deque[Trial] = deque()
        self._best: list[Trial] = []
        self._latest: deque[Trial] = deque(maxlen=_LATEST)
        self._work_seen = 0.0

    def tell(self, trial: Trial) -> None:
        """Trials come in number order."""
        self._remember(trial.proposal, trial.params)
        self._unseen.append(trial)

    def ask(self, number: int) -> PlannedTrial | None:
        """None if the space is used up. Every trial up to `number - window` must have been told."""
        while self._unseen and self._unseen[0].number <= number - self._settings.search.window:
            self._see(self._unseen.popleft())
        seed, sampler_seed = np.random.default_rng([self._settings.seed, number]).integers(SEED_LIMIT, size=2).tolist()
        allowance = self._sizer.allowance(self._work_seen)
        for proposal in self._proposals(number, sampler_seed, allowance):
            params = self._sizer.fit(self._space.params(proposal), allowance)
            if params and self._essence(params) not in self._tried:
                self._remember(proposal, params)
                size = self._sizer.n_parameters(params)[0]
                work = self._sizer.epoch_work(params)
                return PlannedTrial(number, seed, proposal, params, size, work, self._judge(size))
        if not self._tried:
            raise InputError(
                f"No network in [space] has at most {self._sizer.max_parameters:,} parameters. Allow fewer layers or "
                'units, set embedding = "none", or raise max_parameters.',
                "search.max_parameters",
            )
        return None

    def _remember(self, proposal: Proposal, params: Hyperparameters) -> None:
        key = frozenset(proposal.items())
        self._tried.add(self._essence(params))
        self._work_given[key] = max(self._work_given.get(key, 0), self._sizer.work(params))

    def _essence(self, params: Hyperparameters) -> frozenset[object]:
        return self._folds(params)[0].essence(params)

    def _see(self, trial: Trial) -> None:
        self._work_seen += trial.work
        self._latest.append(trial)
        if trial.state == "complete":
            insort(self._best, trial, key=lambda other: other.loss)
            del self._best[_BEST:]

    def _proposals(self, number: int, seed: int, allowance: float) -> Iterator[Proposal]:
        """In order of preference. Later ones stand in where an earlier one is too large or was tried before."""
        sampler = self._settings.search.sampler
        if sampler == "tpe":
            if number % _REMATCH_EVERY:
                yield from self._rematches(allowance)
            yield from (start for start in self._starts if frozenset(start.items()) not in self._work_given)
            yield self._modelled(seed)
        if sampler == "grid":
            yield from itertools.islice(self._grid, None)  # Unlike the grid itself, a slice is not closed with us.
        else:
            study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
            yield from (study.ask(self._space.distributions).params for _ in range(_RETRIES))
            yield from itertools.islice(self._space.everything(), _MAX_SCAN)

    def _rematches(self, allowance: float) -> Iterator[Proposal]:
        """Leading trials that were cut short while still improving, now that much more can be afforded."""
        for trial in self._best[:2]:
            if (
                not trial.params.units
                or 2 * fmean(network.kept_epoch for network in trial.networks) < trial.params.epochs
            ):
                continue
            grown = self._sizer.fit(self._space.params(trial.proposal), allowance)
            if grown and self._sizer.work(grown) > _REMATCH_GAIN * self._work_given[frozenset(trial.proposal.items())]:
                yield trial.proposal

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
            params=trial.proposal,
            distributions=self._space.distributions,
            intermediate_values={0: trial.networks[0].loss} if trial.state == "pruned" else {},
        )

    def _judge(self, size: int) -> optuna.Trial | None:
        """Compares a trial's first network with those of the leading trials, which were scored on the same rows.

        Far larger networks are no rivals, or a small one that is nearly as good could never become `smallest`.
        """
        rivals = [trial for trial in self._best if trial.n_parameters <= _RIVAL_SIZE * size][:_RIVALS]
        if not self._settings.prunes or self._settings.search.networks == 1 or len(rivals) < _MIN_RIVALS:
            return None
        pruner = optuna.pruners.PercentilePruner(_PERCENTILE, n_startup_trials=0)
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler(0), pruner=pruner)
        study.add_trials(create_trial(value=t.loss, intermediate_values={0: t.networks[0].loss}) for t in rivals)
        return study.ask()


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Optuna announces every study that is created."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
