"""What holds on SQLite and PostgreSQL alike."""

import json
import signal
import statistics
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial

import optuna
import pytest
import sqlalchemy as sa
from processes import ENDLESS, Command, command, count_trials, die_after, record, wait_until
from samples import run, write_study

from bpsearch.model.errors import BPSearchError, InputError
from bpsearch.search.picks import leaders
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database import schema
from bpsearch.storage.database.connection import Database, locate
from bpsearch.storage.database.locks import study_lock
from bpsearch.storage.database.results import Results


@contextmanager
def optuna_storage(database):
    storage = optuna.storages.RDBStorage(locate(database).render_as_string(hide_password=False))
    yield storage
    storage.engine.dispose()


def assert_mirrored(database, name="study"):
    with optuna_storage(database) as storage:
        copied = optuna.load_study(study_name=name, storage=storage).trials
    stored = record(database, name)["leaderboard"]
    assert [(t.number, t.state.name.lower(), t.value) for t in copied] == [(row[0], row[1], row[4]) for row in stored]


def states(database):
    with Results(database) as results:
        return {results.study().state, results.studies()[0]["state"]}


def test_any_client_reads_the_views_and_optuna_opens_the_study(tmp_path, database, execute):
    run(write_study(tmp_path, database=database))
    trials = execute(database, "SELECT trial, hidden_layers, units, n_networks, score_mean FROM leaderboard")
    assert sorted(row[0] for row in trials) == [0, 1, 2, 3]
    for trial, layers, units, n_networks, mean in trials:
        scores = execute(database, f"SELECT score FROM networks WHERE study = 'study' AND trial = {trial}")
        assert len(json.loads(units) if isinstance(units, str) else units) == layers
        assert (n_networks, mean) == (len(scores), statistics.fmean(score for (score,) in scores))
    assert execute(database, "SELECT sum(n) FROM (SELECT count(*) AS n FROM leaderboard GROUP BY units) x") == [(4,)]
    assert execute(database, "SELECT count(*) FROM curves") == execute(database, "SELECT sum(epochs) FROM networks")
    picks = execute(database, "SELECT pick FROM picks WHERE test > 0.5 ORDER BY pick")
    assert picks == [("best",), ("ensemble",), ("smallest",)]
    assert execute(database, "SELECT * FROM bp_version") == [(schema.REVISION,)]
    assert execute(database, "SELECT * FROM alembic_version") != [(schema.REVISION,)]
    assert_mirrored(database)


def test_studies_start_at_once_in_a_new_database(tmp_path, database):
    names = ["one", "two", "three"]
    for name in names:
        write_study(tmp_path, file=f"{name}.toml", database=database)
    with ExitStack() as stack:
        for running in [stack.enter_context(Command(tmp_path, "run", f"{name}.toml")) for name in names]:
            assert "Warning: Optuna" not in running.finish()
    assert record(database, "one") == record(database, "two") == record(database, "three")
    for name in names:
        assert_mirrored(database, name)


_CREATE_VIEW = "CREATE VIEW networks", "CREATE OR REPLACE VIEW networks"


@pytest.mark.parametrize("statement", [_CREATE_VIEW, "CREATE TABLE studies", "INSERT INTO trial_params"])
def test_a_kill_halfway_through_a_change_is_mended(tmp_path, database, statement):
    write_study(tmp_path, database=database, search={"trials": 1})
    command(tmp_path, "run", "study.toml", code=-signal.SIGKILL, prepare=partial(die_after, statement))
    for trials in (1, 2):
        run(write_study(tmp_path, database=database, search={"trials": trials}))
    assert_mirrored(database)


def test_many_openers_create_the_tables_once(database, execute):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: Database(locate(database), create=True).close(), range(8)))
    assert execute(database, "SELECT * FROM bp_version") == [(schema.REVISION,)]


def test_a_living_run_holds_its_study_and_a_dead_one_does_not(tmp_path, database):
    path = write_study(tmp_path, database=database, search={"trials": 100_000})
    with Command(tmp_path, "run", path) as first:
        first.wait_until(lambda: count_trials(database) >= 2)
        with pytest.raises(InputError, match="'study' is already running"):
            run(path, restart=True)
        assert "already running" in command(tmp_path, "delete", path, "--yes", code=2)
        assert "Wrote live.safetensors" in command(tmp_path, "export", path, "-o", "live.safetensors")
        assert states(database) == {"running"}
        first.signal(signal.SIGKILL)
        first.finish(-signal.SIGKILL)
    wait_until(lambda: states(database) == {"interrupted"})
    assert "Wrote killed.safetensors" in command(tmp_path, "export", path, "-o", "killed.safetensors")
    wanted = count_trials(database) + 2
    assert run(write_study(tmp_path, database=database, search={"trials": wanted})).state == "finished"
    with Database(locate(database)) as resumed, study_lock(resumed, "study"):  # Before it has stored another trial.
        assert states(database) == {"running"}
    assert count_trials(database) == wanted
    assert_mirrored(database)


def test_a_study_with_no_trial_yet_has_no_model(tmp_path, database):
    path = write_study(tmp_path, database=database, space=ENDLESS)
    with Command(tmp_path, "run", path) as running:
        running.wait_until(lambda: "no model yet" in command(tmp_path, "export", path, "-o", "m.safetensors", code=2))


def test_delete_asks_and_removes_only_that_study(tmp_path, database, execute):
    for name in ("kept", "study"):
        run(write_study(tmp_path, name=name, database=database, search={"trials": 2}))
    kept = record(database, "kept")
    assert "Nothing was deleted" in command(tmp_path, "delete", "study.toml", code=2)
    assert count_trials(database) == 2
    assert "Deleted study 'study' and its 2 trials" in command(tmp_path, "delete", "study.toml", "--yes")
    for table in schema.metadata.tables.values():
        if "study_id" in table.c:
            assert execute(database, f"SELECT DISTINCT study_id FROM {table.name}") == [(1,)]
    assert execute(database, "SELECT study_name FROM studies") == [("kept",)]
    assert record(database, "kept") == kept


def test_a_long_study_keeps_only_the_weights_that_it_needs(tmp_path, database, execute, monkeypatch):
    monkeypatch.setattr(leaders, "SMALL_STUDY_TRIALS", 5)
    run(write_study(tmp_path, database=database, search={"trials": 24, "sampler": "random", "prune": False}))
    kept = {trial for (trial,) in execute(database, "SELECT trial FROM bp_weights")}
    with Results(database) as results:
        study = results.study()
        needed = study.leaderboard(sort="loss")[: leaders.LEADING] + study.leaderboard(front=True)
        assert {row["trial"] for row in needed} <= kept < set(range(24))
        for name, pick in study.picks().items():
            assert study.model(name).n_parameters == pick["n_parameters"]
        with pytest.raises(InputError, match="has no stored weights"):
            study.model(trial=min(set(range(24)) - kept))
        with pytest.raises(BPSearchError, match=r"(?i)foreign key"), results.database.writing() as connection:
            connection.execute(schema.weights.delete())


def test_the_mirror_can_be_deleted_during_a_run_and_is_mended_by_the_next(tmp_path, database, execute):
    notes = []

    class Meddler(Observer):
        note = staticmethod(notes.append)

        def stored(self, trial, picks):
            if trial.number == 1:
                with optuna_storage(database) as storage:
                    optuna.delete_study(study_name="study", storage=storage)
                    optuna.create_study(study_name="theirs", storage=storage)

    path = write_study(tmp_path, database=database)
    run_study(load_settings(path), Meddler())
    assert execute(database, "SELECT count(*) FROM trials") == [(0,)]
    assert count_trials(database) == 4
    assert sum("Optuna's copy" in note for note in notes) == 1
    run(path)
    assert_mirrored(database)
    run(write_study(tmp_path, database=database, search={"metric": "log_loss"}), restart=True)
    assert_mirrored(database)
    with optuna_storage(database) as storage:
        assert optuna.load_study(study_name="study", storage=storage).direction.name == "MINIMIZE"


def test_a_study_run_with_optuna_itself_is_left_alone(tmp_path, database, execute):
    with optuna_storage(database) as storage:
        optuna.create_study(study_name="study", storage=storage).optimize(lambda _: 7.0, 1)
    with pytest.raises(InputError, match="holds an Optuna study 'study'"):
        run(write_study(tmp_path, database=database), restart=True)
    run(write_study(tmp_path, name="other", database=database, search={"trials": 1}))
    assert (7.0,) in execute(database, "SELECT value FROM trial_values")


@pytest.mark.parametrize(
    ("table", "row", "message"),
    [("trials (name text)", "'mine'", "not a bpsearch database"), ("bp_version (version_num text)", "'9999'", "newer")],
)
def test_another_programs_database_or_a_newer_one_is_left_alone(tmp_path, database, execute, table, row, message):
    name = table.split()[0]
    execute(database, f"CREATE TABLE {table}")
    execute(database, f"INSERT INTO {name} VALUES ({row})")
    for create in (True, False):
        with pytest.raises(InputError, match=message):
            Database(locate(database), create=create)
    assert sa.inspect(sa.create_engine(locate(database), poolclass=sa.NullPool)).get_table_names() == [name]


def test_query_reads_and_does_nothing_else(tmp_path, database):
    run(write_study(tmp_path, database=database, search={"trials": 2}))
    before, file = record(database), tmp_path / "made"
    refused = [
        "DELETE FROM bp_studies",
        "COMMIT; DELETE FROM bp_studies",
        "SELECT 1; COMMIT; DELETE FROM bp_studies",
        "WITH gone AS (DELETE FROM bp_studies RETURNING 1) SELECT * FROM gone",
        "SELECT * INTO copied FROM picks",
        "CREATE TEMP TABLE copied AS SELECT 1",
        "DROP VIEW picks",
        "SET TRANSACTION READ WRITE",
        "PRAGMA journal_mode = DELETE",
        f"ATTACH '{file}' AS other",
        f"VACUUM INTO '{file}'",
        f"COPY bp_picks TO '{file}'",
        "",
    ]
    with Results(database) as results:
        for sql in refused:
            with pytest.raises(InputError, match="one statement that only reads"):
                results.query(sql)
        sql = "SELECT avg(trial) AS a, count(*) AS a FROM leaderboard WHERE study LIKE 's%' AND ':x' <> '?';"
        assert json.dumps(results.query(sql)) == '[{"a": 0.5, "a_2": 2}]'
    assert record(database) == before
    assert not file.exists()


def test_a_studys_query_sees_that_study_alone(tmp_path, database):
    for name, trials in ("one", 1), ("it's 100%", 2):
        study = run(write_study(tmp_path, name=name, database=database, search={"trials": trials}))
    sql = "WITH t AS (SELECT trial FROM leaderboard WHERE state LIKE '%') SELECT * FROM t ORDER BY trial DESC;"
    assert study.query(sql) == [{"trial": 1}, {"trial": 0}]
    for view in schema.VIEWS:
        assert study.query(f"SELECT DISTINCT study FROM {view} -- a comment") == [{"study": "it's 100%"}]
    with pytest.raises(InputError, match="only reads"):
        study.query("DELETE FROM bp_picks")
