"""The picks' one look at the test rows, and the baselines that they are held against."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.heads import Head
from bpsearch.model.network.hyperparameters import DEVIANCES
from bpsearch.model.scoring.intervals import assess, score_if_defined, two_class_figures, why_undefined
from bpsearch.model.scoring.metrics import Outcome
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.parts import Part
from bpsearch.search.finishing.naive_forecast import Stretch, best_rule
from bpsearch.search.finishing.spreads import coverage


@dataclass(frozen=True)
class Examiner:
    dataset: Dataset
    head: Head

    def outcome(self, pick: Pick, stop: Stop) -> Outcome:
        """On the test rows or, if there are none, on the validation rows."""
        test, head = self.dataset.test, pick.model.head
        if len(test):
            return head.outcome(pick.model.outputs(test.features, stop), test.truth)
        return head.outcome(pick.outputs, self.dataset.validation.truth)

    def figures(self, outcome: Outcome) -> dict[str, Any]:
        """Without test rows, two classes still get their precision, recall and AUC."""
        if not len(self.dataset.test):
            return {} if outcome.positive is None else two_class_figures(outcome)
        found = assess(self.head.definition, outcome, self.dataset.test_clusters())
        scores = {"test": found.score, "test_low": found.low, "test_high": found.high}
        return scores | found.model_dump(include={"precision", "recall", "roc_auc"})

    def each_target(self, picks: Sequence[Pick], outcomes: Mapping[str, Outcome]) -> dict[str, Any] | None:
        """By pick and then by target, where there are several: the metric, and the test score with its interval."""
        if not len(self.dataset.test):
            return None
        clusters = self.dataset.test_clusters()
        found: dict[str, Any] = {pick.name: self.head.assess_each(outcomes[pick.name], clusters) for pick in picks}
        return found if any(found.values()) else None

    def coverage(self, picks: Sequence[Pick], outcomes: Mapping[str, Outcome]) -> dict[str, Any] | None:
        """By pick and then by target: the share of test rows that the prediction intervals hold, and their width."""
        test = self.dataset.test
        able = [pick for pick in picks if pick.model.spread and len(test)]
        return {pick.name: coverage(pick.model, test, outcomes[pick.name].outputs) for pick in able} or None

    def findings(self) -> dict[str, Any]:
        """What a study records beside the picks' scores."""
        return {"baseline": self._baseline(), "naive": self._naive_forecast(), "why_no_test_score": self._obstacle()}

    def _obstacle(self) -> str | None:
        """Why the test rows give no score, whatever the model."""
        test = self.dataset.test
        head, answer, _ = self.head.baseline(self.dataset.seen.truth)
        outcome = head.outcome(_repeated(answer, test), test.truth)
        return why_undefined(head.definition, outcome) if len(test) else None

    def _baseline(self) -> dict[str, Any]:
        """The best answer that ignores the inputs. Like a trial's networks, it is fitted anew for each fold."""
        head, answer, text = self.head.baseline(self.dataset.seen.truth)
        by_fold = [
            _repeated(self.head.baseline(training.truth)[1], held) for training, held in self.dataset.validation.folds
        ]
        return {"prediction": text} | self._scores(head, np.concatenate(by_fold), _repeated(answer, self.dataset.test))

    def _naive_forecast(self) -> dict[str, Any] | None:
        """For amounts, after an ordered split. The validation rows choose the rule."""
        dataset, head = self.dataset, self.head
        if head.task != "regression" or not dataset.is_ordered:
            return None
        if head.definition.guide in DEVIANCES or np.isnan(dataset.table.targets).any():
            return None  # The value to repeat could be 0, which has no deviance, or be missing.
        training, held, test = map(self._stretch, (*dataset.validation.folds[0], dataset.test))
        if training is None or held is None:
            return None

        def badness(outputs: Floats, part: Part) -> float:
            return float(np.nan_to_num(head.sign * head.score(outputs, part.truth), nan=np.inf))

        rule = best_rule(training, held, dataset.division.order, badness)
        known = [stretch for part in dataset.known.values() if (stretch := self._stretch(part))]
        on_test = rule.forecast(known, test) if test else None
        return {"prediction": rule.describe()} | self._scores(head, rule.forecast([training], held), on_test)

    def _stretch(self, part: Part) -> Stretch | None:
        times = self.dataset.times_of(part)
        if times is None or not len(part):
            return None
        return Stretch(part, times, part.truth.targets.reshape(len(part), -1))

    def _scores(self, head: Head, on_validation: Floats, on_test: Floats | None) -> dict[str, float | None]:
        """Of outputs that no network gave, worked out just as the picks' scores are."""
        validation, test = self.dataset.validation.score(head, on_validation), None
        if on_test is not None and len(on_test):
            test = score_if_defined(head.definition, head.outcome(on_test, self.dataset.test.truth))
        return {"validation": validation if math.isfinite(validation) else None, "test": test}


def _repeated(answer: Floats, part: Part) -> Floats:
    return np.broadcast_to(answer, (len(part), len(answer)))
