"""How quickly the service answers while a study runs on every core.

    python benchmarks/service.py [--clients 20] [--seconds 30] [--pause 0]

Starts `bpsearch serve` on loopback, in a temporary folder. Each client asks for the running study's state, asks it to
predict a row, and starts again. Exits with 1 after any error, or a 95th percentile of 100 ms or more.
"""

import argparse
import http.client
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import httpx
import numpy as np

TARGET_MS = 100
START_SECONDS = 180
COLUMNS = [f"x{number}" for number in range(20)]
STUDY = "/api/studies/load"
REQUESTS = {
    "poll": ("GET", STUDY, None),
    "predict": ("POST", f"{STUDY}/predict", json.dumps({"rows": [dict.fromkeys(COLUMNS, 0.5)]}).encode()),
}


@contextmanager
def serving(folder: Path) -> Iterator[httpx.Client]:
    """A client of `bpsearch serve`, which runs on loopback in `folder`."""
    command = [sys.executable, "-m", "bpsearch", "serve", "--port", "0"]
    environment = os.environ | {"BPSEARCH_TOKEN": ""}
    with subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as service:
        try:
            address, _, token = service.stdout.readline().strip().partition("#token=")
            headers = {"Authorization": f"Bearer {token}"}
            with httpx.Client(base_url=address, headers=headers, timeout=START_SECONDS, trust_env=False) as api:
                yield api
        finally:
            service.terminate()


def table() -> bytes:
    inputs, text = np.random.default_rng(0).normal(size=(10_000, len(COLUMNS))), io.BytesIO()
    target = np.sin(inputs[:, 0]) + inputs[:, 1] * inputs[:, 2] > 0
    np.savetxt(text, np.c_[inputs, target], "%.4g", ",", header=",".join([*COLUMNS, "y"]), comments="")
    return text.getvalue()


def start_study(api: httpx.Client) -> None:
    settings = 'name = "load"\ndata.target = "y"\nsearch.time = "1h"'
    api.post("/api/studies", data={"settings": settings}, files={"train": table()}).raise_for_status()
    deadline = time.monotonic() + START_SECONDS
    while not (study := api.get(STUDY).json())["picks"]:
        if study["state"] == "failed" or time.monotonic() > deadline:
            sys.exit(f"The study gave no model: {study}")
        time.sleep(0.2)


def client(port: int, headers: dict[str, str], end: float, pause: float) -> list[tuple[str, float, bool]]:
    """Each request's kind, milliseconds and success. `http.client` takes the least of the cores from the service."""
    timings = []
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        while time.monotonic() < end:
            for kind, request in REQUESTS.items():
                start = time.perf_counter()
                try:
                    connection.request(*request, headers | {"Content-Type": "application/json"})
                    response = connection.getresponse()
                    succeeded = bool(response.read()) and response.status == 200
                except (OSError, http.client.HTTPException):
                    connection.close()
                    succeeded = False
                timings.append((kind, 1000 * (time.perf_counter() - start), succeeded))
            time.sleep(pause)
    return timings


def measure(api: httpx.Client, clients: int, seconds: float, pause: float) -> bool:
    start_study(api)
    headers = {"Authorization": api.headers["Authorization"]}
    before, end = api.get(STUDY).json(), time.monotonic() + seconds
    with ThreadPoolExecutor(clients) as pool:
        futures = [pool.submit(client, api.base_url.port, headers, end, pause) for _ in range(clients)]
    after = api.get(STUDY).json()
    by_kind, errors = defaultdict(list), 0
    for kind, milliseconds, succeeded in (timing for future in futures for timing in future.result()):
        by_kind[kind].append(milliseconds)
        errors += not succeeded
    by_kind["all"] = [value for values in by_kind.values() for value in values]
    print(f"{clients} clients for {seconds:g} s, with pauses of {pause:g} s: {errors} errors")
    print(f"The study is {after['state']}, and stored {after['trials'] - before['trials']} trials meanwhile.")
    print(f"{'':8}{'requests':>9}{'median':>9}{'95th':>9}{'99th':>9}{'longest':>9}  (ms)")
    for kind, values in by_kind.items():
        print(f"{kind:8}{len(values):9,}" + "".join(f"{ms:9.1f}" for ms in np.percentile(values, [50, 95, 99, 100])))
    return not errors and after["state"] == "running" and np.percentile(by_kind["all"], 95) < TARGET_MS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=20)
    parser.add_argument("--seconds", type=float, default=30)
    parser.add_argument("--pause", type=float, default=0, help="seconds that a client waits between its rounds")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder, serving(Path(folder)) as api:
        passed = measure(api, options.clients, options.seconds, options.pause)
    sys.exit(not passed)


if __name__ == "__main__":
    main()
