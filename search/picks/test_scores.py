"""The picks' one look at the test rows, and the baseline that they are held against."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bpsearch.model.heads import Head
from bpsearch.model.scoring.intervals import assess, two_class_figures
from bpsearch.model.scoring.metrics import Outcome
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.dataset import Dataset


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

    def baseline(self) -> dict[str, Any]:
        """The score of the best answer that ignores the inputs."""
        head, answer, text = self.head.baseline(self.dataset.seen.truth)
        baseline: dict[str, Any] = {"prediction": text}
        for name, truth in {"validation": self.dataset.validation.truth, "test": self.dataset.test.truth}.items():
            n = len(truth.targets)
            score = head.score(np.broadcast_to(answer, (n, len(answer))), truth) if n else np.nan
            baseline[name] = score if np.isfinite(score) else None
        return baseline
