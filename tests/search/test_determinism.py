import gc
import subprocess
import sys
from pathlib import Path

import optuna
import pytest
from processes import record
from samples import QUICK_SPACE, run, write_study

from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings


def outcome(folder, name, task="binary", space=QUICK_SPACE, seed=0, **search):
    run(write_study(folder, task, database=f"{name}.db", search=search, space=space, seed=seed))
    return record(folder / f"{name}.db")


@pytest.mark.parametrize(("task", "sampler"), [("regression", "tpe"), ("multiclass", "random")])
def test_workers_and_a_raised_budget_change_nothing(tmp_path, task, sampler):
    def study(name, trials, workers):
        return outcome(tmp_path, name, task, sampler=sampler, trials=trials, workers=workers, networks=3)

    unbroken = study("one", 20, workers=1)
    assert {"complete", "pruned"} == {row[1] for row in unbroken["leaderboard"]}
    assert study("eight", 20, workers=8) == unbroken
    assert study("raised", 5, workers=2)["leaderboard"] == unbroken["leaderboard"][:5]
    assert study("raised", 20, workers=2) == unbroken


@pytest.mark.parametrize("sampler", ["tpe", "grid"])
def test_a_finite_space_ends_the_same_way_when_resumed(tmp_path, sampler):
    def study(name, trials):
        space = {"shapes": [[], [4], [8]], "learning_rate": [0.1, 0.5], "epochs": 2}
        search = {"sampler": sampler, "trials": trials, "networks": 1}
        run(write_study(tmp_path, database=name, recipe="textbook", search=search, space=space))
        return record(tmp_path / name)

    study("resumed.db", 3)
    assert study("resumed.db", 50) == (unbroken := study("unbroken.db", 50))
    assert len({row[-1] for row in unbroken["leaderboard"]}) == len(unbroken["leaderboard"]) == 6


def test_another_seed_gives_other_networks(tmp_path):
    assert outcome(tmp_path, "a", trials=1)["networks"] != outcome(tmp_path, "b", trials=1, seed=1)["networks"]


def test_optunas_studies_do_not_pile_up(tmp_path):
    def count():
        gc.collect()
        return sum(type(thing) is optuna.Study for thing in gc.get_objects())

    class Census(Observer):
        def stored(self, trial, picks):
            if trial.number == 15:
                self.alive = count()

    before, census = count(), Census()
    run_study(load_settings(write_study(tmp_path, search={"trials": 16, "networks": 2})), census)
    assert census.alive - before <= 5  # The mirror, and a judge for each trial of the window.


def test_a_study_killed_at_random_moments_ends_as_an_unbroken_one():
    script = Path(__file__).parents[2] / "benchmarks" / "kills.py"
    result = subprocess.run([sys.executable, script, "--kills", "8", "--seed", "1"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    assert result.stdout.startswith("8 kills")
