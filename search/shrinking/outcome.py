"""Turns what shrinking has reached into the stored pick."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bpsearch.model.inputs.features import Features
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.data.validation import Validation
from bpsearch.search.finishing.spreads import with_spreads
from bpsearch.search.finishing.test_scores import Examiner
from bpsearch.search.shrinking.course import Progress
from bpsearch.search.shrinking.drafting import flash_bytes
from bpsearch.storage.database.results import Study
from bpsearch.storage.database.writer import StudyWriter
from bpsearch.storage.exports.c.program import CannotMirror

_CLEARLY_LESS = 0.8
"""Of a validation loss. The search has flattered its own picks, while a student's is from a short training."""


@dataclass(frozen=True)
class Keeper:
    stored: Study
    searched: Sequence[Pick]
    """The study's own picks, with their outputs on the validation rows."""
    dataset: Dataset
    writer: StudyWriter
    max_bytes: int
    say: Callable[[str], None]

    def keep(self, progress: Progress) -> None:
        """The student, unless a network of the study's own fits too and is better, as on a noise-free table."""
        student, validation = self._student(progress)
        rival = min(self._fitting(), key=self._loss, default=None)
        if rival and self._loss(rival) < _CLEARLY_LESS * self._loss(student, validation):
            self.say(f"The pick {rival.name} fits too, and is clearly better, so shrunk is a copy of it.")
            self._store(replace(rival, name="shrunk", sources={}, trial=None, refit=True), self.dataset.validation)
        else:
            self._store(student, validation)

    def keep_after_stop(self, progress: Progress | None) -> None:
        if not progress:
            self.say("Stopped before the first student was taught, so nothing was stored.")
            return
        student, validation = self._student(progress)
        earlier, sign = self.stored.picks().get("shrunk"), student.model.head.sign
        if earlier and sign * earlier["validation"] <= sign * student.validation:
            self.say(f"Stopped. The earlier shrunk, of {earlier['n_bytes']:,} bytes, scores better, and so it stays.")
        else:
            self._store(student, validation)
            self.say("Stopped. The best student so far is stored as shrunk.")

    def _student(self, progress: Progress) -> tuple[Pick, Validation]:
        """With the folds that its design was validated on, which are all of them unless shrinking was stopped."""
        outputs, every_fold = np.concatenate(progress.outputs), self.dataset.validation
        validation = replace(every_fold, folds=every_fold.folds[: len(progress.outputs)])
        head = self.stored.problem.head.tuned(outputs, validation.truth)
        model = replace(progress.student.model, head=head)
        pick = Pick("shrunk", model, {}, None, validation.score(head, outputs), outputs, refit=True)
        return with_spreads([pick], validation, Stop())[0], validation

    def _fitting(self) -> Iterator[Pick]:
        """The study's picks of one network that are within the size, in their final form."""
        for pick in self.searched:
            model = self.stored.model(pick.name)
            with suppress(CannotMirror):
                if len(model.members) == 1 and flash_bytes(model) <= self.max_bytes:
                    yield replace(pick, model=model, validation=model.origin["validation"])

    def _loss(self, pick: Pick, validation: Validation | None = None) -> float:
        return pick.model.head.loss(pick.outputs, (validation or self.dataset.validation).truth)

    def _store(self, pick: Pick, validation: Validation) -> None:
        test, model = self.dataset.test, pick.model
        if len(test):
            outcome = model.head.outcome(model.outputs(_as_floats(test.features)), test.truth)
        else:
            outcome = model.head.outcome(pick.outputs, validation.truth)
        figures = Examiner(self.dataset, self.stored.problem.head).figures(outcome)
        self.writer.replace_pick(pick, figures | {"n_bytes": flash_bytes(model)})


def _as_floats(features: Features) -> Features:
    """Rounded as C's caller has to round them."""
    with np.errstate(over="ignore"):
        return replace(features, numbers=features.numbers.astype(np.float32).astype(np.float64))
