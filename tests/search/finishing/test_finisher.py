import numpy as np
import pytest
import samples

import bpsearch
from bpsearch.model.inputs.features import Features
from bpsearch.search.finishing import finisher
from bpsearch.search.picks import refitting
from bpsearch.search.picks.made_up import made_up_rows
from bpsearch.search.runner import run_study
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings

SPACE = {"shapes": [[24, 24]], "epochs": 30, "derived": "none"}


def run(folder, table, data=(), **search):
    data, search = {"train": table, "target": "y", **dict(data)}, {"trials": 3, "workers": 1} | search
    return bpsearch.run(
        {"database": folder / "results.db", "data": data, "search": search, "space": SPACE}, restart=True
    )


def gap(study, table):
    best, ensemble = (bpsearch.load(study, pick).predict(table) for pick in ("best", "ensemble"))
    return np.mean((best - ensemble) ** 2)


@pytest.fixture
def generous(monkeypatch):
    """A study this small could not pay for lessons."""
    monkeypatch.setattr(finisher, "TEACHING_SHARE", 3.0)


def dead(rows):
    return rows._replace(targets=0 * rows.targets)


def scrambled(rows):
    return rows._replace(numbers=np.random.default_rng(0).permutation(rows.numbers))


@pytest.mark.parametrize("wreck", [dead, scrambled])
def test_a_wrecked_refit_gives_way_to_the_validated_networks(tmp_path, monkeypatch, wreck):
    table, train = samples.columns("regression", 400), refitting.train
    sound = run(tmp_path, table, refit=True, teach=False).picks()

    def wrecked(network, params, rows, *others, **options):
        return train(network, params, wreck(rows), *others, **options)

    monkeypatch.setattr(refitting, "train", wrecked)
    picks = run(tmp_path, table, refit=True, teach=False).picks()
    assert [pick["refit"] for pick in sound.values()] == [True] * 3
    assert [pick["refit"] for pick in picks.values()] == [False] * 3
    assert picks["best"]["test"] < 1.3 * sound["best"]["test"]


def test_a_refitted_ensemble_reports_the_networks_that_it_has(tmp_path, monkeypatch):
    monkeypatch.setattr(refitting, "MOST_NETWORKS", 2)
    study = run(tmp_path, samples.columns("regression", 400), teach=False)
    assert study.picks()["ensemble"]["n_networks"] == len(study.model("ensemble").members)


@pytest.mark.parametrize("validation", ["folds", 0.25])
def test_teaching_brings_best_near_the_ensemble(tmp_path, generous, validation):
    table, new = samples.columns("regression", 400), samples.columns("regression", 400, seed=1)
    untaught = gap(run(tmp_path, table, {"validation": validation}, teach=False), new)
    study = run(tmp_path, table, {"validation": validation})
    assert len(study.model("best").members) == 1
    assert gap(study, new) < untaught / 2
    assert ("validation rows together: best" in str(study)) == (validation == "folds")
    assert ("on the training rows alone: best" in str(study)) == (validation != "folds")


@pytest.mark.parametrize("validation", ["folds", 0.25])
def test_teaching_does_not_flatter_the_validation_score(tmp_path, generous, validation):
    table = samples.columns("regression", 400) | {"y": np.random.default_rng(5).normal(size=400)}
    study = run(tmp_path, table, {"validation": validation}, metric="r2")
    assert study.picks()["best"]["validation"] < 0.08


def test_a_time_budget_counts_and_announces_its_finishing(tmp_path):
    class Listener(Observer):
        def started(self, trials, picks, budget):
            self.budget, self.steps = budget, []

        def finishing(self, step):
            self.steps.append(step)
            self.last = self.budget.elapsed

    path = samples.write_study(tmp_path, search={"trials": None, "time": 0.5, "networks": 4})
    run_study(load_settings(path), listener := Listener())
    with bpsearch.open_results(tmp_path / "results.db") as results:
        before = results.study().summary()
    assert listener.steps[0].startswith("Training the picks again")
    assert before["seconds"] > listener.last
    assert samples.run(path).summary() == before


def test_made_up_rows_stay_near_real_ones_and_keep_gaps_and_levels():
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 100, 3000)
    numbers = np.column_stack([along, 2 * along, np.where(along < 10, np.nan, 1e300)])
    real = Features(numbers, (along > 50).astype(np.int32)[:, None], (("low", "high"),))
    made_up, origins = made_up_rows(real, 5000, rng)
    assert len(made_up) == 5000
    assert np.mean(made_up.numbers[:, 0] != along[origins]) > 0.5
    assert np.abs(made_up.numbers[:, 1] - 2 * made_up.numbers[:, 0]).max() < 10
    assert np.mean(np.isnan(made_up.numbers[:, 2]) == (made_up.numbers[:, 0] < 10)) > 0.98
    assert np.mean(made_up.codes[:, 0] == (made_up.numbers[:, 0] > 50)) > 0.98
