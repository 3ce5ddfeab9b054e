"""A study goes on under another space, with the trials that it has."""

import shutil
from functools import partial
from pathlib import Path

import optuna
import pytest
from processes import command, count_trials, die_after, record
from samples import columns, run, write_csv, write_study

from bpsearch.model.errors import InputError
from bpsearch.search.picks import leaders
from bpsearch.search.space import recipes
from bpsearch.storage.database.results import Results

GRID = {"sampler": "grid", "trials": None}
SMALL = {"epochs": 4, "shapes": [[4]]}


def activations(study):
    return [trial["params"]["activation"] for trial in study.leaderboard(sort="trial")]


def picked(study):
    return {trial["params"]["activation"] for trial in study.leaderboard() if trial["picks"]}


def grid_of(folder, *choices, **keys):
    return write_study(folder, search=GRID, space=SMALL | {"activation": list(choices)}, **keys)


def test_a_wider_space_keeps_its_trials_and_its_copy_for_optuna(tmp_path):
    run(write_study(tmp_path, search={"trials": 2}, space=SMALL | {"activation": ["relu", "tanh"]}))
    before = record(tmp_path / "results.db")["networks"]
    wider = {"epochs": 4, "units": {"min": 4, "max": 9}, "activation": ["relu", "tanh", "silu"]}
    run(write_study(tmp_path, search={"trials": 4}, space=wider))
    assert record(tmp_path / "results.db")["networks"][: len(before)] == before
    copy = optuna.load_study(study_name="study", storage=f"sqlite:///{tmp_path}/results.db")
    assert [trial.distributions["activation"].choices for trial in copy.trials] == [("relu", "tanh", "silu")] * 4


def test_a_grid_trains_only_its_new_points_even_under_other_defaults(tmp_path, monkeypatch):
    run(grid_of(tmp_path, "relu", "tanh", recipe="textbook"))
    monkeypatch.setitem(recipes.TEXTBOOK.standard, "learning_rate", 0.1)
    study = run(grid_of(tmp_path, "silu", "relu", "tanh", recipe="textbook"))
    assert activations(study) == ["relu", "tanh", "silu"]
    assert {trial["params"]["learning_rate"] for trial in study.leaderboard()} == {0.5}


def test_trials_outside_the_space_stay_on_record_but_are_not_picked(tmp_path):
    wide = run(grid_of(tmp_path, "relu", "tanh", "sigmoid"))
    picks, loser = wide.picks(), wide.leaderboard()[-1]["params"]["activation"]
    narrow = run(grid_of(tmp_path, loser))
    assert (activations(narrow), picked(narrow)) == (["relu", "tanh", "sigmoid"], {loser})
    assert picked(run(grid_of(tmp_path, "silu"))) == {"silu"}
    assert run(grid_of(tmp_path, "relu", "tanh", "sigmoid")).picks() == picks


def test_a_leader_whose_weights_were_let_go_is_trained_again(tmp_path, monkeypatch):
    def narrowed(folder):
        folder.mkdir()
        space = SMALL | {"learning_rate": [0.02, 0.01, 0.005, 1e-5]}
        run(write_study(folder, search=GRID, space=space))
        return run(write_study(folder, search=GRID, space=SMALL | {"learning_rate": 1e-5})).picks()

    expected = narrowed(tmp_path / "kept")
    monkeypatch.setattr(leaders, "SMALL_STUDY_TRIALS", 0)
    monkeypatch.setattr(leaders, "LEADING", 2)
    assert narrowed(tmp_path / "let go") == expected
    assert expected["best"]["trial"] == 3


def test_a_space_with_no_trial_and_no_budget_is_refused(tmp_path):
    picks = run(write_study(tmp_path, search={"trials": 1}, space=SMALL)).picks()
    with pytest.raises(InputError, match=r"No stored trial lies within \[space\]"):
        run(write_study(tmp_path, search={"trials": 1}, space=SMALL | {"epochs": 5}))
    with Results(tmp_path / "results.db") as results:
        assert results.study().picks() == picks


def test_a_kill_while_the_space_changes_loses_nothing(tmp_path, database):
    run(grid_of(tmp_path, "relu", "tanh", database=database))
    before = record(database)["networks"]
    grid_of(tmp_path, "silu", database=database)
    for statement in ("DELETE FROM bp_picks", "INSERT INTO bp_weights"):
        command(tmp_path, "run", "study.toml", code=-9, prepare=partial(die_after, statement))
        assert (count_trials(database), record(database)["networks"]) == (2, before)
    assert picked(run(tmp_path / "study.toml")) == {"silu"}


@pytest.mark.parametrize("task", ["multiclass", "regression"])
def test_a_study_of_the_first_version_goes_on(tmp_path, task):
    shutil.copy(Path(__file__).parents[1] / "fixtures/0.1.0/results.db", tmp_path)
    before = record(tmp_path / "results.db", task)["networks"]
    write_csv(tmp_path / "table.csv", columns(task))
    space = {"epochs": 6, "units": 6, "bins": 3, "learning_rate": 0.05, "hidden_layers": {"min": 1, "max": 2}}
    picks = record(tmp_path / "results.db", task)["picks"]
    run(write_study(tmp_path, name=task, search={"trials": 3}, space=space))
    assert record(tmp_path / "results.db", task)["picks"] == picks
    study = run(write_study(tmp_path, name=task, search={"trials": 4}, space=space))
    assert (study.state, study.summary()["trials"]) == ("finished", 4)
    assert record(tmp_path / "results.db", task)["networks"][: len(before)] == before
    assert any(trial["picks"] for trial in study.leaderboard(sort="trial")[:3])
