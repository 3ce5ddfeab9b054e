"""Chooses `best`, `ensemble` and `smallest`, from validation outputs alone."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np

from bpsearch.model.heads import Head
from bpsearch.model.inputs.schema import Schema
from bpsearch.model.model import Model
from bpsearch.model.study.pick import Pick
from bpsearch.model.study.trial import TrainedNetwork, Trial
from bpsearch.search.data.validation import Validation
from bpsearch.search.picks.ensemble import best_shares
from bpsearch.search.picks.leaders import Leaders, Ranking


class Picker:
    def __init__(self, schema: Schema, head: Head, validation: Validation, tolerance: float | None) -> None:
        self._schema, self._head, self._validation, self._tolerance = schema, head, validation, tolerance
        output_bytes = 4 * max(head.n_outputs, 2) * len(validation.folds[0].validation)
        self.ranking = Ranking(head.sign, validation.team_size, output_bytes)

    def rescored(self, networks: list[TrainedNetwork]) -> list[TrainedNetwork]:
        """A complete trial's, at one threshold for each team. Tuning it to each small fold would flatter the trial."""
        if self._validation.team_size == 1 or networks[0].score.threshold is None:
            return networks
        rescored = []
        for team in self.ranking.teams(len(networks)):
            outputs = np.concatenate([networks[position].weights.outputs for position in team])
            head = self._head.tuned(outputs, self._validation.truth)
            for position, fold in zip(team, self._validation.by_fold(outputs), strict=True):
                score = replace(networks[position].score, score=head.score(*fold), threshold=head.threshold)
                rescored.append(networks[position]._replace(score=score))
        return rescored

    def choose(self, leaders: Leaders) -> list[Pick]:
        if not leaders.trials:
            return []
        best = self._single("best", self.ranking.best(leaders.trials), leaders)
        smallest = self._single("smallest", self._smallest_near_the_top(leaders), leaders)
        return [best, self._ensemble(leaders), smallest]

    def linear(self, leaders: Leaders) -> Pick | None:
        trial = self.ranking.linear(leaders.trials)
        return self._single("linear", trial, leaders) if trial else None

    def _smallest_near_the_top(self, leaders: Leaders) -> Trial:
        front = self.ranking.front(leaders.trials)
        top = front[0]
        margin = top.spread / math.sqrt(len(top.networks)) if self._tolerance is None else self._tolerance
        margin *= 1 + 1e-9  # One lucky network puts a mean exactly one standard error ahead: a tie, despite rounding.
        return [trial for trial in front if abs(trial.score - top.score) <= margin][-1]

    def _single(self, name: Literal["best", "smallest", "linear"], trial: Trial, leaders: Leaders) -> Pick:
        """The first network of the trial's best team, which reports the team's score."""
        team = self.ranking.best_team(trial.networks)
        head = self._head.at_threshold(trial.networks[team[0]].threshold)
        sources = {(trial.number, team[0]): 1.0}
        model = Model(self._schema, head, leaders.members(sources))
        score = self.ranking.team_score(trial.networks, team)
        return Pick(name, model, sources, trial.number, score, leaders.outputs(trial.number, team))

    def _ensemble(self, leaders: Leaders) -> Pick:
        leading = self.ranking.leading(leaders.trials)
        teams = [(trial.number, team) for trial in leading for team in self.ranking.teams(len(trial.networks))]
        outputs = [leaders.outputs(*team) for team in teams]
        shares = best_shares(self._head, outputs, self._validation.truth).tolist()
        sources = {
            (number, position): share / len(team)
            for (number, team), share in zip(teams, shares, strict=True)
            for position in team
            if share
        }
        mixed = np.sum([share * own for share, own in zip(shares, outputs, strict=True) if share], axis=0)
        head = self._head.tuned(mixed, self._validation.truth)
        model = Model(self._schema, head, leaders.members(sources))
        return Pick("ensemble", model, sources, None, self._validation.score(head, mixed), mixed)
