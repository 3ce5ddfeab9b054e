"""The trials whose weights are kept: every one that a pick could need, now or later."""

from bisect import bisect
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from bpsearch.model.study.ranking import front_of
from bpsearch.model.study.trial import NetworkScore, Trial, Weights

LEADING, LEADING_BYTES = 8, 40_000_000
"""Trials with the lowest loss, from which the ensemble is drawn. Where they are large, fewer lead, but at least two."""
SMALL_STUDY_TRIALS, SMALL_STUDY_BYTES = 50, 40_000_000
"""A study within both keeps all its weights."""


@dataclass(frozen=True)
class Ranking:
    """The orders in which trials and networks are preferred. Ties go to the lower loss, then to the earlier one."""

    sign: int
    folds: bool
    output_bytes: int
    """Of one network's validation outputs."""

    def stored_bytes(self, trial: Trial) -> int:
        return (4 * trial.n_parameters + self.output_bytes) * len(trial.networks) if trial.state == "complete" else 0

    def of_network(self, network: NetworkScore) -> tuple[float, float]:
        return self.sign * network.score, network.loss

    def of_trial(self, trial: Trial) -> tuple[float, float]:
        return self.sign * trial.score, trial.loss

    def winner(self, networks: Sequence[NetworkScore]) -> int:
        """Scores on different folds cannot be compared, so there the first network stands for its trial."""
        return 0 if self.folds else min(networks, key=self.of_network).position

    def best(self, trials: Sequence[Trial]) -> Trial:
        if self.folds:
            return min(trials, key=self.of_trial)
        return min(trials, key=lambda trial: self.of_network(trial.networks[trial.winner or 0]))

    def leading(self, trials: Sequence[Trial]) -> list[Trial]:
        leading = sorted(trials, key=lambda trial: trial.loss)[:LEADING]
        return leading[: max(bisect(list(accumulate(map(self.stored_bytes, leading))), LEADING_BYTES), 2)]

    def front(self, trials: Sequence[Trial]) -> list[Trial]:
        """From the top trial down, those that are smaller than every better one."""
        return front_of(sorted(trials, key=self.of_trial), lambda trial: trial.n_parameters)

    def linear(self, trials: Sequence[Trial]) -> Trial | None:
        """The top trial with no hidden layer."""
        return min((trial for trial in trials if not trial.settings.units), key=self.of_trial, default=None)


class Leaders:
    def __init__(self, ranking: Ranking, trials: Sequence[Trial], weights: dict[int, list[Weights]]) -> None:
        self.ranking, self.weights = ranking, weights
        self.trials = [trials[number] for number in sorted(weights)]
        self._bytes = sum(map(ranking.stored_bytes, trials))

    def admit(self, trial: Trial, weights: list[Weights]) -> bool:
        """Returns whether the picks may have changed."""
        self._bytes += self.ranking.stored_bytes(trial)
        trials = [*self.trials, trial] if trial.state == "complete" else self.trials
        if not trials:
            return False
        ranking = self.ranking
        contenders = [ranking.best(trials), ranking.linear(trials), *ranking.leading(trials), *ranking.front(trials)]
        needed = {other.number for other in contenders if other}
        small = trial.number < SMALL_STUDY_TRIALS and self._bytes <= SMALL_STUDY_BYTES
        self.trials = [other for other in trials if small or other.number in needed]
        self.weights = {other.number: self.weights.get(other.number, weights) for other in self.trials}
        return trial.number in needed or any(other.number not in self.weights for other in trials if other is not trial)
