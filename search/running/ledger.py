"""The record of a running study: its trials, leaders and picks, kept in step with the database."""

from collections.abc import Callable

from bpsearch.model.study.trial import Pick, TrainedNetwork, Trial, TrialState
from bpsearch.search.picks.leaders import Leaders, Ranking
from bpsearch.search.picks.picker import Picker
from bpsearch.search.running.job import Workload
from bpsearch.search.space.sampler import Plan
from bpsearch.storage.database.writer import StudyWriter


class Ledger:
    def __init__(self, writer: StudyWriter, workload: Workload, tolerance: float | None) -> None:
        self.writer, self.workload = writer, workload
        self.picker = Picker(workload.objective, workload.truths, tolerance)
        self.trials, weights = writer.load()
        output_bytes = len(workload.truths[0].targets) * (4 * workload.sample.n_classes or 8)
        ranking = Ranking(workload.objective.sign, len(workload.truths) > 1, output_bytes)
        self.leaders = Leaders(ranking, self.trials, weights)
        self.picks: list[Pick] = self.picker.choose(self.leaders)
        self.listeners: list[Callable[[Trial], None]] = []

    def commit(
        self, plan: Plan, state: TrialState, networks: list[TrainedNetwork], reason: str | None, elapsed: float
    ) -> Trial:
        networks = self.picker.rescored(networks) if state == "complete" else networks
        scores = tuple(network.score for network in networks)
        trial = Trial(
            number=plan.number,
            state=state,
            seed=plan.seed,
            settings=plan.settings,
            proposal=plan.proposal,
            n_parameters=self.workload.sample.architecture(plan.settings).layout.n_parameters,
            networks=scores,
            winner=self.leaders.ranking.winner(scores) if state == "complete" else None,
            work=self.workload.sample.epoch_work(plan.settings) * sum(score.epochs for score in scores),
            elapsed=elapsed,
            reason=reason,
        )
        if contends := self.leaders.admit(trial, [network.weights for network in networks]):
            self.picks = self.picker.choose(self.leaders)
        self.writer.add_trial(trial, networks, list(self.leaders.weights), self.picks if contends else None)
        self.trials.append(trial)
        for listener in self.listeners:
            listener(trial)
        return trial
