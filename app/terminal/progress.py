"""Shows a run as it goes: a live bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import math
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from bpsearch.model.phrases import counted
from bpsearch.search.running.observer import Observer
from bpsearch.terminal.console import err, say
from bpsearch.wording import cell, reading_lines, shape

if TYPE_CHECKING:
    from bpsearch.model.study.pick import Pick
    from bpsearch.model.study.problem import Problem
    from bpsearch.model.study.trial import Trial
    from bpsearch.search.running.budget import Budget

_QUIET_SECONDS = 5.0


def say_reading(problem: Problem) -> None:
    for line in reading_lines(problem, list_columns=True):
        say(line)
    for warning in problem.warnings:
        say(f"Warning: {warning}", "yellow")


class Progress(Observer):
    def __init__(self) -> None:
        self.has_started = self._said_interrupted = False
        self._best: Pick | None = None
        self._live = Live(console=err, transient=True, refresh_per_second=4)
        self._spoke = 0.0

    def close(self) -> None:
        self._live.stop()

    def interrupted(self) -> None:
        self.close()
        if self._said_interrupted:
            return
        self._said_interrupted = True
        if not self.has_started:
            say("Interrupted before the search began. A new study has no model yet. Run again to go on.")
        elif not self._best:
            say("Interrupted before a trial was complete, so there is no model yet. Run again to go on.")
        else:
            say("Interrupted. The picks so far can be exported. Run again to go on.")

    def prepared(self, problem: Problem) -> None:
        self._metric = problem.head.metric
        say_reading(problem)

    def note(self, text: str) -> None:
        say(text)

    def started(self, trials: Sequence[Trial], picks: Sequence[Pick], budget: Budget) -> None:
        self.has_started, self._budget, self._count = True, budget, len(trials)
        self._best = picks[0] if picks else None
        if trials:
            say(f"Resuming after {counted(len(trials), 'trial')} and {budget.elapsed:.0f} s.")
        if err.is_terminal:
            self._live.update(self)
            self._live.start()

    def stored(self, trial: Trial, picks: Sequence[Pick]) -> None:
        self._count, self._best = trial.number + 1, picks[0] if picks else None
        improved = bool(self._best and self._best.trial == trial.number)
        if improved or trial.reason or (not err.is_terminal and time.monotonic() > self._spoke + _QUIET_SECONDS):
            self._spoke = time.monotonic()
            outcome = trial.reason or f"mean {cell(trial.score)}"
            line = (
                f"{trial.elapsed:6.1f} s  trial {trial.number} ({shape(trial.params.units)}) {trial.state}: {outcome}"
            )
            say(f"{line}  {self._best_so_far()}", "green" if improved else None)

    def __rich__(self) -> Table:
        budget = self._budget
        share = max(self._count / budget.trials, budget.elapsed / budget.seconds)
        bar = ProgressBar(1.0 if math.isfinite(min(budget.trials, budget.seconds)) else None, min(share, 1.0), width=24)
        line = Table.grid(padding=(0, 2))
        line.add_row(bar, f"{budget.elapsed:.0f} s", counted(self._count, "trial"), self._best_so_far())
        return line

    def _best_so_far(self) -> str:
        return f"best {self._metric} {cell(self._best.validation)}" if self._best else ""
