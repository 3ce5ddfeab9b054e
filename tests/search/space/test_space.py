"""What a study trains, and what it picks."""

import json
import os
from itertools import product

import numpy as np
import pytest
from samples import run, write_study

from bpsearch.model.errors import InputError
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.dimensions import Range
from bpsearch.search.settings.loading import load_settings

QUICK = {"epochs": 6, "units": {"min": 2, "max": 24}}


def trials(study):
    return study.leaderboard(sort="trial")


@pytest.fixture(scope="module", params=[0.3, "folds"])
def searched(request, tmp_path_factory):
    folder, search = tmp_path_factory.mktemp("searched"), {"trials": 24, "networks": 4}
    path = write_study(folder, "multiclass", data={"validation": request.param}, search=search, space=QUICK)
    return run(path), Preparation(load_settings(path)).dataset


def test_a_range_keeps_to_its_steps():
    assert [Range(4, 30, step=8).nearest(wish) for wish in (-5, 9, 99)] == [4, 12, 28]
    assert Range(1, 10_000, log=True).grid() == [1, 10, 100, 1000, 10_000]


def test_a_grid_trains_each_shape_with_each_choice(tmp_path):
    space = {"shapes": [[], [3], [4, 2]], "learning_rate": [0.01, 0.02], "epochs": 3}
    study = run(write_study(tmp_path, search={"sampler": "grid", "trials": None, "networks": 3}, space=space))
    tried = [(t["units"], t["params"]["learning_rate"]) for t in trials(study)]
    assert sorted(tried) == list(product(space["shapes"], space["learning_rate"]))
    for trial in trials(study):
        scores = [network["score"] for network in study.trial(trial["trial"])["networks"]]
        figures = [trial[f"score_{name}"] for name in ("mean", "std", "min", "max")]
        assert figures == pytest.approx([np.mean(scores), np.std(scores, ddof=1), min(scores), max(scores)])


@pytest.mark.parametrize("sampler", ["tpe", "random", "grid"])
def test_a_finite_space_ends_with_no_network_tried_twice(tmp_path, sampler):
    space = {"hidden_layers": {"min": 0, "max": 2}, "units": [2, 3], "activation": ["sigmoid", "tanh"], "epochs": 2}
    study = run(write_study(tmp_path, recipe="textbook", search={"sampler": sampler, "trials": 99}, space=space))
    shapes = [[2], [3], [2, 2], [2, 3], [3, 2], [3, 3]]
    assert sorted(t["units"] for t in trials(study)) == sorted([[], *shapes, *shapes])


def test_the_users_space_binds_every_trial_from_the_first(tmp_path):
    space = {"hidden_layers": [1, 2], "units": {"min": 5, "max": 9}, "activation": "tanh", "epochs": 3}
    space["learning_rate"] = {"min": 0.0001, "max": 0.0002}
    for trial in trials(run(write_study(tmp_path, search={"trials": 10}, space=space))):
        assert len(trial["units"]) in (1, 2) and all(5 <= width <= 9 for width in trial["units"])
        assert (trial["params"]["activation"], trial["params"]["epochs"]) == ("tanh", 3)
        assert 0.0001 <= trial["params"]["learning_rate"] <= 0.0002


def test_max_parameters_limits_every_trial(tmp_path):
    study = run(write_study(tmp_path, search={"trials": 10, "max_parameters": 900}, space={"epochs": 2}))
    assert len(trials(study)) == 10
    assert max(trial["n_parameters"] for trial in trials(study)) <= 900


@pytest.mark.parametrize(
    ("search", "space", "words"),
    [
        ({"max_parameters": 50}, {"shapes": [[64]]}, "at most 50 parameters"),
        ({"networks": 1000, "workers": 1000}, {"shapes": [[16_000, 16_000]]}, "GB of memory"),
    ],
)
def test_an_impossible_study_is_refused_before_any_writing(tmp_path, search, space, words):
    with pytest.raises(InputError, match=words):
        run(write_study(tmp_path, search=search, space=space))
    assert not (tmp_path / "results.db").exists()


def test_a_diverging_trial_fails_and_the_study_goes_on(tmp_path):
    space = {"shapes": [[8]], "optimiser": "sgd", "learning_rate": [1e9, 0.01], "epochs": 4}
    failed, complete = trials(run(write_study(tmp_path, "regression", search={"sampler": "grid"}, space=space)))
    assert (failed["state"], failed["picks"]) == ("failed", [])
    assert "diverged" in failed["reason"]
    assert (complete["state"], complete["picks"]) == ("complete", ["best", "ensemble", "smallest"])


def test_pruned_trials_stop_early_and_never_win(searched):
    pruned = searched[0].leaderboard(state="pruned")
    assert pruned
    assert all(trial["n_networks"] < 4 and not trial["picks"] for trial in pruned)


def test_without_pruning_everything_is_trained(tmp_path):
    study = run(write_study(tmp_path, search={"trials": 16, "prune": False}, space=QUICK))
    assert [(trial["state"], trial["n_networks"]) for trial in trials(study)] == [("complete", 2)] * 16


def test_best_is_the_top_network_or_with_folds_the_top_trial(searched):
    study, dataset = searched
    complete, best = study.leaderboard(state="complete"), study.picks()["best"]
    if len(dataset.validation.folds) > 1:
        rivals = [(-t["score_mean"], t["loss"], t["trial"]) for t in complete]
    else:
        rivals = [(-n["score"], n["loss"], t["trial"]) for t in complete for n in study.trial(t["trial"])["networks"]]
    score, _, number = min(rivals)
    assert (best["validation"], best["trial"], best["n_networks"]) == (-score, number, 1)


def test_smallest_is_within_one_standard_error_of_the_top(searched):
    complete = searched[0].leaderboard(state="complete")
    floor = complete[0]["score_mean"] - complete[0]["score_std"] / 2
    near = [trial for trial in complete if trial["score_mean"] >= floor - 1e-12]
    assert searched[0].picks()["smallest"]["trial"] == min(near, key=lambda trial: trial["n_parameters"])["trial"]


def test_a_tolerance_takes_the_place_of_the_standard_error(tmp_path):
    study = run(write_study(tmp_path, search={"tolerance": 1}))
    assert study.picks()["smallest"]["n_parameters"] == min(trial["n_parameters"] for trial in trials(study))


def test_each_picks_test_score_is_its_models(searched):
    study, dataset = searched
    for name, pick in study.picks().items():
        model = study.model(name)
        hits = model.outputs(dataset.test.features).argmax(axis=1) == dataset.test.truth.targets
        assert pick["test_low"] < pick["test"] == pytest.approx(hits.mean())
        assert pick["n_parameters"] == model.n_parameters
        assert sum(member.weight for member in model.members) == pytest.approx(1)


def test_a_small_study_runs_uncompiled_to_the_same_score(cli, tmp_path):
    space = {"shapes": [[3]], "epochs": 2, "dropout": 0.0}
    path = write_study(tmp_path, "regression", search={"trials": 1, "networks": 1}, space=space)
    uncompiled = json.loads(cli("run", path, "--json", env=os.environ | {"NUMBA_DISABLE_JIT": "1"}).stdout)
    compiled = run(path, restart=True).picks()["best"]
    assert uncompiled["picks"]["best"]["test"] == pytest.approx(compiled["test"], rel=1e-3)
