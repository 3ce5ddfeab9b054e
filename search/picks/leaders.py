"""The trials whose weights are kept: every one that a pick could need, now or later."""

from bisect import bisect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from statistics import fmean

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.model import Member
from bpsearch.model.study.pick import NetworkKey
from bpsearch.model.study.ranking import front_of, merit
from bpsearch.model.study.trial import NetworkScore, Trial, Weights

LEADING, LEADING_BYTES = 12, 40_000_000
"""Trials with the lowest loss, from which the ensemble is drawn. Where they are large, fewer lead, but at least two."""
SMALL_STUDY_TRIALS, SMALL_STUDY_BYTES = 50, 40_000_000
"""A study within both keeps all its weights."""


@dataclass(frozen=True)
class Ranking:
    """The orders in which trials and their teams are preferred."""

    sign: int
    team_size: int
    output_bytes: int
    """Of one network's validation outputs."""

    def stored_bytes(self, trial: Trial) -> int:
        return (4 * trial.n_parameters + self.output_bytes) * len(trial.networks) if trial.state == "complete" else 0

    def teams(self, n_networks: int) -> list[range]:
        """Scores on different folds cannot be compared, so networks are judged in teams that cover all folds."""
        return [range(first, first + self.team_size) for first in range(0, n_networks, self.team_size)]

    def team_score(self, networks: Sequence[NetworkScore], team: range) -> float:
        return fmean(networks[position].score for position in team)

    def best_team(self, networks: Sequence[NetworkScore]) -> range:
        return min(self.teams(len(networks)), key=partial(self._of_team, networks))

    def winner(self, networks: Sequence[NetworkScore]) -> int:
        """The position of the network that stands for its trial."""
        return self.best_team(networks)[0]

    def of_trial(self, trial: Trial) -> tuple[float, float]:
        return merit(self.sign, trial.score, trial.loss)

    def best(self, trials: Sequence[Trial]) -> Trial:
        return min(trials, key=lambda trial: self._of_team(trial.networks, self.best_team(trial.networks)))

    def leading(self, trials: Sequence[Trial]) -> list[Trial]:
        leading = sorted(trials, key=lambda trial: trial.loss)[:LEADING]
        return leading[: max(bisect(list(accumulate(map(self.stored_bytes, leading))), LEADING_BYTES), 2)]

    def front(self, trials: Sequence[Trial]) -> list[Trial]:
        """From the top trial down, those that are smaller than every better one."""
        return front_of(sorted(trials, key=self.of_trial), lambda trial: trial.n_parameters)

    def linear(self, trials: Sequence[Trial]) -> Trial | None:
        """The top trial with no hidden layer."""
        return min((trial for trial in trials if not trial.params.units), key=self.of_trial, default=None)

    def _of_team(self, networks: Sequence[NetworkScore], team: range) -> tuple[float, float]:
        loss = fmean(networks[position].loss for position in team)
        return merit(self.sign, self.team_score(networks, team), loss)


class Leaders:
    def __init__(self, ranking: Ranking, trials: Sequence[Trial], weights: dict[int, list[Weights]]) -> None:
        self.ranking, self.weights = ranking, weights
        self.trials = [trials[number] for number in sorted(weights)]
        self._bytes = sum(map(ranking.stored_bytes, trials))

    def members(self, sources: Mapping[NetworkKey, float]) -> tuple[Member, ...]:
        kept = [(self.weights[number][position], share) for (number, position), share in sorted(sources.items())]
        return tuple(Member(weights.network, weights.encoder, share) for weights, share in kept)

    def outputs(self, number: int, team: range) -> Floats:
        """On all validation rows."""
        return np.concatenate([self.weights[number][position].outputs for position in team])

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
