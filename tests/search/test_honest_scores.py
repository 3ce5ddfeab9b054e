import numpy as np
import pytest
from samples import columns, run, write_csv, write_study
from sklearn import metrics

from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings

SMALL = {"shapes": [[8]], "epochs": 30, "batch_size": 32, "learning_rate": 0.02, "embedding": "none"}


@pytest.fixture
def study_of(tmp_path):
    def study_of(table, name="study", space=SMALL, **keys):
        write_csv(tmp_path / "table.csv", table)
        path = write_study(tmp_path, name=name, space=space, **keys)
        return run(path), Preparation(load_settings(path)).dataset

    return study_of


def predictions(study, part, pick="best"):
    model = study.model(pick)
    return model.head.decide(model.outputs(part.features))


def with_classes(*quantiles, n):
    table = columns("regression", n)
    return table | {"y": np.digitize(table["y"], np.quantile(table["y"], quantiles)).tolist()}


@pytest.mark.parametrize("validation", [0.2, "folds"])
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_changing_the_test_rows_changes_no_trial_and_no_pick(study_of, task, validation):
    keys = {"data": {"validation": validation}, "search": {"trials": 8, "metric": "f1" if task == "binary" else "mae"}}
    table = columns(task)
    first, dataset = study_of(table, "first", {"epochs": 4, "units": [4, 8]}, **keys)
    for row in dataset.test.rows:
        table["a"][row], table["colour"][row] = None if row % 2 else 1e6, "pink"
        table["y"][row] *= 1 if task == "binary" else -3  # A class decides which rows are drawn, so it must stay.
    second, _ = study_of(table, "second", {"epochs": 4, "units": [4, 8]}, **keys)

    assert [t | {"elapsed": 0} for t in first.leaderboard()] == [t | {"elapsed": 0} for t in second.leaderboard()]
    for name, pick in first.picks().items():
        models = first.model(name), second.model(name)
        assert pick["test"] != second.picks()[name]["test"]
        assert models[0].head == models[1].head
        assert models[0].encoders == models[1].encoders
        for one, other in zip(models[0].members, models[1].members, strict=True):
            assert np.array_equal(one.network.parameters, other.network.parameters)


def test_a_one_percent_class_is_found_by_default(study_of):
    study, dataset = study_of(with_classes(0.99, n=3000), space={}, search={"networks": None})
    actual, predicted, best = dataset.test.truth.targets, predictions(study, dataset.test), study.picks()["best"]
    assert (study.problem.head.metric, study.summary()["baseline"]["test"]) == ("balanced_accuracy", 0.5)
    assert best["test"] == pytest.approx(metrics.balanced_accuracy_score(actual, predicted))
    assert best["precision"] == pytest.approx(metrics.precision_score(actual, predicted))
    assert best["test"] > 0.8


@pytest.mark.parametrize("strays", [1, 2])
def test_a_stray_label_does_not_take_over_the_predictions(study_of, strays):
    table = with_classes(0.85, n=1000)
    table["y"][:strays] = [2] * strays
    study, _ = study_of(table, space=SMALL | {"label_smoothing": 0.05})
    assert study.picks()["best"]["test"] > 0.8
    assert "The test rows lack the class '2', which the test score says nothing about." in study.problem.notes


def test_a_very_rare_class_keeps_its_own_probability(study_of):
    table = columns("regression", 3000) | {"y": np.repeat([0, 1, 2], [2700, 285, 15]).tolist()}
    study, dataset = study_of(table, space=SMALL | {"label_smoothing": 0.05, "epochs": 5}, search={"trials": 1})
    assert study.model().outputs(dataset.test.features).mean(axis=0) == pytest.approx([0.9, 0.095, 0.005], rel=0.4)


def test_rare_classes_among_many_are_found_by_default(study_of):
    study, dataset = study_of(with_classes(0.9, 0.98, n=3000), data={"test": 0.4})
    recalls = metrics.recall_score(dataset.test.truth.targets, predictions(study, dataset.test), average=None)
    assert recalls.min() > 0.6


def test_a_stated_class_and_threshold_travel_with_the_model(study_of):
    study, dataset = study_of(columns(), data={"positive": "no"}, search={"threshold": 0.9, "metric": "f1"})
    model, actual = study.model("ensemble"), dataset.test.truth.targets
    outputs = model.outputs(dataset.test.features)
    assert ((model.head.columns(outputs)["prediction"] == "no") == (outputs[:, 0] >= 0.9)).all()
    assert study.picks()["ensemble"]["test"] == pytest.approx(metrics.f1_score(actual == 0, outputs[:, 0] >= 0.9))


@pytest.mark.parametrize(("class_weight", "share"), [(None, 0.2), ("balanced", 0.5)])
def test_balanced_weights_make_the_classes_count_alike(study_of, class_weight, share):
    table = columns(n=1000) | {"y": ["yes", "no", "no", "no", "no"] * 200}
    study, dataset = study_of(table, data={"class_weight": class_weight})
    assert study.model().outputs(dataset.test.features)[:, 1].mean() == pytest.approx(share, abs=0.06)


def test_row_weights_reach_training_and_every_score(study_of):
    table = columns("regression", 600) | {"w": [0, 1, 3] * 200}
    table["y"][::3] = [100 - y for y in table["y"][::3]]
    study, dataset = study_of(table, data={"weight": "w", "validation": 0.2})
    for name, part in {"validation": dataset.validation.folds[0][1], "test": dataset.test}.items():
        actual, weights = np.take(table["y"], part.rows), np.take(table["w"], part.rows)
        expected = metrics.root_mean_squared_error(actual, predictions(study, part), sample_weight=weights)
        assert study.picks()["best"][name] == pytest.approx(expected, rel=1e-5)
        assert expected < 7


@pytest.mark.parametrize(("refit", "rows_seen"), [(None, 204), (False, 153)])
def test_an_ordered_split_refits_on_all_but_the_test_rows(study_of, refit, rows_seen):
    table = columns("regression") | {"y": np.arange(240) + 0.5}
    study, dataset = study_of(
        table, data={"split": "ordered", "validation": 0.25}, search={"refit": refit, "clip": True}
    )
    expected = metrics.root_mean_squared_error(table["y"][204:], predictions(study, dataset.test))
    assert study.model().encoders[0].target[0].high == rows_seen - 0.5
    assert study.picks()["best"]["test"] == pytest.approx(expected)


def test_the_linear_baseline_is_refitted_like_the_picks(study_of):
    study, _ = study_of(
        columns("regression"), data={"split": "ordered"}, space=SMALL | {"shapes": [[]]}, search={"trials": 1}
    )
    assert study.picks()["best"]["refit"]
    assert study.summary()["linear"]["test"] == study.picks()["best"]["test"]


@pytest.mark.parametrize("clip", [True, None])
def test_predictions_follow_a_trend_unless_clipped(study_of, clip):
    table = {"x": np.arange(200) + 0.5, "y": np.arange(200) + 0.25}
    space = SMALL | {"shapes": [[]], "scaling": "standard"}
    keys = {"data": {"split": "ordered", "numeric": ["x"]}, "search": {"clip": clip, "trials": 1}}
    study, dataset = study_of(table, space=space, **keys)
    assert (predictions(study, dataset.test).max() <= 169.25) == bool(clip)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_ten_rows_are_enough(study_of, task):
    study, _ = study_of(columns(task, n=10), space={}, search={"networks": None})
    assert study.problem.sizes == {"train": 6, "validation": 2, "test": 2}
    assert all(pick["test"] is not None for pick in study.picks().values())


def test_a_huge_target_among_the_validation_rows_fails_no_trial(study_of, tmp_path):
    write_csv(tmp_path / "other.csv", columns("regression", n=4, seed=1) | {"y": [1e99, 50, 51, 52]})
    study, _ = study_of(columns("regression"), data={"validation": "other.csv", "keep_outliers": True})
    assert study.picks()["best"]["validation"] == pytest.approx(5e98)
