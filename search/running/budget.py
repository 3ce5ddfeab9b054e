"""When a run ends. The budget decides nothing else."""

import time
from collections.abc import Callable

from bpsearch.search.running.ledger import Ledger

MAX_FAILED_STARTS = 50
"""A time budget waits for one complete trial, but not through more failures than this."""


class Budget:
    def __init__(self, trials: float, seconds: float, used: float, reserve: Callable[[], float]) -> None:
        """`reserve` estimates the seconds that finishing the picks will take."""
        self.trials, self.seconds = trials, seconds
        self._started, self._reserve = time.monotonic() - used, reserve

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._started

    def is_out_of_time(self, ledger: Ledger) -> bool:
        if not ledger.picks and len(ledger.trials) < MAX_FAILED_STARTS:
            return False
        return self.elapsed + min(self._reserve(), self.seconds / 2) >= self.seconds
