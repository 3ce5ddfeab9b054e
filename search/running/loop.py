"""The ask/tell loop. Networks finish in any order; trials are asked for and stored in number order."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field
from typing import NamedTuple

from bpsearch.model.stop import Stop
from bpsearch.model.study.trial import TrainedNetwork, Trial, TrialState
from bpsearch.search.budget import MAX_FAILED_STARTS, Budget, Outlook
from bpsearch.search.running.executors import Executor
from bpsearch.search.running.job import Failure, Job, Result
from bpsearch.search.running.ledger import Ledger
from bpsearch.search.space.sampler import PlannedTrial, Sampler

_POLL_SECONDS = 0.1
_LOOKAHEAD = 0.03
"""By the clock, trials are opened ahead of need only while the open ones take under this share of the time."""


@dataclass
class _OpenTrial:
    plan: PlannedTrial
    submitted: int = 0
    results: dict[int, Result] = field(default_factory=dict)
    hopeless: bool = False

    def next_job(self) -> Job | None:
        """A trial that may be pruned holds its other networks back until the first has been judged."""
        awaits_verdict = self.submitted and self.plan.judge and 0 not in self.results
        failed = any(isinstance(result, Failure) for result in self.results.values())
        if awaits_verdict or failed or self.hopeless or self.submitted == len(self.plan.seeds):
            return None
        self.submitted += 1
        return Job(self.plan.params, self.submitted - 1, self.plan.seeds[self.submitted - 1])

    def receive(self, position: int, result: Result) -> None:
        self.results[position] = result
        if position == 0 and self.plan.judge and isinstance(result, TrainedNetwork):
            self.hopeless = self.plan.judge.is_hopeless(result.score.loss)

    def ending(self) -> tuple[TrialState, list[TrainedNetwork], str | None] | None:
        """None while it goes on. Networks after a failed one do not count, whether or not they happened to finish."""
        networks: list[TrainedNetwork] = []
        for position in range(1 if self.hopeless else len(self.plan.seeds)):
            if (result := self.results.get(position)) is None:
                return None
            if isinstance(result, Failure):
                return "failed", networks, f"The network with seed {self.plan.seeds[position]} {result.reason}."
            networks.append(result)
        return "pruned" if self.hopeless else "complete", networks, None


class _Running(NamedTuple):
    trial: _OpenTrial
    position: int
    since: float


class _Workshop:
    """The trials that are open, and their networks in training."""

    def __init__(self, executor: Executor, budget: Budget) -> None:
        self.trials: deque[_OpenTrial] = deque()
        self._running: dict[Future[Result], _Running] = {}
        self._executor, self._budget = executor, budget

    def fill(self) -> None:
        """Idle workers get the earliest trial's networks, so that little is unfinished when time runs out."""
        for trial in self.trials:
            while len(self._running) < self._executor.capacity and (job := trial.next_job()):
                self._running[self._executor.submit(job)] = _Running(trial, job.position, self._budget.elapsed)

    def collect(self, timeout: float) -> None:
        for future in wait(self._running, timeout, FIRST_COMPLETED).done:
            (trial, position, _), result = self._running.pop(future), future.result()
            trial.receive(position, result)
            if isinstance(result, TrainedNetwork):
                self._budget.measure(trial.plan.epoch_work * result.score.epochs, result.wall_seconds)

    def wants_trial(self, window: int) -> bool:
        """By the clock, a trial is chosen as late as keeps the workers busy, so that it can learn from the last."""
        if not self._budget.by_clock:
            return len(self.trials) < window
        workers = max(self._executor.workers, 1)
        open_seconds = sum(self._seconds(trial) * len(trial.plan.seeds) for trial in self.trials) / workers
        if len(self._running) < self._executor.capacity:
            return len(self.trials) < max(window, workers) and not (self.trials and self.trials[0].ending())
        return len(self.trials) < 2 and open_seconds < _LOOKAHEAD * self._budget.seconds

    def outlook(self, n_networks: int) -> Outlook | None:
        workers, now = max(self._executor.workers, 1), self._budget.elapsed
        waits = [max(job.since + self._seconds(job.trial) - now, 0) for job in self._running.values()]
        waits = sorted(waits + [0.0] * (workers - len(waits)))
        return self._budget.outlook(waits[min(n_networks, workers) - 1], math.ceil(n_networks / workers))

    def _seconds(self, trial: _OpenTrial) -> float:
        """For one of its networks, if that does not stop early."""
        return trial.plan.epoch_work * trial.plan.params.epochs / self._budget.speed


def search(
    sampler: Sampler, executor: Executor, ledger: Ledger, budget: Budget, window: int, stop: Stop
) -> Iterator[Trial]:
    """Yields each trial as it is stored, until the budget or the space is used up, or raises `Stopped`."""
    workshop, exhausted = _Workshop(executor, budget), False
    trials = workshop.trials

    def must_go_on() -> bool:
        return not ledger.picks and len(ledger.trials) < MAX_FAILED_STARTS

    while must_go_on() or not budget.is_out_of_time():
        stop.check()
        workshop.collect(timeout=0)
        workshop.fill()
        number = len(ledger.trials) + len(trials)
        if number < budget.trials and not exhausted and workshop.wants_trial(window):
            plan = sampler.ask(number, workshop.outlook(sampler.n_networks))
            trials.extend([_OpenTrial(plan)] if plan else [])
            exhausted = plan is None
        elif not trials:
            return
        elif ending := trials[0].ending():
            stored = ledger.commit(trials.popleft().plan, *ending, budget.elapsed)
            sampler.tell(stored)
            exhausted = exhausted and not budget.by_clock  # A trial that ended early has left time over.
            yield stored
        else:
            workshop.collect(_POLL_SECONDS)


def train_again(trials: Sequence[Trial], executor: Executor, stop: Stop) -> dict[int, list[TrainedNetwork]]:
    """The networks of stored trials, from their seeds. A trial that fails this time is left out."""
    futures = {
        trial.number: [executor.submit(Job(trial.params, each.position, each.seed)) for each in trial.networks]
        for trial in trials
    }
    while wait([future for own in futures.values() for future in own], _POLL_SECONDS).not_done:
        stop.check()
    trained: dict[int, list[TrainedNetwork]] = {}
    for number, own in futures.items():
        networks = [result for future in own if isinstance(result := future.result(), TrainedNetwork)]
        trained |= {number: networks} if len(networks) == len(own) else {}
    return trained
