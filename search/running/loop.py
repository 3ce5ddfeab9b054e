"""The ask/tell loop. Networks finish in any order; trials are asked for and stored in number order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass, field

from bpsearch.model.stop import Stop
from bpsearch.model.study.trial import TrainedNetwork, Trial, TrialState
from bpsearch.search.running.budget import Budget
from bpsearch.search.running.executors import Executor
from bpsearch.search.running.job import Failure, Job, Result
from bpsearch.search.running.ledger import Ledger
from bpsearch.search.settings.keys import SearchSettings
from bpsearch.search.space.sampler import PlannedTrial, Sampler

_POLL_SECONDS = 0.1


@dataclass
class _OpenTrial:
    plan: PlannedTrial
    seeds: list[int]
    submitted: int = 0
    results: dict[int, Result] = field(default_factory=dict)
    hopeless: bool = False

    def next_job(self) -> Job | None:
        """A trial that may be pruned holds its other networks back until the first has been judged."""
        awaits_verdict = self.submitted and self.plan.judge and 0 not in self.results
        failed = any(isinstance(result, Failure) for result in self.results.values())
        if awaits_verdict or failed or self.hopeless or self.submitted == len(self.seeds):
            return None
        self.submitted += 1
        return Job(self.plan.params, self.submitted - 1, self.seeds[self.submitted - 1])

    def receive(self, position: int, result: Result) -> None:
        self.results[position] = result
        if position == 0 and isinstance(result, TrainedNetwork):
            self.hopeless = self.plan.is_hopeless(result.score.loss)

    def ending(self) -> tuple[TrialState, list[TrainedNetwork], str | None] | None:
        """None while it goes on. Networks after a failed one do not count, whether or not they happened to finish."""
        networks: list[TrainedNetwork] = []
        for position in range(1 if self.hopeless else len(self.seeds)):
            if (result := self.results.get(position)) is None:
                return None
            if isinstance(result, Failure):
                return "failed", networks, f"The network with seed {self.seeds[position]} {result.reason}."
            networks.append(result)
        return "pruned" if self.hopeless else "complete", networks, None


def search(
    settings: SearchSettings, sampler: Sampler, executor: Executor, ledger: Ledger, budget: Budget, stop: Stop
) -> Iterator[Trial]:
    """Yields each trial as it is stored, until the budget or the space is used up, or raises `Stopped`."""
    trials: deque[_OpenTrial] = deque()
    running: dict[Future[Result], tuple[_OpenTrial, int]] = {}
    exhausted = False

    def fill() -> None:
        """Idle workers get the earliest trial's networks, so that little is unfinished when time runs out."""
        for trial in trials:
            while len(running) < executor.capacity and (job := trial.next_job()):
                running[executor.submit(job)] = trial, job.position

    while not budget.is_out_of_time(ledger):
        stop.check()
        fill()
        number = len(ledger.trials) + len(trials)
        if len(trials) < settings.window and number < budget.trials and not exhausted:
            if plan := sampler.ask(number):
                trials.append(_OpenTrial(plan, plan.network_seeds(settings.networks)))
            exhausted = plan is None
        elif not trials:
            return
        elif ending := trials[0].ending():
            stored = ledger.commit(trials.popleft().plan, *ending, budget.elapsed)
            sampler.tell(stored)
            yield stored
        else:
            wait(running, _POLL_SECONDS, FIRST_COMPLETED)
        for future in [future for future in running if future.done()]:
            trial, position = running.pop(future)
            trial.receive(position, future.result())
