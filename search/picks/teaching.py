"""Teaches a pick of one network to give the ensemble's outputs (Hinton, Vinyals and Dean 2015, arXiv 1503.02531)."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bpsearch.model.heads import Head
from bpsearch.model.model import Model
from bpsearch.model.network.cost import epoch_work, prediction_work
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.stop import Stop
from bpsearch.model.study.pick import Pick
from bpsearch.model.study.trial import Trial
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.picks.lessons import Lesson

STUDENT = {
    "optimiser": "adamw",
    "learning_rate": 0.004,
    "momentum": 0.9,
    "schedule": "cosine",
    "batch_size": 128,
    "shuffle": True,
    "stopping": "none",
    # A teacher's outputs have no noise, so nothing is gained by holding the student back.
    "dropout": 0.0,
    "level_dropout": 0.0,
    "label_smoothing": 0.0,
    "weight_decay": 0.01,
    "averaging": 0.02,
}
"""Where a student's training departs from its trial's."""
_TYPICAL = Hyperparameters.model_validate(STUDENT | {"precision": "bfloat16"})
FEWEST_EPOCHS, MOST_EPOCHS = 4, 24
FEWEST_ROWS = 2000
MOST_ROWS_PER_REAL_ROW = 100
_MAKING_UP = 30_000  # The work of one input of a made-up row, from finding its neighbour to encoding it.
_HELD_BACK = 500


@dataclass(frozen=True)
class Tutor:
    dataset: Dataset
    head: Head
    applies: bool
    seed: int
    workers: int

    def work(self, student: Pick, teacher: Pick, allowed: float) -> float:
        """The counted work that teaching would do."""
        n_rows, epochs = self._course(student.model, teacher.model, allowed)
        return n_rows * (_labelling_work(teacher.model) + epochs * _learning_work(student.model))

    def teach(self, student: Pick, teacher: Pick, trials: Sequence[Trial], allowed: float, stop: Stop) -> Pick:
        """The student stays as it was unless teaching has helped, on rows that it was not taught on."""
        n_rows, epochs = self._course(student.model, teacher.model, allowed)
        if not n_rows:
            return student
        validation, rng = self.dataset.validation, np.random.default_rng(self.seed)
        has_unseen_rows = validation.team_size == 1 and not (student.refit or teacher.refit)
        part = validation.folds[0].training if has_unseen_rows else self.dataset.all_but_test()
        lesson = Lesson.of(teacher.model, part, n_rows, rng, stop, self.workers)
        exam, lesson = lesson.take(slice(_HELD_BACK)), lesson.take(slice(_HELD_BACK, None))
        ((number, _),) = student.sources
        params = trials[number].params.model_copy(update=STUDENT | {"epochs": epochs})
        with suppress(Diverged):
            model = _taught(student.model, params, lesson, rng, stop)
            if has_unseen_rows:
                return self._validated(student, model, stop)
            if exam.distance(model, stop) < exam.distance(student.model, stop):
                # Its probabilities are now the teacher's, and so is the threshold that suits them.
                return replace(student, model=replace(model, head=teacher.model.head), refit=True)
        return student

    def _validated(self, student: Pick, model: Model, stop: Stop) -> Pick:
        validation = self.dataset.validation
        outputs, truth = model.outputs(validation.folds[0].validation.features, stop), validation.truth
        head = self.head.tuned(outputs, truth)
        if not head.loss(outputs, truth) < head.loss(student.outputs, truth):
            return student
        score = validation.score(head, outputs)
        taught = replace(student, model=replace(model, head=head), refit=True, spares_validation_rows=True)
        return replace(taught, validation=score, outputs=outputs)

    def _course(self, student: Model, teacher: Model, allowed: float) -> tuple[int, int]:
        """The rows and epochs that the allowed work pays for. No rows if there is too little, or nothing to learn."""
        labelling, learning = _labelling_work(teacher), _learning_work(student)
        epochs = min(max(math.ceil(labelling / learning), FEWEST_EPOCHS), MOST_EPOCHS)
        most_rows = min(MOST_ROWS_PER_REAL_ROW * len(self.dataset.seen), Lesson.most_rows(teacher))
        n_rows = int(min(allowed / (labelling + epochs * learning), most_rows))
        if not self.applies or len(teacher.members) < 2 or n_rows < FEWEST_ROWS:
            return 0, 0
        return n_rows, min(round((allowed / n_rows - labelling) / learning), MOST_EPOCHS)


def _taught(student: Model, params: Hyperparameters, lesson: Lesson, rng: np.random.Generator, stop: Stop) -> Model:
    """Goes on from the student's own weights."""
    (member,) = student.members
    rows = lesson.encoded(student.head, member.encoder)
    network = train(member.network, params, rows, rows.emptied(), rng, stop=stop).network
    return replace(student, members=(member._replace(network=network),))


def _labelling_work(teacher: Model) -> float:
    """For one row."""
    networks = sum(prediction_work(member.network.architecture) for member in teacher.members)
    return networks + _MAKING_UP * math.sqrt(len(teacher.schema.inputs))


def _learning_work(student: Model) -> float:
    """For one row and one epoch."""
    return epoch_work(student.members[0].network.architecture, FEWEST_ROWS, _TYPICAL) / FEWEST_ROWS
