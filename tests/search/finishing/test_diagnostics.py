import json

import numpy as np
import pytest
from samples import columns, run, write_csv, write_study
from sklearn.calibration import calibration_curve
from sklearn.metrics import confusion_matrix

from bpsearch.model.heads import Classes
from bpsearch.model.scoring.metrics import Outcome
from bpsearch.model.stop import Stop, Stopped
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.finishing import diagnostics as findings
from bpsearch.search.settings.loading import load_settings

HEAD = Classes(metric="accuracy", labels=("a", "b"))
ONE_TRIAL = {"trials": 1, "sampler": "grid"}
SMALL = {"shapes": [[16]], "epochs": 30, "embedding": "none"}


def study_of(folder, table, **options):
    write_csv(folder / "table.csv", table)
    return run(write_study(folder, **{"search": ONE_TRIAL, "space": SMALL} | options))


def halves(n=300):
    """The class is the side of a diagonal."""
    across, up = np.random.default_rng(0).uniform((-1, 0), (1, 100), (n, 2)).round(3).T
    return {"across": across, "up": up, "y": np.where(up > 50 + 25 * across, "over", "under")}


def outcome(n, n_classes, positive=None):
    rng = np.random.default_rng(0)
    outputs = rng.dirichlet(np.ones(n_classes), n)
    return Outcome(rng.integers(n_classes, size=n), outputs.argmax(axis=1), outputs, np.ones(n), positive)


@pytest.mark.parametrize(("n_classes", "positive"), [(2, 0), (2, 1), (4, None)])
def test_confusion_and_calibration_agree_with_scikit_learn(n_classes, positive):
    o = outcome(500, n_classes, positive)
    errors, matrix = findings.describe_errors(HEAD, o), np.zeros((n_classes, n_classes), int)
    for actual, predicted, rows in errors["confusion"]:
        matrix[actual, predicted] = rows
    np.testing.assert_array_equal(matrix, confusion_matrix(o.actual, o.predicted))
    claimed = o.predicted if positive is None else positive
    happened, said = calibration_curve(o.actual == claimed, o.outputs[np.arange(500), claimed], n_bins=10)
    np.testing.assert_allclose(np.transpose(errors["calibration"])[:2], [said, happened], atol=1e-6)


def test_an_unseen_label_is_counted_and_a_row_of_no_weight_is_not():
    outputs = np.array([[0.0, 1.0], [0.0, 1.0], [1.0, 0.0], [0.0, 1.0]])
    o = Outcome(np.array([-1, 1, 0, 1]), outputs.argmax(axis=1), outputs, np.array([2.0, 1, 0, 1]), 1)
    assert findings.describe_errors(HEAD, o) == {
        "rows": 3,
        "confusion": [[1, 1, 2], [-1, 1, 1]],
        "calibration": [(1, 0.5, 3)],
    }


def test_many_classes_keep_only_the_fullest_cells():
    rows = [count for *_, count in findings.describe_errors(HEAD, outcome(20_000, 100))["confusion"]]
    assert len(rows) == findings.MAX_CELLS
    assert rows == sorted(rows, reverse=True)


@pytest.mark.parametrize("data", [{}, {"test": 0, "validation": 0.3}])
def test_stored_errors_give_the_best_picks_score(tmp_path, data):
    study = study_of(tmp_path, columns("regression"), data=data)
    errors, part = study.findings["errors"], "validation" if data else "test"
    assert errors["rows"] == study.problem.sizes[part]
    rmse = np.sqrt(np.mean(np.subtract(errors["actual"], errors["predicted"]) ** 2))
    assert rmse == pytest.approx(study.picks()["best"][part], rel=1e-4)


@pytest.mark.parametrize("validation", [0.3, "folds"])
def test_columns_rank_as_the_target_was_made(tmp_path, validation):
    study = study_of(tmp_path, columns("regression", n=600), data={"validation": validation})
    factors = {name: row["factor"] for row in study.findings["columns"] for name in row["columns"]}
    assert next(iter(factors)) == "a"
    assert min(factors["b"], factors["colour"]) > 1.5
    assert factors["town"] == pytest.approx(1, abs=0.2)
    assert study.findings["map"] is None


def test_effects_follow_the_formula_of_the_target(tmp_path):
    found = study_of(tmp_path, columns("regression", n=600), space=SMALL | {"epochs": 100}).findings["effects"]
    effects = {effect["column"]: (effect["values"], effect["curves"]["y"]) for effect in found}
    assert effects.keys() == {"a", "b", "colour"}
    assert np.polyfit(*effects["a"], deg=1)[0] == pytest.approx(10, rel=0.1)
    assert np.corrcoef(np.sin(np.divide(effects["b"][0], 20)), effects["b"][1])[0, 1] > 0.9
    by_colour = dict(zip(*effects["colour"], strict=True))
    assert by_colour["red"] - by_colour["blue"] == pytest.approx(10, rel=0.15)


def test_a_wide_table_is_shuffled_in_runs_of_neighbours(tmp_path):
    numbers = np.random.default_rng(0).normal(size=(800, 200)).round(2)
    numbers[250:256] = numbers[250]
    table = {f"c{j}": column for j, column in enumerate(numbers)} | {"y": numbers[250]}
    groups = [row["columns"] for row in study_of(tmp_path, table).findings["columns"]]
    assert 2 < len(groups) < 800
    assert sorted(name for group in groups for name in group) == sorted(table.keys() - {"y"})
    assert {*groups[0]} <= {f"c{j}" for j in range(247, 259)}


def test_the_map_follows_the_true_boundary(tmp_path):
    study = study_of(tmp_path, halves())
    found, (across, up) = study.findings["map"], np.meshgrid(study.findings["map"]["x"], study.findings["map"]["y"])
    says_over = np.array(found["predicted"]) == study.problem.table.labels.index("over")
    assert np.mean(says_over == (up > 50 + 25 * across)) > 0.95
    assert len(found["points"]) == 300 - study.problem.sizes["test"]
    json.dumps(study.findings, allow_nan=False)


def test_findings_repeat_and_only_the_errors_depend_on_test_rows(tmp_path):
    found = []
    for name, scale in (("first", 2), ("second", 9)):
        (folder := tmp_path / name).mkdir()
        write_csv(folder / "test.csv", halves(40) | {"up": halves(40)["up"] * scale})
        found.append(study_of(folder, halves(), data={"test": "test.csv"}).findings)
    assert [key for key in ("errors", "columns", "effects", "map") if found[0][key] != found[1][key]] == ["errors"]


def test_a_stop_is_honoured(tmp_path):
    model, stop = study_of(tmp_path, halves()).model(), Stop()
    seen = Dataset(load_settings(tmp_path / "study.toml")).seen
    stop.set()
    with pytest.raises(Stopped):
        findings.column_importance([model], [seen], stop)
    with pytest.raises(Stopped):
        findings.decision_map(model, seen, stop)
