"""The record of a running study: its trials, leaders and picks, kept in step with the database."""

from collections.abc import Mapping

from bpsearch.model.study.pick import Pick
from bpsearch.model.study.trial import TrainedNetwork, Trial, TrialState, Weights
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.space.sampler import PlannedTrial
from bpsearch.search.space.space import Space
from bpsearch.storage.database.writer import StudyWriter

_RESTORED = 2
"""No more than always keep their weights, so that an unchanged space has none to restore."""


class Ledger:
    def __init__(self, writer: StudyWriter, picker: Picker, space: Space) -> None:
        self._writer, self._picker = writer, picker
        self.trials, weights = writer.load()
        complete = [trial for trial in self.trials if trial.state == "complete"]
        self._eligible = [trial for trial in complete if space.contains(trial.params)]
        self._shelved = {trial.number for trial in complete} - {trial.number for trial in self._eligible}
        """Trials outside the space. They keep what weights they have, in case it widens again."""
        self._lead({number: own for number, own in weights.items() if number not in self._shelved})

    @property
    def lacks_eligible_trials(self) -> bool:
        """Whether the space has moved away from every complete trial of earlier runs."""
        return bool(self._shelved) and not self._eligible

    def lost_leaders(self) -> list[Trial]:
        """Trials whose weights were let go, and which lead now that the space has narrowed."""
        if not self._eligible:
            return []
        ranking = self.leaders.ranking
        leading = [ranking.best(self._eligible), *ranking.leading(self._eligible)[:_RESTORED]]
        return list({trial.number: trial for trial in leading if trial.number not in self.leaders.weights}.values())

    def follow_space(self, restored: Mapping[int, list[TrainedNetwork]]) -> None:
        """Takes in the networks of `lost_leaders`, and replaces stored picks that lie outside the space."""
        if restored:
            weights = {number: [network.weights for network in networks] for number, networks in restored.items()}
            self._lead(self.leaders.weights | weights)
        if restored or self._shelved:
            self._writer.narrow(self._shelved, restored, self.picks)

    def _lead(self, weights: dict[int, list[Weights]]) -> None:
        self.leaders = Leaders(self._picker.ranking, self.trials, weights)
        self.picks: list[Pick] = self._picker.choose(self.leaders)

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
        kept = [*self.leaders.weights, *self._shelved]
        self._writer.add_trial(trial, networks, kept, self.picks if contends else None)
        self.trials.append(trial)
        return trial
