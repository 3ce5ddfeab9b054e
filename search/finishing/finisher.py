"""What happens once the search has ended: the picks take their final form, and are scored and described."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from bpsearch.model.network.cost import prediction_work
from bpsearch.model.scoring.metrics import Outcome
from bpsearch.model.stop import Stop, Stopped
from bpsearch.model.study.pick import Pick
from bpsearch.model.study.trial import Trial
from bpsearch.search.budget import Budget
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.finishing.diagnostics import column_effects, column_importance, decision_map, describe_errors
from bpsearch.search.finishing.spreads import with_spreads
from bpsearch.search.finishing.test_scores import Examiner
from bpsearch.search.picks.leaders import Leaders
from bpsearch.search.picks.picker import Picker
from bpsearch.search.picks.refitting import Refitter
from bpsearch.search.picks.teaching import Tutor

REFIT_SHARE, TEACHING_SHARE = 0.18, 0.12
"""The most of the budget that each is planned to take."""
_INTERVAL_WORK = 250_000  # For each test row and output: the resamples of a score's interval.
_FINDINGS_WORK = 4e10


class Finished(NamedTuple):
    picks: list[Pick]
    figures: dict[str, dict[str, Any]]
    """Each pick's test scores."""
    findings: dict[str, Any]


class Finisher:
    def __init__(self, dataset: Dataset, picker: Picker, refitter: Refitter, tutor: Tutor, budget: Budget) -> None:
        self._dataset, self._picker, self._refitter, self._tutor = dataset, picker, refitter, tutor
        self._examiner, self._budget = Examiner(dataset, refitter.head), budget
        self._threads = refitter.workers if budget.by_clock else 1  # Or the workers would change the result.

    def seconds_needed(self, picks: Sequence[Pick], trials: Sequence[Trial]) -> float:
        """An estimate, which a time budget sets aside."""
        if not picks:
            return 0.0
        works = self._refitter.works(picks, trials, self._threads * self._budget.work_for(REFIT_SHARE, trials))
        refitting = max([sum(works) / self._refitter.workers, *works]) / self._budget.speed
        return refitting + self._teaching_seconds(picks, trials) + self._scoring_seconds(picks)

    def _teaching_seconds(self, picks: Sequence[Pick], trials: Sequence[Trial]) -> float:
        best, ensemble, *_ = picks
        if trials[min(best.sources)[0]].params.is_second_order:
            return 0.0  # First-order lessons would undo its precision.
        return self._tutor.work(best, ensemble, self._budget.work_for(TEACHING_SHARE, trials)) / self._budget.speed

    def _scoring_seconds(self, picks: Sequence[Pick]) -> float:
        per_row = sum(prediction_work(member.network.architecture) for pick in picks for member in pick.model.members)
        per_row += len(picks) * _INTERVAL_WORK * self._refitter.head.n_outputs
        return (len(self._dataset.test) * per_row + _FINDINGS_WORK) / self._budget.speed

    def finish(self, leaders: Leaders, trials: Sequence[Trial], stop: Stop, say: Callable[[str], None]) -> Finished:
        picks = self._choose(leaders)
        if picks:
            later = self._teaching_seconds(picks, trials) + self._scoring_seconds(picks)
            allowed = self._threads * self._budget.work_now(REFIT_SHARE, trials, later)
            if self._refitter.works(picks, trials, allowed):
                say("Training the picks again, on the validation rows too")
                picks = self._refitter.refit(picks, leaders, trials, allowed, stop)
        if picks and self._teaching_seconds(picks, trials):
            say("Teaching best from the ensemble")
            allowed = self._budget.work_now(TEACHING_SHARE, trials, self._scoring_seconds(picks))
            picks[0] = self._tutor.teach(picks[0], picks[1], trials, allowed, stop)
        say("Scoring the picks")
        return self._examine(picks, leaders, trials, stop)

    def finish_at_once(self, leaders: Leaders, trials: Sequence[Trial], stop: Stop) -> Finished:
        """With the picks as the search left them."""
        return self._examine(self._choose(leaders), leaders, trials, stop)

    def _choose(self, leaders: Leaders) -> list[Pick]:
        """With the linear baseline, which is refitted like the others, to learn from the same rows."""
        linear = self._picker.linear(leaders)
        return [*self._picker.choose(leaders), *([linear] if linear else [])]

    def _examine(self, picks: list[Pick], leaders: Leaders, trials: Sequence[Trial], stop: Stop) -> Finished:
        picks = with_spreads(picks, self._dataset.validation, stop)
        outcomes: dict[str, Outcome] = {pick.name: self._examiner.outcome(pick, stop) for pick in picks}
        figures: dict[str, dict[str, Any]] = {name: self._examiner.figures(each) for name, each in outcomes.items()}
        findings = self._examiner.findings()
        if "linear" in outcomes:
            trial = trials[min(picks.pop().sources)[0]]
            about = {"trial": trial.number, "n_parameters": trial.n_parameters, "validation": trial.score}
            findings["linear"] = about | figures.pop("linear")
        if picks:
            findings["taught_on_training_rows"] = [pick.name for pick in picks if pick.spares_validation_rows]
            findings["errors"] = describe_errors(picks[0].model.head, outcomes["best"])
            findings["targets"] = self._examiner.each_target(picks, outcomes)
            findings["coverage"] = self._examiner.coverage(picks, outcomes)
            with suppress(Stopped):  # The test scores are worth keeping without these.
                findings["columns"] = self._column_importance(picks[0], leaders, stop)
                findings["effects"] = column_effects(picks[0].model, self._dataset.seen, findings["columns"], stop)
                findings["map"] = decision_map(picks[0].model, self._dataset.seen, stop)
        return Finished(picks, figures, findings)

    def _column_importance(self, pick: Pick, leaders: Leaders, stop: Stop) -> list[dict[str, Any]]:
        """On validation rows, since users drop columns on seeing it. So it takes the networks from before a refit."""
        ((number, first),) = pick.sources
        folds = self._dataset.validation.folds
        team = [leaders.members({(number, first + fold): 1.0}) for fold in range(len(folds))]
        models = [replace(pick.model, members=members) for members in team]
        return column_importance(models, [fold.validation for fold in folds], stop)
