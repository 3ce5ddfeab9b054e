"""Teaches students from one teacher's outputs, each for as long as it is given."""

import math
import time
from dataclasses import dataclass

import numpy as np

from bpsearch.model.arrays import Rows
from bpsearch.model.model import Model
from bpsearch.model.network.cost import epoch_work
from bpsearch.model.network.trainer import Diverged, train
from bpsearch.model.stop import Stop
from bpsearch.search.data.parts import Part
from bpsearch.search.picks.lessons import Lesson
from bpsearch.search.picks.teaching import STUDENT
from bpsearch.search.shrinking.design import Design
from bpsearch.search.shrinking.drafting import Draft, Drafter, flash_bytes
from bpsearch.search.shrinking.inputs import Input, by_worth

_FEWEST_ROWS = 2000
_MOST_ROWS_PER_REAL_ROW = 300
_SECONDS_A_MADE_UP_CELL = 1e-7
_UNHINDERED = {"weight_decay": 0.003, "averaging": 0.0}  # Its size holds a small student back enough.
_LARGE_BATCH, _SMALL_BATCH, _FEWEST_STEPS = 256, 64, 3000
_SCOUT_UNITS, _SCOUT_WORK = 48, 1e10
_USUAL_SPEED = 1e11


@dataclass(frozen=True)
class Student:
    model: Model
    n_bytes: int
    speed: float
    """The counted work that its training did in a second."""


class Classroom:
    def __init__(self, drafter: Drafter, seconds: float, seed: int, workers: int, stop: Stop) -> None:
        """Spends about `seconds` on the teacher's outputs."""
        self.drafter, self._seed, self._stop = drafter, seed, stop
        rng = np.random.default_rng(seed)
        self._lesson = _lesson(drafter.teacher, drafter.part, seconds, rng, workers, stop)
        self.ranked, self.speed = self._scout(min(seconds, 1.0))

    def teach(self, draft: Draft, work: float) -> Student:
        """Raises Diverged, or Stopped."""
        usual = draft.params.model_copy(update={"batch_size": _LARGE_BATCH})
        per_row = epoch_work(draft.network.architecture, len(self._lesson), usual) / len(self._lesson)
        visits = max(work / per_row, _FEWEST_ROWS)
        epochs = math.ceil(visits / len(self._lesson))
        batch_size = _LARGE_BATCH if visits > _LARGE_BATCH * _FEWEST_STEPS else _SMALL_BATCH
        course = {"epochs": epochs, "batch_size": batch_size, "learning_rate": draft.params.learning_rate}
        params = draft.params.model_copy(update=STUDENT | _UNHINDERED | course)
        rows = self._rows(draft, round(visits / epochs))
        started, rng = time.monotonic(), np.random.default_rng(self._seed)
        network = train(draft.network, params, rows, rows.emptied(), rng, stop=self._stop).network
        speed = visits * per_row / (time.monotonic() - started)
        model = draft.model(self.drafter.teacher, network)
        return Student(model, flash_bytes(model), speed)

    def _scout(self, seconds: float) -> tuple[list[Input], float]:
        """A quick student of all inputs shows which of them matter, and how fast this machine is."""
        inputs = self.drafter.candidates
        design = Design(inputs=len(inputs), scaling="robust", eight_bits=False, learning_rate=0.01)
        draft = self.drafter.draft(design, inputs, _SCOUT_UNITS)
        try:
            scout = self.teach(draft, _SCOUT_WORK * seconds)
        except Diverged:
            return inputs, _USUAL_SPEED
        rows = self._rows(draft, _FEWEST_ROWS)
        return by_worth(inputs, draft.encoder, scout.model.members[0].network, rows, self._stop), scout.speed

    def _rows(self, draft: Draft, count: int) -> Rows:
        return draft.blanked(self._lesson.take(slice(count)).encoded(self.drafter.teacher.head, draft.encoder))


def _lesson(teacher: Model, part: Part, seconds: float, rng: np.random.Generator, workers: int, stop: Stop) -> Lesson:
    """Of as many rows as the teacher gets through in the time."""
    pilot, started = Part(part.table, rng.choice(part.rows, _FEWEST_ROWS)), time.monotonic()
    teacher.outputs(pilot.features, stop)
    labelling = (time.monotonic() - started) / _FEWEST_ROWS / workers
    per_row = labelling + _SECONDS_A_MADE_UP_CELL * len(teacher.schema.inputs)
    n_rows = int(np.clip(seconds / per_row, _FEWEST_ROWS, max(_MOST_ROWS_PER_REAL_ROW * len(part), _FEWEST_ROWS)))
    return Lesson.of(teacher, part, n_rows, rng, stop, workers)
