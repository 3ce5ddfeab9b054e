"""Chooses `best`, `ensemble` and `smallest`, from validation outputs alone."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bpsearch.model.arrays import Doubles, Floats
from bpsearch.model.heads.head import Objective, Truth
from bpsearch.model.study.trial import Pick, PickName, TrainedNetwork, Trial
from bpsearch.search.picks.leaders import Leaders

ENSEMBLE_DRAWS = 12
_MAX_CELLS = 10_000_000  # Of all candidates' outputs. Beyond this, rows are skipped evenly when weighing them.


class _Candidate(NamedTuple):
    """One network or, with folds, a whole trial: its networks' outputs then cover each row once."""

    trial: int
    positions: Sequence[int]


class Picker:
    def __init__(self, objective: Objective, truths: Sequence[Truth], tolerance: float | None) -> None:
        self._objective, self._tolerance = objective, tolerance
        self.truth = Truth(*(np.concatenate(parts) for parts in zip(*truths, strict=True)))
        """Of the validation rows, fold after fold."""
        ends = np.cumsum([len(truth.targets) for truth in truths])
        self._folds = [(slice(end - len(truth.targets), end), truth) for end, truth in zip(ends, truths, strict=True)]

    def rescored(self, networks: list[TrainedNetwork]) -> list[TrainedNetwork]:
        """A complete trial's folds, at one threshold for all. Tuning it to each small fold would flatter the trial."""
        if len(self._folds) == 1 or networks[0].score.threshold is None:
            return networks
        objective = self._objective.tuned(np.concatenate([network.weights.outputs for network in networks]), self.truth)
        scores = (
            objective.score(n.weights.outputs, truth) for n, (_, truth) in zip(networks, self._folds, strict=True)
        )
        return [
            network._replace(score=replace(network.score, score=score, threshold=objective.threshold))
            for network, score in zip(networks, scores, strict=True)
        ]

    def choose(self, leaders: Leaders) -> list[Pick]:
        if not leaders.trials:
            return []
        front = leaders.ranking.front(leaders.trials)
        top = front[0]
        margin = top.spread / math.sqrt(len(top.networks)) if self._tolerance is None else self._tolerance
        margin *= 1 + 1e-9  # One lucky network puts a mean exactly one standard error ahead: a tie, despite rounding.
        smallest = [trial for trial in front if abs(trial.score - top.score) <= margin][-1]
        best = leaders.ranking.best(leaders.trials)
        return [self.single("best", best, leaders), self._ensemble(leaders), self.single("smallest", smallest, leaders)]

    def single(self, name: PickName, trial: Trial, leaders: Leaders) -> Pick:
        network = trial.networks[trial.winner or 0]
        score = trial.score if leaders.ranking.folds else network.score
        return Pick(
            name, {(trial.number, network.position): 1.0}, trial.number, score, network.threshold, trial.n_parameters
        )

    def outputs(self, pick: Pick, leaders: Leaders) -> Floats:
        """For the rows of `truth`. With folds, each row's come from the networks that were not trained on it."""
        shares: dict[_Candidate, float] = defaultdict(float)
        for (number, position), weight in pick.members.items():
            positions = range(len(self._folds)) if leaders.ranking.folds else (position,)
            shares[_Candidate(number, positions)] += weight
        return np.asarray(np.sum([share * self._outputs(c, leaders) for c, share in shares.items()], axis=0))

    def _ensemble(self, leaders: Leaders) -> Pick:
        """Forward selection with replacement (Caruana et al. 2004), on the metric's smooth stand-in."""
        candidates = []
        for trial in leaders.ranking.leading(leaders.trials):
            positions = range(len(trial.networks))
            candidates += [
                _Candidate(trial.number, part) for part in ([positions] if leaders.ranking.folds else zip(positions))
            ]
        outputs = [self._outputs(candidate, leaders) for candidate in candidates]
        losses_with_one_more = self._mixture_losses(outputs)
        counts, stages = np.zeros(len(candidates)), []
        for draws in range(1, ENSEMBLE_DRAWS + 1):
            losses = losses_with_one_more(counts / draws, 1 / draws)
            counts[losses.argmin()] += 1
            stages.append((losses.min(), counts / draws))
        shares = min(stages, key=lambda stage: stage[0])[1].tolist()

        chosen = [(c, share, out) for c, share, out in zip(candidates, shares, outputs, strict=True) if share]
        mixed = np.sum([share * out for _, share, out in chosen], axis=0)
        objective = self._objective.tuned(mixed, self.truth)
        members = {(c.trial, p): share / len(c.positions) for c, share, _ in chosen for p in c.positions}
        return Pick(
            name="ensemble",
            members=members,
            trial=None,
            validation=float(np.mean([objective.score(mixed[rows], truth) for rows, truth in self._folds])),
            threshold=objective.threshold,
            n_parameters=sum(leaders.weights[t][p].network.architecture.layout.n_parameters for t, p in members),
        )

    def _mixture_losses(self, outputs: list[Floats]) -> Callable[[Doubles, float], Doubles]:
        """From the candidates' shares and one more share, to the loss if each candidate in turn got that share."""
        rows = slice(None, None, len(outputs) * outputs[0].size // _MAX_CELLS + 1)
        truth = Truth(self.truth.targets[rows], self.truth.weights[rows])
        weights = self._objective.training_weights(truth)
        errors = np.stack([self._objective.errors(out[rows], truth) for out in outputs])
        if self._objective.definition.guide == "squared":  # Then one product sums over the rows for every mixture.
            flat = (errors * np.sqrt(weights, dtype=errors.dtype)[:, None]).reshape(len(errors), -1)
            products = (flat @ flat.T).astype(float)
            return lambda s, more: s @ products @ s + 2 * more * (products @ s) + more**2 * products.diagonal()

        def losses(shares: Doubles, more: float) -> Doubles:
            mixed = np.tensordot(shares[shares > 0], errors[shares > 0], 1)
            return np.array([self._objective.guide(mixed + more * own, weights) for own in errors])

        return losses

    @staticmethod
    def _outputs(candidate: _Candidate, leaders: Leaders) -> Floats:
        return np.concatenate([leaders.weights[candidate.trial][p].outputs for p in candidate.positions])
