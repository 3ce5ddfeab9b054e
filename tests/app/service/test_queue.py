import io
import json
import signal
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from samples import columns, run, write_study
from serving import ENDLESS, ON_BOTH_ENGINES, PATIENCE, Service, has_ended, table_bytes, wait_for

from bpsearch.service.lifecycle import Lifecycle
from bpsearch.service.limits import Limits
from bpsearch.service.uploads import Upload, uploads_folder
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database, locate
from bpsearch.storage.database.queue import Queue


@ON_BOTH_ENGINES
def test_cancel_keeps_the_trials_and_resume_goes_on(service):
    service.submit("first", search=ENDLESS)
    service.submit("second")
    service.wait("first", "running", trials=1)
    assert service.study("second")["state"] == "queued"
    assert service.get("/studies/second/model").status_code == 409
    (worker,) = service.workers()
    assert worker.nice() == min(psutil.Process().nice() + 10, 19)

    cancelled = service.post("/studies/first/cancel").json()
    assert cancelled["state"] == "cancelled" and has_ended(worker)
    assert service.get("/studies/first/model").status_code == 200
    kept = service.scores("first")
    service.wait("second")

    service.post("/studies/first/resume", json={"trials": len(kept) + 2}).raise_for_status()
    assert service.wait("first")["trials"] == len(kept) + 2
    assert kept.items() < service.scores("first").items()


@ON_BOTH_ENGINES
def test_a_killed_study_fails_alone(service):
    service.submit("victim", search=ENDLESS)
    service.submit("next")
    service.wait("victim", "running", trials=1)
    (worker,) = service.workers()
    worker.kill()
    assert "killed, most likely for want of memory" in service.wait("victim", "failed")["reason"]
    service.wait("next")
    resumed = service.post("/studies/victim/resume").json()
    assert resumed["state"] in ("queued", "running") and resumed["reason"] is None


@ON_BOTH_ENGINES
def test_a_retrained_study_inherits_its_settings_and_test_table(service):
    held = {"test": ("held.csv", table_bytes(columns(n=50, seed=1)))}
    service.submit("march", data={"ignore": "town"}, search={"trials": 2}, files=held)
    service.wait("march")
    files = {"table": ("april.csv", table_bytes(columns(n=300, seed=2)))}
    assert service.post("/studies/march/retrain", data={"name": "march"}, files=files).status_code == 409
    queued = service.post("/studies/march/retrain", files=files).json()
    assert (queued["study"], queued["parent"], queued["data"]["ignored"]) == ("april", "march", ["town"])
    april = service.wait("april")
    assert april["trials"] <= 2 and april["comparison"]["rows"] == 50
    assert april["comparison"]["picks"]["best"]["old"] == service.study("march")["test"]
    service.delete("/studies/march")
    service.post("/studies/april/resume", json={"trials": 3}).raise_for_status()
    assert service.wait("april")["trials"] == 3


@ON_BOTH_ENGINES
def test_a_refused_or_cancelled_shrinking_leaves_the_study_finished(service):
    before = service.study("done")["picks"]
    for body, key in ({"max_size": "tiny"}, "max_size"), ({"max_size": "4kB", "time": "1h"}, "time"):
        assert service.post("/studies/done/shrink", json=body).json()["key"] == key
    service.post("/studies/done/shrink", json={"max_size": 10}).raise_for_status()
    assert service.wait("done")["reason"].startswith("It was not shrunk. No model fits in 10 bytes")
    service.submit("first", search=ENDLESS)
    assert service.post("/studies/done/shrink", json={"max_size": "4kB"}).json()["shrinking"]
    after = service.post("/studies/done/cancel").json()
    assert (after["state"], after["shrinking"], after["reason"], after["picks"]) == ("finished", False, None, before)


def test_studies_go_on_after_the_service_is_stopped_or_killed(tmp_path):
    trials, left_over = 0, tmp_path / "results.db-uploads" / f"upload-{'0' * 32}"
    for how in (signal.SIGTERM, signal.SIGKILL):
        with Service(tmp_path) as service:
            if not trials:
                service.submit("running", search=ENDLESS)
                service.submit("queued")
                left_over.touch()
            trials = service.study("running")["trials"]
            trials = service.wait("running", "running", trials + 1)["trials"]
            descendants = service.descendants()
            service.process.send_signal(how)
            service.process.wait(PATIENCE)
            for process in descendants:
                wait_for(lambda process=process: has_ended(process))

    with Service(tmp_path) as service:
        service.wait("running", "running", service.study("running")["trials"] + 1)
        assert service.study("queued")["state"] == "queued"
        service.post("/studies/running/cancel")
        service.wait("queued")
        scores = service.scores("running")
    assert not left_over.exists()
    unbroken = run(write_study(tmp_path, database="unbroken.db", search={"trials": len(scores)}))
    assert scores == {trial["trial"]: trial["score_mean"] for trial in unbroken.leaderboard()}


def test_a_trial_that_outlasts_the_limit_is_stopped(tmp_path):
    stated = {"data": {"target": "y"}, "space": {"epochs": 100_000, "shapes": [[512, 512]]}, "recipe": "textbook"}
    with Database(locate(tmp_path / "results.db"), create=True) as database:
        queue = Queue(database)
        with closing(Lifecycle(database, queue, Limits(seconds=1, overtime=0))) as lifecycle:
            name = lifecycle.submit(json.dumps(stated), {"train": Upload("slow.csv", io.BytesIO(table_bytes()))})
            wait_for(lambda: not queue.pending())
        entry = queue.entries()[name]
    assert (name, entry.state) == ("slow", "failed")
    assert entry.reason == "It was stopped after 1 s, which is past this service's time limit."


def test_a_failed_database_answers_503(tmp_path):
    with Service(tmp_path) as service, closing(sqlite3.connect(tmp_path / "results.db")) as other:
        other.execute(f"DROP TABLE {schema.queue.name}")
        assert "database failed" in service.submit("late", status=503)["detail"]


def test_a_servers_uploads_have_a_fixed_place(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("PGPORT", "5433")
    for url, name in ("me:secret@db:5432/runs", "db-5432-runs"), ("/runs?host=/run/pg", "%2Frun%2Fpg-5433-runs"):
        assert uploads_folder(locate(f"postgresql://{url}")) == tmp_path / "bpsearch" / f"{name}-uploads"


def test_it_leaves_no_temporary_files(tmp_path, monkeypatch):
    with TemporaryDirectory() as temporary:  # A socket's path must be short.
        monkeypatch.setenv("TMPDIR", temporary)
        with Service(tmp_path) as service:
            service.post("/preview", files={"train": ("table.csv", table_bytes())}).raise_for_status()
            assert list(Path(temporary).glob("pymp-*"))
        assert not list(Path(temporary).iterdir())
