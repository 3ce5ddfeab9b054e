"""New points of the space, from the recipe's starts and from Optuna's samplers."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import optuna
from optuna.trial import FrozenTrial, TrialState, create_trial

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial
from bpsearch.search.space.history import History
from bpsearch.search.space.recipes import BASELINE_STARTS, INHERITED, TRAINING
from bpsearch.search.space.rematches import slimmed
from bpsearch.search.space.space import Proposal, Space

_RANDOM_STARTS = 10
_RETRIES, _MAX_SCAN = 20, 10_000
_SLIM_FROM, _SLIM_EVERY = 12, 4
_VARY_EVERY, _VARIED_SHARE = 2, 0.3


class Proposer:
    def __init__(self, sampler: str, space: Space, history: History) -> None:
        self._sampler, self._space, self._history = sampler, space, history
        self._grid = space.grid()

    def proposals(self, number: int, seed: int, follows_leader: bool) -> Iterator[Proposal]:
        """In order of preference."""
        if self._sampler == "grid":
            yield from itertools.islice(self._grid, None)  # Unlike the grid itself, a slice is not closed with us.
            return
        if self._sampler == "tpe":
            yield from self._kin() if follows_leader and self._history.best[0].params.units else ()
            yield from self._informed(number, seed)
        study = _random_study(seed)
        yield from (study.ask(self._space.distributions).params for _ in range(_RETRIES))
        yield from itertools.islice(self._space.everything(), _MAX_SCAN)

    def _kin(self) -> Iterator[Proposal]:
        """The leader's training settings, with the form of each start in turn."""
        leader = self._history.best[0].params
        training = {name: getattr(leader, name) for name in (*INHERITED, *TRAINING)}
        for start in self._space.starts[BASELINE_STARTS:]:
            proposal = self._space.proposal_for(start | training | {"units": max(leader.units)})
            if not self._history.most_work(self._space.params(proposal)):
                yield proposal

    def _informed(self, number: int, seed: int) -> Iterator[Proposal]:
        best, proposed = self._history.best, self._history.proposed
        if number >= _SLIM_FROM and number % _SLIM_EVERY == 0:
            smaller = map(self._space.nearest_to, slimmed(best))
            yield from (proposal for proposal in smaller if frozenset(proposal.items()) not in proposed)
        leader = next((trial.params for trial in best if trial.params.units), None)
        yield from self._space.first_proposals(leader, proposed)
        if leader and self._space.starts and number % _VARY_EVERY == 1:
            yield self._varied(leader, seed)
        yield self._modelled(seed)

    def _varied(self, leader: Hyperparameters, seed: int) -> Proposal:
        """A start with some settings drawn afresh. TPE's trials grow alike, and an ensemble needs variety."""
        rng = np.random.default_rng(seed)
        starts = list(self._space.first_proposals(leader, tried=set()))[BASELINE_STARTS:]
        drawn = _random_study(seed).ask(self._space.distributions).params
        open_to_change = [name for name in drawn if name not in INHERITED and not name.startswith("units")]
        changes = {name: drawn[name] for name in open_to_change if rng.random() < _VARIED_SHARE}
        return starts[rng.integers(len(starts))] | changes

    def _modelled(self, seed: int) -> Proposal:
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=1 if self._space.starts else _RANDOM_STARTS)
        study = optuna.create_study(sampler=sampler)
        shown = {trial.number: trial for trial in (*self._history.best, *self._history.latest)}
        study.add_trials(self._for_tpe(shown[number]) for number in sorted(shown))
        return study.ask(self._space.distributions).params

    def _for_tpe(self, trial: Trial) -> FrozenTrial:
        """TPE ignores failed trials, but steers away from pruned ones."""
        complete = trial.state == "complete"
        return create_trial(
            state=TrialState.COMPLETE if complete else TrialState.PRUNED,
            value=trial.loss if complete else None,
            params=trial.proposal if self._space.offers(trial.proposal) else self._space.nearest_to(trial.params),
            distributions=self._space.distributions,
            intermediate_values={0: trial.networks[0].loss} if trial.state == "pruned" else {},
        )


def _random_study(seed: int) -> optuna.Study:
    return optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))


@contextmanager
def quiet_optuna() -> Iterator[None]:
    """Optuna announces every study that is created."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
