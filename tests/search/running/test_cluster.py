"""A real scheduler and workers, each a process of its own, on loopback and with the TLS settings of the docs."""

import signal
import socket
import subprocess
from contextlib import ExitStack
from functools import partial
from importlib.metadata import version

import dask
import distributed
import pytest
from processes import ENDLESS, Background, Command, command, count_trials, hide, record, wait_until
from samples import run, write_study
from servers import serve_scheduler, serve_worker, use_tls

from bpsearch.model.errors import InputError

SEARCH = {"trials": 8, "networks": 3}


class Cluster:
    def __init__(self, folder, stack, tls):
        self.tls, self._stack, self._folder = tls, stack, folder
        self.scheduler = stack.enter_context(Background(folder, serve_scheduler, prepare=tls))
        self.scheduler.wait_until(lambda: "Serving at " in self.scheduler.output)
        self.address = self.scheduler.output.partition("Serving at ")[2].split()[0]
        self.client = stack.enter_context(distributed.Client(self.address, set_as_default=False))

    def add_worker(self, **options):
        serve = partial(serve_worker, self.address, **options)
        worker = self._stack.enter_context(Background(self._folder, serve, prepare=self.tls))
        worker.wait_until(lambda: "dies_after" in options or "Serving at " in worker.output)
        return worker

    def run(self, path):
        return Command(path.parent, "run", path, "--scheduler", self.address, prepare=self.tls)

    def busy_threads(self):
        return sum(self.client.run(lambda dask_worker: len(dask_worker.active_threads)).values())

    def copies_of_data(self):
        plugins = self.client.run(lambda dask_worker: list(dask_worker.plugins))
        return [sum(name.startswith("bpsearch") for name in names) for names in plugins.values()]


@pytest.fixture
def cluster(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=dask"
    subprocess.run([*request.split(), "-keyout", "key.pem", "-out", "cert.pem"], cwd=folder, check=True)
    with use_tls(folder), dask.config.set({"distributed.comm.timeouts.connect": "300s"}), ExitStack() as stack:
        yield Cluster(folder, stack, partial(use_tls, folder))


@pytest.fixture(scope="module")
def on_threads(tmp_path_factory):
    folder = tmp_path_factory.mktemp("threads")
    run(write_study(folder, search=SEARCH))
    return record(folder / "results.db")


def test_a_cluster_gives_the_result_of_threads(tmp_path, cluster, on_threads):
    cluster.add_worker()
    cluster.add_worker(threads=2)
    run(write_study(tmp_path, search=SEARCH), scheduler=cluster.address)
    assert record(tmp_path / "results.db") == on_threads
    assert all(cluster.client.run(lambda dask_worker: dask_worker.state.executed_count).values())
    wait_until(lambda: cluster.copies_of_data() == [0, 0])


def test_a_study_waits_for_workers_and_outlives_them_all(tmp_path, cluster, on_threads):
    with cluster.run(write_study(tmp_path, search=SEARCH)) as running:
        running.wait_until(lambda: "Waiting for a Dask worker" in running.output)
        # The first job sees more deaths than Dask itself allows.
        for jobs in (0, 0, 0, 0, 7):
            cluster.add_worker(dies_after=jobs).finish(-signal.SIGKILL)
        assert count_trials(tmp_path / "results.db") < SEARCH["trials"]
        cluster.add_worker()
        running.finish()
    assert record(tmp_path / "results.db") == on_threads


def test_jobs_and_data_leave_the_workers_however_a_run_ends(tmp_path, cluster):
    cluster.add_worker()
    path = write_study(tmp_path, space=ENDLESS)
    for number, code in [(signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)]:
        with cluster.run(path) as running:
            running.wait_until(cluster.busy_threads)
            assert cluster.copies_of_data() == [1]
            running.signal(number)
            running.finish(code)
        wait_until(lambda: (cluster.busy_threads(), cluster.copies_of_data()) == (0, [0]))
    with cluster.run(path) as running:
        running.wait_until(cluster.busy_threads)
        cluster.client.close()
        cluster.scheduler.signal(signal.SIGKILL)
        assert "Lost the Dask scheduler" in running.finish(1)


def test_a_worker_with_other_versions_is_refused_whenever_it_joins(tmp_path, cluster):
    (tmp_path / "bpsearch-0.0.1.dist-info").mkdir()
    (tmp_path / "bpsearch-0.0.1.dist-info" / "METADATA").write_text("Name: bpsearch\nVersion: 0.0.1\n")
    path, message = write_study(tmp_path), f"bpsearch 0.0.1, not {version('bpsearch')}"
    with cluster.run(path) as running:
        running.wait_until(lambda: "Waiting for a Dask worker" in running.output)
        cluster.add_worker(packages=tmp_path)
        assert message in running.finish(2)
    with pytest.raises(InputError, match=message):
        run(path, scheduler=cluster.address)
    assert count_trials(tmp_path / "results.db") == 0


def test_a_scheduler_that_cannot_be_reached_is_a_clear_error(tmp_path):
    path = write_study(tmp_path)
    with socket.socket() as deaf, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        deaf.bind(("127.0.0.1", 0))
        port = deaf.getsockname()[1]
        for address in (f"tcp://127.0.0.1:{port}", f"tls://127.0.0.1:{port}", "tcp://127.0.0.1:port", ""):
            with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
                run(path, scheduler=address)
    assert sorted(file.name for file in tmp_path.iterdir()) == ["study.toml", "table.csv"]


def test_the_missing_extra_is_named(tmp_path):
    arguments = "run", write_study(tmp_path), "--scheduler", "tcp://127.0.0.1:1"
    assert 'pip install ".[dask]"' in command(tmp_path, *arguments, code=2, prepare=partial(hide, "distributed"))
