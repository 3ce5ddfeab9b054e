import numpy as np
import pretend
import pytest
import samples

from bpsearch import InputError
from bpsearch.search.space.sizing import Sizer


def trials(study):
    return study.leaderboard(sort="trial")


@pytest.mark.parametrize("sampler", ["tpe", "random"])
def test_a_tight_size_limit_does_not_end_the_search(tmp_path, sampler):
    rng = np.random.default_rng(0)
    samples.write_csv(tmp_path / "table.csv", {f"x{j}": rng.normal(size=80) for j in range(20)} | {"y": [0, 1] * 40})
    search = {"trials": 20, "networks": 1, "sampler": sampler, "max_parameters": 500}
    space = {"epochs": 1, "hidden_layers": {"min": 1, "max": 4}}
    found = trials(samples.run(samples.write_study(tmp_path, search=search, space=space)))
    assert len(found) == 20
    assert all(trial["units"] and trial["n_parameters"] <= 500 for trial in found)


def test_fixed_epochs_are_kept_and_the_width_gives_way(tmp_path):
    search = {"trials": 3, "networks": 1}
    found = trials(samples.run(samples.write_study(tmp_path, search=search, space={"epochs": 1500, "patience": 0.001})))
    assert [trial["params"]["epochs"] for trial in found] == [1500] * 3
    assert len(found[2]["units"]) == 3
    assert max(found[2]["units"]) < 100


def test_cut_epochs_keep_to_the_stated_range(tmp_path):
    space = {"epochs": {"min": 500, "max": 9000, "step": 500}, "shapes": [[200, 200]], "patience": 0.001}
    search = {"trials": 4, "networks": 1, "sampler": "random"}
    epochs = [
        t["params"]["epochs"] for t in trials(samples.run(samples.write_study(tmp_path, search=search, space=space)))
    ]
    assert epochs == [500] * 4


def test_no_hidden_layer_means_a_linear_model(tmp_path):
    study = samples.run(samples.write_study(tmp_path, space={"hidden_layers": 0, "epochs": 2}))
    assert {trial["params"]["embedding"] for trial in trials(study)} == {"none"}


def test_a_setting_that_the_table_makes_idle_is_not_tried_twice(tmp_path):
    samples.write_csv(tmp_path / "table.csv", {key: samples.columns()[key] for key in ("colour", "y")})
    space = {"embedding": ["none", "piecewise"], "scaling": ["max", "robust"], "epochs": 2}
    study = samples.run(samples.write_study(tmp_path, search={"sampler": "grid", "networks": 5}, space=space))
    assert len(trials(study)) == 1
    assert study.problem.folds == 1


def test_a_class_that_only_the_latest_rows_have_does_not_shape_the_network(tmp_path):
    table = samples.columns()
    table["y"][-5:] = ["new"] * 5
    samples.write_csv(tmp_path / "table.csv", table)
    study = samples.run(samples.write_study(tmp_path, data={"split": "ordered"}))
    assert study.problem.table.labels == ("no", "yes")
    assert study.picks()["best"]["test"] <= 1 - 5 / study.problem.sizes["test"]
    assert any("'new'" in note for note in study.problem.notes)


def test_results_opened_before_a_restart_do_not_read_the_new_study(tmp_path):
    path = samples.write_study(tmp_path, search={"trials": 1})
    before, _ = samples.run(path), samples.run(path, restart=True)
    with pytest.raises(InputError, match="deleted or restarted"):
        before.model()


@pytest.mark.parametrize("allowance", [1e9, 2e10])
def test_narrowed_widths_and_cut_epochs_keep_to_their_steps(allowance):
    space = {"units": {"min": 10, "max": 410, "step": 50}, "epochs": {"min": 3, "max": 3003, "step": 20}}
    study, jobs = pretend.study(space=space)
    sizer = Sizer(study.settings, study.space, jobs.training_sets)
    params = sizer.fit(study.space.params(study.space.proposal_for({"units": 410, "epochs": 3003})), allowance)
    assert all(width < 410 and width % 50 == 10 for width in params.units)
    assert params.epochs % 20 == 3
    assert abs(sizer.work(params) - allowance) <= 11 * sizer.epoch_work(params)


@pytest.mark.parametrize("limit", [600, 3500, 20_000])
def test_a_limit_on_parameters_is_spent_on_width_before_embeddings(limit):
    table = dict(enumerate(np.random.default_rng(0).normal(size=(17, 300))))
    table = {f"x{j}": values for j, values in table.items()}
    study, jobs = pretend.study(data={"train": table, "target": "x0"}, max_parameters=limit)
    sizer = Sizer(study.settings, study.space, jobs.training_sets)
    params = sizer.fit(study.space.params(study.space.proposal_for({"units": 256, "bins": 64})), 1e13)
    bare = params.model_copy(update={"embedding": "none"})
    assert 0.75 * limit < sizer.n_parameters(params)[0] <= limit
    assert sizer.n_parameters(bare)[0] > 0.5 * limit
