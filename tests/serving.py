"""A real `bpsearch serve` on loopback, for tests."""

import csv
import io
import json
import os
import subprocess
import sys
import time

import httpx
import psutil
import pytest
from samples import QUICK_SPACE, columns

TOKEN = "a-token-for-tests"
PATIENCE = 300
"""Seconds to wait for anything. It only ends a test that has hung."""
ENDLESS = {"trials": 1_000_000}
ON_BOTH_ENGINES = pytest.mark.parametrize("service", ["sqlite", "postgresql"], indirect=True)


def table_bytes(table=None):
    table, text = table or columns(), io.StringIO()
    csv.writer(text).writerows([table.keys(), *zip(*table.values(), strict=True)])
    return text.getvalue().encode()


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return value


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Service(httpx.Client):
    """The process, and a client of its API."""

    def __init__(self, folder, *options, database="results.db", token=TOKEN):
        self.folder, self.database = folder, database
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bpsearch", "serve", database, "--port", "0", *map(str, options)],
            cwd=folder,
            env=os.environ | {"BPSEARCH_TOKEN": token, "XDG_DATA_HOME": str(folder)},
            stdout=subprocess.PIPE,
            text=True,
        )
        self.link = self.process.stdout.readline().strip()
        assert self.link.startswith("http://127.0.0.1:")
        self.address, _, printed = self.link.partition("#token=")
        headers = {"Authorization": f"Bearer {token or printed}"}
        # With no idle connections, none can be closed by the server just as it is used again.
        limits = httpx.Limits(max_keepalive_connections=0)
        super().__init__(
            base_url=f"{self.address}api", headers=headers, timeout=PATIENCE, limits=limits, trust_env=False
        )

    def __exit__(self, *error):
        super().__exit__(*error)
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def submit(self, name, *, data=(), search=(), files=(), status=201, **top):
        """A quick study of the sample table. Returns the answer's JSON."""
        settings = {"name": name, "space": QUICK_SPACE, "data": {"target": "y", **dict(data)}, **top}
        settings["search"] = {"trials": 4, "networks": 2, "workers": 1, **dict(search)}
        files = {"train": ("table.csv", table_bytes()), **dict(files)}
        response = self.post("/studies", data={"settings": json.dumps(settings)}, files=files)
        assert response.status_code == status, response.text
        return response.json()

    def study(self, name):
        return self.get(f"/studies/{name}").raise_for_status().json()

    def wait(self, name, state="finished", trials=0):
        def reached():
            study = self.study(name)
            assert study["state"] in (state, "queued", "running"), study
            return study["state"] == state and study["trials"] >= trials and study

        return wait_for(reached)

    def scores(self, name):
        return {trial["trial"]: trial["score_mean"] for trial in self.get(f"/studies/{name}/leaderboard").json()}

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        """The processes that run studies, which are forked by the service's own child."""
        return [worker for child in psutil.Process(self.process.pid).children() for worker in child.children()]

    def uploads(self):
        return sorted(path for path in self.folder.glob("**/*-uploads/**/*") if path.is_file())
