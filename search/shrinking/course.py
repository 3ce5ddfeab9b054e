"""The stages of shrinking, and their shares of the time."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from bpsearch.model.arrays import Floats
from bpsearch.model.errors import BPSearchError
from bpsearch.model.network.trainer import Diverged
from bpsearch.model.stop import Stop
from bpsearch.search.data.validation import Validation
from bpsearch.search.picks.lessons import Lesson
from bpsearch.search.shrinking.classroom import Classroom, Student
from bpsearch.search.shrinking.drafting import Drafter
from bpsearch.search.shrinking.search import Attempt, DesignSearch

SEARCH_SHARE, LAST_LESSON_SHARE = 0.35, 0.12
"""Of the time. The other folds take a little, and the last training has the rest."""
_TRIAL_SECONDS = 0.08  # Times the root of the time, so that more of it buys both longer and further trials.
_EXAM_ROWS = (2000, 10_000)
_MARGIN = 0.95
_RATE_DECAY = 0.1
"""A training that is n times as long as a trial's has its learning rate divided by n to this power."""


@dataclass(frozen=True)
class Progress:
    """What there is to store, if shrinking ends now."""

    student: Student
    outputs: list[Floats]
    """On the validation rows of the first folds, each from a student whose teacher had not seen them either."""


class Course:
    def __init__(
        self, max_bytes: int, seconds: float, seed: int, workers: int, say: Callable[[str], None], stop: Stop
    ) -> None:
        self._max_bytes, self._seconds = max_bytes, seconds
        self._trial_seconds = min(_TRIAL_SECONDS * math.sqrt(seconds), SEARCH_SHARE * seconds / 2)
        self._seed, self._workers, self._say, self._stop = seed, workers, say, stop
        self._started = time.monotonic()
        self.progress: Progress | None = None

    def run(self, validation: Validation, by_fold: Sequence[Drafter], last: Drafter) -> None:
        """Searches on the first fold, validates the winner on the others, and teaches it anew on all their rows."""
        winner = self._search(validation, by_fold[0])
        assert self.progress
        self._say(f"{self._clock}  The last of those is nearest to the ensemble. Teaching it for the rest of the time.")
        with ThreadPoolExecutor(self._workers) as pool:
            students = pool.map(lambda drafter: self._brief_student(drafter, winner), by_fold[1:])
            for fold, student in zip(validation.folds[1:], students, strict=True):
                if not student:
                    break
                self.progress.outputs.append(student.model.outputs(fold.validation.features, self._stop))
        with suppress(Diverged):
            student = self._last_student(last, winner)
            if student.n_bytes <= self._max_bytes:
                self.progress = replace(self.progress, student=student)

    def _search(self, validation: Validation, drafter: Drafter) -> Attempt:
        room, held = self._classroom(drafter, 1.5 * self._trial_seconds, self._workers), validation.folds[0].validation
        n_rows, rng = int(np.clip(2 * len(held), *_EXAM_ROWS)), np.random.default_rng(self._seed)
        exam = Lesson.of(drafter.teacher, held, n_rows, rng, self._stop)
        search = DesignSearch(room, exam, self._max_bytes, self._trial_seconds, self._seed)
        for attempt in search.attempts(self._workers, lambda: self._elapsed < SEARCH_SHARE * self._seconds):
            if attempt is search.best:
                outputs = attempt.student.model.outputs(held.features)
                self.progress = Progress(attempt.student, [outputs])
                head = drafter.teacher.head
                score = f"{head.metric} {head.score(outputs, held.truth):.4g}"
                self._say(f"{self._clock}  student {attempt.number} ({_describe(attempt.student)}): {score}")
        if not search.best:
            raise BPSearchError("Every student diverged, so nothing was stored. Try again with more time.")
        return search.best

    def _brief_student(self, drafter: Drafter, winner: Attempt) -> Student | None:
        room = self._classroom(drafter, self._trial_seconds / 2, 1)
        with suppress(Diverged):
            return room.teach(drafter.fit(winner.design, room.ranked, self._max_bytes), winner.work)
        return None

    def _last_student(self, drafter: Drafter, winner: Attempt) -> Student:
        room = self._classroom(drafter, LAST_LESSON_SHARE * self._seconds, self._workers)
        work = max(_MARGIN * (self._seconds - self._elapsed) * winner.student.speed, winner.work)
        rate = winner.design.learning_rate * (winner.work / work) ** _RATE_DECAY
        return room.teach(drafter.fit(replace(winner.design, learning_rate=rate), room.ranked, self._max_bytes), work)

    def _classroom(self, drafter: Drafter, seconds: float, workers: int) -> Classroom:
        return Classroom(drafter, seconds, self._seed, workers, self._stop)

    @property
    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def _clock(self) -> str:
        return f"{self._elapsed:6.1f} s"


def _describe(student: Student) -> str:
    a = student.model.members[0].network.architecture
    shape = f"{'-'.join(map(str, a.units))} units" if a.units else "no hidden layer"
    return f"{shape}, {student.n_bytes:,} bytes"
