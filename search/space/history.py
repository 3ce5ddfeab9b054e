"""What a sampler knows of a study's trials."""

from bisect import insort
from collections import deque

from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.study.trial import Trial
from bpsearch.search.space.rematches import family
from bpsearch.search.space.sizing import Folds
from bpsearch.search.space.space import Proposal, Space

# Only the best and the latest trials are held, so that a long study samples as fast as a short one.
_BEST, _LATEST = 16, 48


class History:
    """It knows the settings of every trial that has been asked for, but the results only of those that it has seen."""

    def __init__(self, space: Space, folds: Folds) -> None:
        self._space, self._folds = space, folds
        self.best: list[Trial] = []
        """Complete trials, from the lowest loss up."""
        self.latest: deque[Trial] = deque(maxlen=_LATEST)
        self.work_seen = 0.0
        self.proposed: set[frozenset[object]] = set()
        self._unseen: deque[Trial] = deque()
        self._essences: set[frozenset[object]] = set()
        self._most_work: dict[frozenset[object], float] = {}

    def add_result(self, trial: Trial) -> None:
        self.add_settings(trial.proposal, trial.params)
        self._unseen.append(trial)

    def add_settings(self, proposal: Proposal, params: Hyperparameters) -> None:
        data = self._folds(params)[0]
        self._essences.add(data.essence(params))
        self.proposed.add(frozenset(proposal.items()))
        self._most_work[family(params)] = max(self.most_work(params), params.epochs * data.epoch_work(params))

    def see_up_to(self, number: int) -> None:
        while self._unseen and self._unseen[0].number <= number:
            trial = self._unseen.popleft()
            self.work_seen += trial.work
            self.latest.append(trial)
            if trial.state == "complete" and self._space.contains(trial.params):
                insort(self.best, trial, key=lambda other: other.loss)
                del self.best[_BEST:]

    def has_tried(self, params: Hyperparameters) -> bool:
        return self._folds(params)[0].essence(params) in self._essences

    def most_work(self, params: Hyperparameters) -> float:
        """That a network of its family has had."""
        return self._most_work.get(family(params), 0.0)
