"""Whatever is given out as a trial's settings trains that configuration again, and no other."""

import json
import tomllib

import pytest
import samples

import bpsearch
from bpsearch.model.network.hyperparameters import Hyperparameters
from bpsearch.wording import settings_in_effect


def run(folder, name, space, trials, sampler="tpe"):
    data = {"train": samples.columns(), "target": "y"}
    search = {"trials": trials, "networks": 1, "workers": 1, "sampler": sampler, "prune": False}
    return bpsearch.run(
        {"name": name, "database": folder / "results.db", "data": data, "search": search, "space": space}
    )


def given_out(study, number):
    return study.trial(number)["params"]


def printed(study, number):
    settings = settings_in_effect(study.trial(number)["params"])
    return tomllib.loads("".join(f"{name} = {value}\n" for name, value in settings.items()))


def essence(trial):
    return Hyperparameters.model_validate(trial["params"]).in_effect(), trial["n_parameters"]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    space = {"epochs": {"min": 2, "max": 4}, "units": {"min": 4, "max": 24}, "hidden_layers": {"min": 0, "max": 2}}
    return run(tmp_path_factory.mktemp("rebuilding"), "search", space, 6, "random")


@pytest.mark.parametrize("settings_of", [given_out, printed])
def test_a_trials_settings_rebuild_it(study, tmp_path, settings_of):
    trials = study.leaderboard(sort="trial")
    assert len({len(trial["units"]) for trial in trials}) > 1
    for trial in trials:
        again = run(tmp_path, f"trial {trial['trial']}", settings_of(study, trial["trial"]), 1)
        assert essence(again.trial(0)) == essence(trial)
        if trial["trial"] == 0:  # A trial's number sets its seed.
            assert again.trial(0)["loss"] == trial["loss"]


def test_the_settings_leave_nothing_to_search(study, tmp_path):
    params = json.loads(json.dumps(given_out(study, 1)))
    assert [trial["params"] for trial in run(tmp_path, "again", params, 3).leaderboard()] == [params]
