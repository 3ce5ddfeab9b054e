"""Where networks are trained."""

from concurrent.futures import Future, ThreadPoolExecutor
from typing import Protocol

from bpsearch.model.stop import Stop
from bpsearch.search.running.job import Job, JobRunner, Result


class Executor(Protocol):
    @property
    def workers(self) -> int:
        """How many networks can train at once."""

    @property
    def capacity(self) -> int:
        """How many jobs to keep in flight."""

    def submit(self, job: Job) -> Future[Result]: ...

    def close(self) -> None:
        """Abandons the jobs in flight. May be called again."""


class Threads:
    """The trainer releases the GIL, so threads run side by side on one copy of the data."""

    def __init__(self, jobs: JobRunner, workers: int) -> None:
        self.workers = self.capacity = workers
        self._jobs, self._stop = jobs, Stop()
        self._pool = ThreadPoolExecutor(workers, "bpsearch")

    def submit(self, job: Job) -> Future[Result]:
        return self._pool.submit(self._jobs.run, job, self._stop)

    def close(self) -> None:
        self._stop.set()
        self._pool.shutdown(cancel_futures=True)
