"""What happens once the search has ended: the picks take their final form, and are scored and described."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from bpsearch.model.stop import Stop, Stopped
from bpsearch.model.study.pick import Pick
from bpsearch.model.study.trial import Trial
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.picks.diagnostics import column_importance, decision_map, describe_errors
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.picks.refitting import Refitter
from bpsearch.search.picks.test_scores import Examiner


class Finished(NamedTuple):
    picks: list[Pick]
    figures: dict[str, dict[str, Any]]
    """Each pick's test scores."""
    findings: dict[str, Any]


class Finisher:
    def __init__(self, dataset: Dataset, picker: Picker, refitter: Refitter) -> None:
        self._dataset, self._picker, self._refitter = dataset, picker, refitter
        self._examiner = Examiner(dataset, refitter.head)

    def seconds_needed(self, picks: Sequence[Pick], trials: Sequence[Trial]) -> float:
        """An estimate from the picks' own training times, which the time budget sets aside."""
        networks = [trials[number].networks[position] for pick in picks for number, position in pick.sources]
        one_epoch = sum(network.seconds / network.epochs for network in networks)
        test_share = len(self._dataset.test) / len(self._dataset.validation.folds[0].training)
        return self._refitter.seconds_needed(picks, trials) + one_epoch * test_share / 2

    def finish(self, leaders: Leaders, trials: Sequence[Trial], stop: Stop, refit: bool = True) -> Finished:
        picks = self._picker.choose(leaders)
        if linear := self._picker.linear(leaders):  # It is refitted like the others, to learn from the same rows.
            picks.append(linear)
        if refit:
            picks = self._refitter.refit(picks, trials, stop)
        outcomes = {pick.name: self._examiner.outcome(pick, stop) for pick in picks}
        figures: dict[str, dict[str, Any]] = {name: self._examiner.figures(each) for name, each in outcomes.items()}
        findings = self._examiner.findings()
        if linear:
            trial = trials[min(picks.pop().sources)[0]]
            about = {"trial": trial.number, "n_parameters": trial.n_parameters, "validation": trial.score}
            findings["linear"] = about | figures.pop("linear")
        if picks:
            findings["errors"] = describe_errors(outcomes["best"])
            with suppress(Stopped):  # The test scores are worth keeping without these.
                findings["columns"] = self._column_importance(picks[0], leaders, stop)
                findings["map"] = decision_map(picks[0].model, self._dataset.seen, stop)
        return Finished(picks, figures, findings)

    def _column_importance(self, pick: Pick, leaders: Leaders, stop: Stop) -> list[dict[str, Any]]:
        """On validation rows, since users drop columns on seeing it. So it takes the networks from before a refit."""
        ((number, first),) = pick.sources
        folds = self._dataset.validation.folds
        team = [leaders.members({(number, first + fold): 1.0}) for fold in range(len(folds))]
        models = [replace(pick.model, members=members) for members in team]
        return column_importance(models, [fold.validation for fold in folds], stop)
