"""A Dask scheduler and workers that listen on loopback only."""

import asyncio
import os
import signal
import sys

import dask
import distributed

_LOOPBACK = {"host": "127.0.0.1", "protocol": "tls", "dashboard": False, "dashboard_address": "127.0.0.1:0"}


def use_tls(folder):
    pair = {"cert": str(folder / "cert.pem"), "key": str(folder / "key.pem")}
    tls = {"ca-file": pair["cert"], "scheduler": pair, "worker": pair, "client": pair}
    settings = {f"distributed.comm.tls.{key}": value for key, value in tls.items()}
    return dask.config.set({"distributed.comm.require-encryption": True, **settings})


def serve_scheduler():
    asyncio.run(_serve(lambda: distributed.Scheduler(port=0, **_LOOPBACK)))


def serve_worker(address, threads=1, dies_after=None, packages=None):
    """It is killed as it starts a job, having done `dies_after`. The folder `packages` shadows the install."""

    class Mortal(distributed.WorkerPlugin):
        def setup(self, worker):
            self.worker = worker

        def transition(self, key, start, finish, **_):
            if finish == "executing" and self.worker.state.executed_count == dies_after:
                os.kill(os.getpid(), signal.SIGKILL)

    if packages:
        sys.path.insert(0, str(packages))
    options = {"nthreads": threads, "local_directory": ".", "memory_limit": 0, "plugins": [Mortal()]}
    asyncio.run(_serve(lambda: distributed.Worker(address, **options, **_LOOPBACK)))


async def _serve(create):
    async with create() as server:
        print("Serving at", server.address, flush=True)
        await server.finished()
