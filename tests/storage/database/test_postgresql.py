import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import sqlalchemy as sa
from processes import command, count_trials, hide, record
from samples import columns, run, write_csv, write_study

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.service.uploads import Uploads
from bpsearch.storage.database.connection import Database, locate
from bpsearch.storage.database.locks import running, study_lock
from bpsearch.storage.database.queue import Entry, Queue
from bpsearch.storage.database.results import Results


def test_a_run_that_loses_its_lock_stops_and_resumes_to_sqlites_result(tmp_path, new_database, execute):
    database = new_database()

    class Outage(Observer):
        def stored(self, trial, picks):
            holders = "pg_locks JOIN pg_database d ON database = d.oid AND datname = current_database()"
            execute(database, f"SELECT pg_terminate_backend(pid, 60000) FROM {holders} WHERE locktype = 'advisory'")

    path = write_study(tmp_path, database=database)
    with pytest.raises(BPSearchError, match=r"Lost the connection .* Finished trials are safe"):
        run_study(load_settings(path), Outage())
    assert count_trials(database) == 1
    run(path)
    run(write_study(tmp_path))
    on_server, on_file = record(database), record(tmp_path / "results.db")
    assert [row[:-1] for row in on_server.pop("leaderboard")] == [row[:-1] for row in on_file.pop("leaderboard")]
    assert on_server == on_file


@pytest.mark.parametrize("place", ["url", "query", "environment"])
def test_the_password_is_never_printed_or_stored(tmp_path, new_database, execute, place):
    url = sa.make_url(database := new_database())
    bare = database.replace(f":{url.password}", "")
    stated = {"url": database, "query": f"{bare}?password={url.password}", "environment": bare}[place]
    prepare = partial(os.putenv, "PGPASSWORD", url.password) if place == "environment" else None
    write_study(tmp_path, database=stated, search={"trials": 1})
    printed = command(tmp_path, "run", "study.toml", prepare=prepare)
    printed += command(tmp_path, "leaderboard", stated, "--study", "other", code=2, prepare=prepare)
    assert f"{bare} has no study 'other'" in printed
    assert url.password not in printed + str(execute(database, "SELECT * FROM bp_studies"))


@pytest.mark.parametrize(
    ("password", "message"), [("hunter2", "password authentication failed"), ("a@hunter2", "not a valid URL")]
)
def test_a_wrong_password_is_explained_and_not_repeated(server, password, message):
    with pytest.raises(InputError, match=message) as raised:
        Results(f"postgresql://tester:{password}@127.0.0.1:{sa.make_url(server).port}/postgres")
    assert "hunter2" not in str(raised.value)


def test_a_superusers_query_runs_without_those_powers(tmp_path, new_database):
    run(write_study(tmp_path, database=(database := new_database()), search={"trials": 1}))
    with Results(database) as results, pytest.raises(InputError, match="permission denied for function lo_export"):
        results.query(f"SELECT lo_export(1, '{tmp_path / 'made'}')")


def test_the_missing_extra_is_named(tmp_path, server):
    printed = command(tmp_path, "studies", f"{server}/postgres", code=2, prepare=partial(hide, "psycopg"))
    assert 'pip install ".[postgresql]"' in printed


def test_the_servers_own_defaults_change_nothing(tmp_path, server, execute):
    """A server that was set up under the C locale has no encoding, and some hosts round every number that they send."""
    execute(f"{server}/postgres", "CREATE DATABASE odd ENCODING 'SQL_ASCII' TEMPLATE template0")
    for default in ("extra_float_digits = 0", "default_transaction_isolation = serializable"):
        execute(f"{server}/postgres", f"ALTER DATABASE odd SET {default}")
    database = f"{server}/odd"
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: Database(locate(database), create=True).close(), range(4)))
    for place in (database, None):
        run(write_study(tmp_path, name="größe", database=place, search={"trials": 1}))
    on_server, on_file = record(database, "größe"), record(tmp_path / "results.db", "größe")
    assert on_server["networks"] == on_file["networks"] != []
    assert execute(f"{database}?client_encoding=utf8", "SELECT count(*) FROM trials") == [(1,)]


def test_a_database_in_a_narrow_encoding_takes_any_category(tmp_path, server, execute):
    execute(f"{server}/postgres", "CREATE DATABASE western ENCODING 'WIN1252' TEMPLATE template0")
    table, database = columns(), f"{server}/western"
    table["miejscowość"] = [colour.replace("red", "Łódź") for colour in table.pop("colour")]
    write_csv(tmp_path / "table.csv", table)
    study = run(write_study(tmp_path, database=database, search={"trials": 1}))
    assert "Łódź" in study.model().encoders[0].categories[1].names
    with Results(database) as results:
        assert results.studies()[0]["metric"] == "accuracy"
        queue = Queue(results.database)
        queue.put(Entry("queued", {"target": "miejscowość"}, {}))
        queue.move("queued", "failed", "No Łódź.")
        assert queue.entries()["queued"].state == "failed"
    with pytest.raises(InputError, match="cannot hold the study's name"):
        run(write_study(tmp_path, name="Łódź", database=database))


def test_a_lock_outlasts_the_servers_patience_with_idle_sessions(new_database):
    url = locate(f"{new_database()}?options=-c idle_session_timeout=60s")
    with Database(url, create=True) as database, study_lock(database, "study"), database.writing() as connection:
        assert connection.exec_driver_sql("SHOW idle_session_timeout").scalar() == "0"


def test_each_schema_has_its_own_studies_and_uploads(tmp_path, monkeypatch, new_database, execute):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    address = new_database()
    execute(address, "CREATE SCHEMA one; CREATE SCHEMA two")
    one, two = (Database(locate(f"{address}?options=-c search_path={name}"), create=True) for name in ("one", "two"))
    with one, two, study_lock(one, "study"):
        assert Uploads(one).folder != Uploads(two).folder
        assert not running(two, ["study"])
        with study_lock(two, "study"):
            assert running(two, ["study", "other"]) == {"study"}
