"""When a run ends, and how much counted work its time will pay for."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from bpsearch.model.study.trial import Trial
from bpsearch.search.settings.keys import Settings

MAX_FAILED_STARTS = 50
"""A time budget waits for one complete trial, but not through more failures than this."""
_USUAL_WORK, _USUAL_SECONDS = 1e10, 0.1  # Stand for the speed until it has been measured.
_LEAST_OF_PLAN, _MOST_OF_PLAN = 0.3, 1.5
_MARGIN = 0.92  # Speed varies between networks, and a trial that overruns is lost.


class Outlook(NamedTuple):
    """What the clock says as a trial is asked for."""

    spent: float
    """The share of the search's time that will have passed when the trial starts."""
    whole: float
    """The work of a trial that took all of the search's time."""
    left: float
    """The work of a trial that took all that remains."""


class Budget:
    def __init__(self, settings: Settings, used: float, trials: Sequence[Trial]) -> None:
        """`used` is the seconds that have been spent so far, and `trials` are those of earlier runs."""
        self.trials, self.seconds = settings.search.budget
        self.by_clock = settings.plans_by_clock
        self.reserve = 0.0
        """The seconds that are set aside for finishing the picks."""
        self._started = time.monotonic() - used
        self._longest_reserve = max(self.seconds - used, 0) / 2
        self._work = _USUAL_WORK + sum(trial.work for trial in trials)
        self._seconds = _USUAL_SECONDS + sum(network.seconds for trial in trials for network in trial.networks)

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    @property
    def speed(self) -> float:
        """The counted work that one worker does in a second."""
        return self._work / self._seconds

    def measure(self, work: float, seconds: float) -> None:
        self._work += work
        self._seconds += seconds

    def set_aside(self, seconds: float) -> None:
        self.reserve = min(seconds, self._longest_reserve)

    def is_out_of_time(self) -> bool:
        """A trial that was planned to end in time may eat into the reserve, since finishing can make do with less."""
        return self.elapsed + (self.reserve / 3 if self.by_clock else self.reserve) >= self.seconds

    def outlook(self, wait: float, rounds: int) -> Outlook | None:
        """For a trial that would start in `wait` seconds, and would train its networks in `rounds` turns."""
        if not self.by_clock:
            return None
        end, start = self.seconds - self.reserve, self.elapsed + wait
        per_second = self.speed / rounds
        return Outlook(spent=start / end, whole=end * per_second, left=_MARGIN * (end - start) * per_second)

    def work_for(self, share: float, trials: Sequence[Trial]) -> float:
        """The counted work that is planned for a stage of finishing, given its share of the budget.

        By the clock, it is the work of one thread.
        """
        if self.by_clock:
            return share * self.seconds * self.speed
        return share * sum(trial.work for trial in trials)

    def work_now(self, share: float, trials: Sequence[Trial], later: float) -> float:
        """What the stage gets when its turn comes, with `later` seconds kept for the stages after it."""
        planned = self.work_for(share, trials)
        if not self.by_clock:
            return planned
        left = _MARGIN * (self.seconds - later - self.elapsed) * self.speed
        return min(max(left, _LEAST_OF_PLAN * planned), _MOST_OF_PLAN * planned)
