"""The record of a running study: its trials, leaders and picks, kept in step with the database."""

from bpsearch.model.study.pick import Pick
from bpsearch.model.study.trial import TrainedNetwork, Trial, TrialState
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.space.sampler import PlannedTrial
from bpsearch.storage.database.writer import StudyWriter


class Ledger:
    def __init__(self, writer: StudyWriter, picker: Picker) -> None:
        self._writer, self._picker = writer, picker
        self.trials, weights = writer.load()
        self.leaders = Leaders(picker.ranking, self.trials, weights)
        self.picks: list[Pick] = picker.choose(self.leaders)

    def commit(
        self, plan: PlannedTrial, state: TrialState, networks: list[TrainedNetwork], reason: str | None, elapsed: float
    ) -> Trial:
        networks = self._picker.rescored(networks) if state == "complete" else networks
        scores = tuple(network.score for network in networks)
        trial = Trial(
            number=plan.number,
            state=state,
            seed=plan.seeds[0],
            params=plan.params,
            proposal=plan.proposal,
            n_parameters=plan.n_parameters,
            networks=scores,
            winner=self.leaders.ranking.winner(scores) if state == "complete" else None,
            work=plan.epoch_work * sum(score.epochs for score in scores),
            elapsed=elapsed,
            reason=reason,
        )
        if contends := self.leaders.admit(trial, [network.weights for network in networks]):
            self.picks = self._picker.choose(self.leaders)
        self._writer.add_trial(trial, networks, list(self.leaders.weights), self.picks if contends else None)
        self.trials.append(trial)
        return trial
