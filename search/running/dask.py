"""Trains networks on a Dask cluster. The data lives in a plugin, which Dask sends once to each worker that joins."""

import asyncio
import logging
import math
import pickle
import sys
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import Any

from threadpoolctl import threadpool_limits

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.model.stop import Stop
from bpsearch.search.running.job import Job, JobRunner, Result, load_kernels

try:
    import dask
    import distributed
except ImportError as error:
    raise InputError('A Dask scheduler needs the extra: pip install ".[dask]" in the bpsearch folder.') from error

_CLOSE_SECONDS = 1
_CENSUS_SECONDS = 0.5
_SPARE_JOBS = 0.5  # For each thread, so that one is ready while a result travels.
_ATTEMPTS = 5  # Dask gives a job up when four workers have died under it, whoever was to blame.


class Cluster:
    def __init__(self, address: str, jobs: JobRunner, note: Callable[[str], None]) -> None:
        self._address, self._note, self._name = address, note, f"bpsearch-{uuid.uuid4().hex}"
        self._threads, self._counted = -1, -math.inf
        with ExitStack() as stack:
            stack.enter_context(_quiet_dask())
            self._client: Any = self._connect()
            stack.callback(self._client.close, timeout=_CLOSE_SECONDS)
            with self._explaining():
                self._check_workers()
                self._client.register_plugin(_Janitor(self._client.id, self._name), self._name)
                self._client.register_plugin(_Trainer(jobs), self._name)
            self._closing = stack.pop_all()

    @property
    def workers(self) -> int:
        if time.monotonic() > self._counted + _CENSUS_SECONDS:
            with self._explaining():
                threads, self._counted = sum(self._client.nthreads().values()), time.monotonic()
            if threads != self._threads:
                self._threads = threads
                self._note(f"Threads on the cluster: {threads}." if threads else "Waiting for a Dask worker to join.")
        return self._threads

    @property
    def capacity(self) -> int:
        return math.ceil(self.workers * (1 + _SPARE_JOBS)) or 1  # That one waits for a worker.

    def submit(self, job: Job) -> Future[Result]:
        return asyncio.run_coroutine_threadsafe(self._train(job), self._client.loop.asyncio_loop)

    def close(self) -> None:
        with suppress(OSError):
            self._closing.close()

    async def _train(self, job: Job) -> Result:
        for _ in range(_ATTEMPTS):
            with self._explaining(), suppress(distributed.KilledWorker):
                # As bytes, since Dask would search a tuple for tasks, and may hand back arrays that are read-only.
                result: Result = pickle.loads(
                    await self._client.submit(_run, self._name, pickle.dumps(job), pure=False)
                )
                return result
        raise BPSearchError(
            f"Workers keep dying while they train a network with units {list(job.params.units)}. They may be short "
            "of memory. Finished trials are safe: see the workers' logs, and run again."
        )

    def _connect(self) -> Any:
        dask.config.update_defaults({"distributed": {"comm": {"timeouts": {"connect": "10s"}}}})
        try:
            return _Client(self._address, set_as_default=False)
        except (OSError, ValueError, TypeError, RuntimeError, ImportError) as error:
            raise InputError(
                f"Cannot reach a Dask scheduler at {self._address}: {str(error).rstrip('.')}. "
                "Check that it is running, that the address is like tls://host:8786, and the TLS settings."
            ) from error

    def _check_workers(self) -> None:
        for worker, outcome in self._client.run(_check_versions, _versions(), on_error="return").items():
            if isinstance(outcome, Exception) and not isinstance(outcome, OSError):  # One that has died does no harm.
                raise InputError(f"The Dask worker {worker} cannot train this study: {outcome}")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except ImportError as error:
            raise InputError(f"Install this version of bpsearch on the Dask scheduler and workers: {error}.") from error
        except Exception as error:
            if self._client.status == "running" and not isinstance(error, OSError | CancelledError):
                raise
            raise BPSearchError(
                f"Lost the Dask scheduler at {self._address}. Finished trials are safe: run again when it is back."
            ) from error


class _Client(distributed.Client):
    def __del__(self) -> None:
        """Dask's own waits at exit, in vain, for a client that failed to connect."""


class _Trainer(distributed.WorkerPlugin):
    """A study's presence on a worker."""

    def __init__(self, jobs: JobRunner) -> None:
        self._versions = _versions()
        self._jobs: JobRunner | bytes = pickle.dumps(jobs)

    def setup(self, worker: Any) -> None:
        self._stop, self._loading = Stop(), threading.Lock()

    def teardown(self, worker: Any) -> None:
        self._stop.set()

    def run(self, job: Job) -> Result:
        with self._loading:  # Here rather than in `setup`, where compiling would keep the worker from answering.
            if isinstance(self._jobs, bytes):
                _check_versions(self._versions)
                self._jobs = pickle.loads(self._jobs)
                load_kernels()
                threadpool_limits(1)
        assert isinstance(self._jobs, JobRunner)
        return self._jobs.run(job, self._stop)


class _Janitor(distributed.SchedulerPlugin):
    """Stops a run's jobs and frees its data when its client goes, even if it was killed."""

    def __init__(self, client: str, name: str) -> None:
        self._client, self._name = client, name

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self._client:
            scheduler.remove_plugin(self._name)
            if self._name in scheduler.worker_plugins:
                scheduler.loop.add_callback(scheduler.unregister_worker_plugin, None, self._name)


def _run(name: str, job: bytes) -> bytes:
    trainer = distributed.get_worker().plugins[name]
    assert isinstance(trainer, _Trainer)
    return pickle.dumps(trainer.run(pickle.loads(job)))


def _versions() -> dict[str, str]:
    libraries = {name: version(name) for name in ("bpsearch", "numpy", "numba", "distributed")}
    return libraries | {"Python": f"{sys.version_info.major}.{sys.version_info.minor}"}


def _check_versions(expected: dict[str, str]) -> None:
    if wrong := [f"{name} {own}, not {expected[name]}" for name, own in _versions().items() if own != expected[name]]:
        raise InputError(f"A worker has {'; '.join(wrong)}. Install the same versions on every machine.")


@contextmanager
def _quiet_dask() -> Iterator[None]:
    """Dask logs tracebacks for the faults that are explained here."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("distributed", "distributed.client"))}
    for logger in levels:
        logger.setLevel(logging.CRITICAL)
    try:
        with warnings.catch_warnings(action="ignore", category=distributed.versions.VersionMismatchWarning):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
