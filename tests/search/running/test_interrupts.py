import os
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa
from processes import ENDLESS, PATIENCE, Command, command, count_trials, record
from samples import run, write_study

from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.results import Results

SIGNALS = [signal.SIGINT, signal.SIGTERM]


def interrupt_on(cue, number, folder, *options, **environment):
    """Signals a fresh interpreter when it prints `cue`, and returns what it printed afterwards."""
    arguments = [sys.executable, *options, "-m", "bpsearch", "run", write_study(folder, space=ENDLESS)]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True, env=os.environ | environment) as process:
        try:
            assert any(cue in line for line in process.stderr)
            process.send_signal(number)
            printed = process.stderr.read()
            assert process.wait(PATIENCE) == 130, printed
        finally:
            process.kill()
    assert "Traceback" not in printed
    return printed


@pytest.mark.parametrize(("module", "number"), [("typer", signal.SIGTERM), ("numpy", signal.SIGINT)])
def test_a_signal_among_the_imports_is_quiet(tmp_path, module, number):
    interrupt_on(module, number, tmp_path, "-X", "importtime")


def test_ctrl_c_while_compiling_is_quiet(tmp_path):
    printed = interrupt_on("Compiling", signal.SIGINT, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert "no model yet" in printed


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_leaves_picks_to_export(tmp_path, number):
    path = write_study(tmp_path, search={"trials": 100_000})
    with Command(tmp_path, "run", path) as running:
        running.wait_until(lambda: "trial 0" in running.output)
        running.signal(number)
        assert "Interrupted. The picks so far can be exported." in running.finish(130)
    assert "Wrote" in command(tmp_path, "export", path, "-o", "model.safetensors", "--pick", "ensemble")


def test_the_time_budget_waits_for_a_first_trial_and_ctrl_c_does_not(tmp_path):
    assert run(write_study(tmp_path, name="brief", search={"trials": None, "time": 1e-6})).state == "finished"
    assert count_trials(tmp_path / "results.db", "brief") == 1
    with Command(tmp_path, "run", write_study(tmp_path, search={"time": 1e-6}, space=ENDLESS)) as running:
        with Results(tmp_path / "results.db") as results:
            running.wait_until(lambda: len(results.studies()) == 2)
        running.signal(signal.SIGINT)
        assert "no model yet" in running.finish(130)


@pytest.mark.parametrize("by", ["time", "signal"])
def test_a_network_that_would_train_for_hours_is_abandoned(tmp_path, by):
    class Impatient(Observer):
        def started(self, trials, picks, budget):
            self.budget = budget

        def stored(self, trial, picks):
            if by == "signal":
                signal.raise_signal(signal.SIGINT)
            else:
                self.budget.seconds = self.budget.elapsed

    search = {"sampler": "grid", "networks": 1, "workers": 2}
    settings = load_settings(
        write_study(
            tmp_path, recipe="textbook", search=search, space=ENDLESS | {"epochs": [1, 10**6], "stopping": "none"}
        )
    )
    with raising_keyboard_interrupt(by == "signal"):
        run_study(settings, Impatient())
    with Results(settings.database) as results:
        study = results.study()
        assert (study.state, len(study.leaderboard())) == ("finished" if by == "time" else "interrupted", 1)
        assert study.model().origin["trial"] == 0


@pytest.mark.parametrize("statement", ["INSERT INTO bp_networks", "DELETE FROM bp_weights", "INSERT INTO trial_params"])
def test_ctrl_c_within_a_commit_lets_it_end(tmp_path, statement):
    def interrupt(connection, cursor, sql, *_):
        if sql.startswith(statement):
            signal.raise_signal(signal.SIGINT)

    run(write_study(tmp_path, database="unbroken.db", search={"trials": 2}))
    path = write_study(tmp_path, search={"trials": 2})
    sa.event.listen(sa.Engine, "after_cursor_execute", interrupt)
    try:
        with raising_keyboard_interrupt():
            run(path)
    finally:
        sa.event.remove(sa.Engine, "after_cursor_execute", interrupt)
    assert count_trials(tmp_path / "results.db") == 1
    run(path)
    assert record(tmp_path / "results.db") == record(tmp_path / "unbroken.db")


def test_ctrl_c_before_a_further_trial_keeps_the_finished_picks(tmp_path):
    class Impatient(Observer):
        def started(self, trials, picks, budget):
            signal.raise_signal(signal.SIGINT)

    before = run(write_study(tmp_path, search={"trials": 2, "refit": True})).picks()
    assert before["best"]["refit"]
    path = write_study(tmp_path, search={"trials": 3, "refit": True})
    with raising_keyboard_interrupt():
        run_study(load_settings(path), Impatient())
    with Results(tmp_path / "results.db") as results:
        assert results.study().picks() == before
    assert len(run(path).leaderboard()) == 3


def test_ctrl_c_ends_a_run_that_is_waiting_for_a_locked_database(tmp_path):
    with Command(tmp_path, "run", write_study(tmp_path, search={"trials": 100_000})) as running:
        running.wait_until(lambda: "trial 0" in running.output)
        with closing(sqlite3.connect(tmp_path / "results.db", timeout=PATIENCE)) as other:
            other.execute("BEGIN IMMEDIATE")
            running.signal(signal.SIGINT)
            assert "Another program" not in running.finish(130)


@contextmanager
def raising_keyboard_interrupt(expected=True):
    """A test run that was started in the background has Ctrl-C turned off."""
    before, raised = signal.signal(signal.SIGINT, signal.default_int_handler), False
    try:
        yield
    except KeyboardInterrupt:
        raised = True
    finally:
        signal.signal(signal.SIGINT, before)
    assert raised == expected
