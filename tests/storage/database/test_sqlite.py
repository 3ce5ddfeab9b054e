import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import PureWindowsPath

import pytest
from processes import command, count_trials, die_after, limit_files, obey_permissions, record
from samples import run, write_study

from bpsearch.model.errors import InputError
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.connection import Database, locate
from bpsearch.storage.database.engines import file_uri
from bpsearch.storage.database.locks import running, study_lock
from bpsearch.storage.database.results import Results


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_clean_exit_leaves_one_file_whatever_its_name(tmp_path, execute):
    name = "odd {name} ?a=%41#é.db"
    run(write_study(tmp_path, database=name))
    assert contents(tmp_path).keys() == {name, "study.toml", "table.csv"}
    assert execute(tmp_path / name, "SELECT count(*) FROM trials") == [(4,)]


def test_the_file_alone_is_whole_even_while_a_dashboard_has_it_open(tmp_path):
    run(write_study(tmp_path, search={"trials": 1}))
    with closing(sqlite3.connect(tmp_path / "results.db")) as dashboard:
        assert dashboard.execute("SELECT count(*) FROM trials").fetchall() == [(1,)]
        run(write_study(tmp_path))
        shutil.copy(tmp_path / "results.db", tmp_path / "copy.db")
    assert record(tmp_path / "copy.db") == record(tmp_path / "results.db")


def test_a_reader_that_never_ends_its_transaction_does_not_hold_up_a_run(tmp_path):
    run(write_study(tmp_path, search={"trials": 1}))
    observer, notes = Observer(), []
    observer.note = notes.append
    with closing(sqlite3.connect(tmp_path / "results.db")) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM leaderboard").fetchall()
        run_study(load_settings(write_study(tmp_path)), observer)
    assert count_trials(tmp_path / "results.db") == 4
    assert "results.db-wal beside it" in notes[-1]


@pytest.mark.parametrize("name", ["table.csv", "study.toml"])
def test_a_users_file_named_as_the_database_is_left_alone(tmp_path, name):
    path = write_study(tmp_path, database=name)
    before = contents(tmp_path)
    with pytest.raises(InputError, match="not a bpsearch database"):
        run(path, restart=True)
    assert contents(tmp_path) == before


def test_a_file_cut_short_is_called_damaged(tmp_path):
    run(write_study(tmp_path, search={"trials": 1}))
    (tmp_path / "cut.db").write_bytes((tmp_path / "results.db").read_bytes()[:10_000])
    with pytest.raises(InputError, match="damaged or cut short"):
        Results(tmp_path / "cut.db")


@pytest.mark.parametrize("locked", [".", "results.db"])
def test_what_is_read_only_can_be_read_and_not_run(tmp_path, locked):
    run(write_study(tmp_path, search={"trials": 1}))
    write_study(tmp_path)
    before = contents(tmp_path)
    (tmp_path / locked).chmod(0o555)
    assert "is read-only" in command(tmp_path, "run", "study.toml", code=2, prepare=obey_permissions)
    assert "is read-only" in command(tmp_path, "delete", "study.toml", "--yes", code=2, prepare=obey_permissions)
    assert "finished" in command(tmp_path, "studies", prepare=obey_permissions)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("index_is_kept", [True, False])
def test_a_killed_study_can_be_read_in_a_read_only_folder(tmp_path, index_is_kept):
    write_study(tmp_path)
    command(tmp_path, "run", "study.toml", code=-9, prepare=partial(die_after, "INSERT INTO trial_params"))
    if not index_is_kept:
        (tmp_path / "results.db-shm").unlink()
    before = contents(tmp_path)
    for path in (*tmp_path.iterdir(), tmp_path):
        path.chmod(0o555)
    (study,) = json.loads(command(tmp_path, "studies", "--json", prepare=obey_permissions))
    assert (study["state"], study["trials"]) == ("interrupted", 1)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("path", "uri"),
    [(r"\\server\share\a b.db", "file:////server/share/a%20b.db"), (r"C:\data\#1.db", "file:///C:/data/%231.db")],
)
def test_a_windows_path_names_no_host(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri


def test_a_reader_who_may_not_write_sees_later_runs(tmp_path):
    database = tmp_path / "results.db"
    run(write_study(tmp_path, search={"trials": 1}))
    database.chmod(0o444)
    with ThreadPoolExecutor(1, initializer=obey_permissions) as other, other.submit(Results, database).result() as seen:
        assert other.submit(seen.studies).result()[0]["trials"] == 1
        database.chmod(0o644)
        command(tmp_path, "run", write_study(tmp_path, search={"trials": 2}))
        database.chmod(0o444)
        assert other.submit(seen.studies).result()[0]["trials"] == 2


def test_a_reader_that_is_suspended_as_it_looks_at_a_lock_does_not_keep_a_run_out(tmp_path):
    with Database(locate(tmp_path / "results.db"), create=True) as database:
        with study_lock(database, "study"):
            (lock,) = tmp_path.glob("*.lock")
        with closing(sqlite3.connect(lock)) as looking:  # A killed run leaves the file behind.
            looking.executescript("BEGIN; PRAGMA schema_version")
            assert not running(database, ["study"])
            with study_lock(database, "study"):
                assert running(database, ["study", "other"]) == {"study"}


def test_a_full_disk_ends_the_run_and_damages_nothing(tmp_path, execute):
    database, search = tmp_path / "results.db", {"trials": 10}
    run(write_study(tmp_path, database="unbroken.db", search=search))
    run(write_study(tmp_path, search={"trials": 1}))
    write_study(tmp_path, search=search)
    printed = command(tmp_path, "run", "study.toml", code=1, prepare=partial(limit_files, 400_000))
    assert "The disk may be full. Finished trials are safe" in printed
    assert 1 < count_trials(database) < 10
    assert execute(database, "PRAGMA integrity_check") == [("ok",)]
    run(tmp_path / "study.toml")
    assert record(database) == record(tmp_path / "unbroken.db")
    assert execute(database, "SELECT count(*) FROM trials") == [(10,)]


def test_an_export_that_does_not_fit_leaves_the_old_file(tmp_path):
    run(write_study(tmp_path, search={"trials": 1}, space={"shapes": [[256, 256]], "epochs": 1}))
    (tmp_path / "model.safetensors").write_text("the old model")
    before = contents(tmp_path)
    limit = partial(limit_files, 100_000)
    assert "may be full" in command(
        tmp_path, "export", "study.toml", "-o", "model.safetensors", "--force", code=1, prepare=limit
    )
    assert contents(tmp_path) == before
