"""Shows a run as it goes: a live bar on a terminal, and plain lines elsewhere."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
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
    from bpsearch.search.budget import Budget

_QUIET_SECONDS = 5.0


def say_reading(problem: Problem, tell: Callable[[str, str | None], None] = say) -> None:
    for line in reading_lines(problem, list_columns=True):
        tell(line, None)
    for warning in problem.warnings:
        tell(f"Warning: {warning}", "yellow")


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
        say_reading(problem, self.note)

    def note(self, text: str, style: str | None = None) -> None:
        say(text, style)

    def started(self, trials: Sequence[Trial], picks: Sequence[Pick], budget: Budget) -> None:
        self.has_started, self._budget, self._count = True, budget, len(trials)
        self._best = picks[0] if picks else None
        if trials:
            self.note(f"Resuming after {counted(len(trials), 'trial')} and {budget.elapsed:.0f} s.")
        self._show_start()

    def stored(self, trial: Trial, picks: Sequence[Pick]) -> None:
        self._count, self._best = trial.number + 1, picks[0] if picks else None
        improved = bool(self._best and self._best.trial == trial.number)
        outcome = trial.reason or f"mean {cell(trial.score)}"
        line = f"{trial.elapsed:6.1f} s  trial {trial.number} ({shape(trial.params.units)}) {trial.state}: {outcome}"
        is_news = improved or bool(trial.reason)
        self._show_trial(f"{line}  {self._best_so_far()}", is_news, "green" if improved else None)

    def finishing(self, step: str) -> None:
        self.note(f"{self._budget.elapsed:6.1f} s  {step}")

    def __rich__(self) -> Table:
        line = Table.grid(padding=(0, 2))
        line.add_row(ProgressBar(None if self._share is None else 1.0, self._share or 0, width=24), self._status)
        return line

    def _show_start(self) -> None:
        if err.is_terminal:
            self._live.update(self)
            self._live.start()

    def _show_trial(self, line: str, is_news: bool, style: str | None) -> None:
        if is_news or (not err.is_terminal and time.monotonic() > self._spoke + _QUIET_SECONDS):
            self._spoke = time.monotonic()
            say(line, style)

    @property
    def _share(self) -> float | None:
        """Of the budget, or None if there is no end to it."""
        budget = self._budget
        if math.isinf(min(budget.trials, budget.seconds)):
            return None
        return min(max(self._count / budget.trials, budget.elapsed / budget.seconds), 1.0)

    @property
    def _status(self) -> str:
        return f"{self._budget.elapsed:.0f} s  {counted(self._count, 'trial')}  {self._best_so_far()}"

    def _best_so_far(self) -> str:
        return f"best {self._metric} {cell(self._best.validation)}" if self._best else ""
