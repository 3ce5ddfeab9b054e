"""When a run ends, and how much counted work its time will pay for."""

import math
import time
from collections.abc import Sequence

from bpsearch.model.study.trial import Trial
from bpsearch.search.settings.keys import Settings
from bpsearch.search.space.pacing import Outlook

MAX_FAILED_STARTS = 50
"""A time budget waits for one complete trial, but not through more failures than this."""
_USUAL_WORK, _USUAL_SECONDS = 1e10, 0.1  # Stand for the speed until it has been measured.
_MARGIN = 0.92  # Speed varies between networks, and a trial that overruns is lost.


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

    def work_for(self, share: float, trials: Sequence[Trial], threads: int = 1) -> float:
        """The counted work that a stage of finishing may do, given its share of the budget."""
        if self.by_clock:
            return share * self.seconds * self.speed * threads
        return share * sum(trial.work for trial in trials)

    def work_left(self) -> float:
        """What one thread can do before the time is up, if the budget plans by the clock."""
        return (self.seconds - self.elapsed) * self.speed if self.by_clock else math.inf
