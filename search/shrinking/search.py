"""Tries designs through Optuna, and keeps the one whose student is nearest to the teacher on rows that neither saw."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import optuna
from optuna.trial import TrialState

from bpsearch.model.network.trainer import Diverged
from bpsearch.search.picks.lessons import Lesson
from bpsearch.search.shrinking.classroom import Classroom, Student
from bpsearch.search.shrinking.design import Design, departures, first_guess, space
from bpsearch.search.shrinking.drafting import Draft
from bpsearch.search.shrinking.inputs import positions

_SAMPLED = 3
"""The settings that Optuna chooses in a trial. The others stay as in the best design, since trials are few."""


@dataclass(frozen=True)
class Attempt:
    number: int
    design: Design
    work: float
    student: Student
    distance: float
    """From the teacher's outputs. It is far less noisy than a score on the few validation rows."""


class DesignSearch:
    def __init__(self, room: Classroom, exam: Lesson, max_bytes: int, seconds: float, seed: int) -> None:
        """Each student is taught for about `seconds`, and then judged on the `exam`."""
        self._room, self._exam, self._max_bytes, self._work = room, exam, max_bytes, seconds * room.speed
        n_pairs = len(positions(room.ranked, "pair"))
        n_inputs = len(room.ranked) - n_pairs
        self._space, self._first = space(n_inputs, n_pairs), first_guess(n_inputs, max_bytes)
        self._departures = iter([{}, *departures(self._first, n_pairs)])
        self._study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=4))
        self._rng = np.random.default_rng(seed)
        self._tried: set[Any] = set()
        self.best: Attempt | None = None

    def attempts(self, workers: int, goes_on: Callable[[], bool]) -> Iterator[Attempt]:
        """Each has been compared with `best` when it is given. There is at least one, unless all diverge."""
        with ThreadPoolExecutor(workers) as pool:
            while True:
                asked = [each for _ in range(workers) if (each := self._ask())]
                for (trial, _), attempt in zip(asked, pool.map(self._attempt, asked), strict=True):
                    if not attempt:
                        self._study.tell(trial, state=TrialState.FAIL)
                        continue
                    self._study.tell(trial, attempt.distance)
                    if not self.best or attempt.distance < self.best.distance:
                        self.best = attempt
                    yield attempt
                if not goes_on():
                    return

    def _ask(self) -> tuple[optuna.Trial, Draft] | None:
        """None for a design that comes to the same student as an earlier one."""
        stated = asdict(self.best.design if self.best else self._first)
        if (departure := next(self._departures, None)) is not None:
            stated |= departure
        else:
            for name in self._rng.choice(list(stated), _SAMPLED, replace=False):
                del stated[name]
        self._study.enqueue_trial(stated)
        trial = self._study.ask(self._space)
        draft = self._room.drafter.fit(Design(**trial.params), self._room.ranked, self._max_bytes)
        essence = _essence(draft)
        if essence in self._tried:
            self._study.tell(trial, state=TrialState.FAIL)
            return None
        self._tried.add(essence)
        return trial, draft

    def _attempt(self, asked: tuple[optuna.Trial, Draft]) -> Attempt | None:
        trial, draft = asked
        try:
            student = self._room.teach(draft, self._work)
        except Diverged:
            return None
        ((network, encoder, _),) = student.model.members
        rows = self._exam.encoded(student.model.head, encoder)
        squares = ((network.outputs(rows) - rows.targets) ** 2).sum(axis=1)  # In these units, all targets count alike.
        distance = float(np.mean(squares * rows.weights))
        is_usable = np.isfinite(distance) and student.n_bytes <= self._max_bytes
        return Attempt(trial.number, Design(**trial.params), self._work, student, distance) if is_usable else None


def _essence(draft: Draft) -> Any:
    reading = draft.encoder.model_dump_json(), draft.reads.tobytes()
    return draft.network.architecture, draft.params.learning_rate, draft.eight_bits, reading
