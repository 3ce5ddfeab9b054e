import json

import numpy as np
import pytest
import safetensors.numpy
import untrained

import bpsearch
from bpsearch.model.errors import InputError
from bpsearch.model.heads import HEADS
from bpsearch.model.inputs.derived.cell_means import MIN_CELL_ROWS
from bpsearch.model.inputs.derived.crosses import cell_numbers
from bpsearch.model.inputs.derived.pairs import OPERATIONS
from bpsearch.model.inputs.derived.sample import MOST_COLUMNS
from bpsearch.model.network.hyperparameters import Encoding, Hyperparameters
from bpsearch.report.page import render
from bpsearch.search.data.encoding import training_set
from bpsearch.search.data.parts import Part
from bpsearch.storage.exports.model_file import model_from_bytes, model_to_bytes
from bpsearch.storage.tables import ReadOptions, read_features, read_table
from bpsearch.wording import input_rows

N = 900


def fitted(columns, derived, n_rows=None):
    table = read_table(columns, "y", ReadOptions())
    labels = table.schema.labels
    head = HEADS[table.schema.task](**{"metric": "accuracy", "labels": labels} if labels else {"metric": "rmse"})
    return table, training_set(Part(table, np.arange(n_rows or len(table.targets))), head, Encoding(derived=derived))


def as_target(signal, n_classes):
    if not n_classes:
        return signal
    edges = np.quantile(signal, np.arange(1, n_classes) / n_classes)
    return [f"class{k}" for k in np.digitize(signal, edges)]


def numbers(n_columns=4, seed=0):
    rng = np.random.default_rng(seed)
    return {f"x{j}": rng.lognormal(size=N) for j in range(n_columns)}


def crossed(n_classes=0):
    """Each shop has its own effect on each floor, and neither says anything alone."""
    rng = np.random.default_rng(0)
    shop, floor, effects = rng.integers(40, size=N), rng.integers(4, size=N), rng.normal(size=(40, 4))
    signal = (effects - effects.mean(axis=1, keepdims=True))[shop, floor] + rng.normal(0, 0.3, N)
    colour = rng.choice(["red", "blue"], N).tolist()
    return {"shop": [f"s{k}" for k in shop], "floor": floor * 1.5, "colour": colour, "y": as_target(signal, n_classes)}


@pytest.mark.parametrize(("operation", "n_classes"), [("-", 0), ("/", 2), ("*", 3), ("+", 20)])
def test_the_pair_behind_the_target_comes_first(operation, n_classes):
    columns, signal = numbers(), np.random.default_rng(1).uniform(1, 1.01, N)
    undo = {"-": columns["x1"] - signal, "/": columns["x1"] / signal, "*": signal / columns["x1"]}
    columns["x3"] = undo.get(operation, signal - columns["x1"])
    table, data = fitted(columns | {"y": as_target(signal, n_classes)}, "pairs")
    assert data.encoder.derived_names(table.schema)[0] == f"x1 {operation} x3"


def test_a_pair_is_its_rank_and_survives_gaps_zeros_and_overflow():
    columns = numbers()
    table, data = fitted(columns | {"y": np.sin(3 * np.log(columns["x0"] / columns["x1"]))}, "pairs")
    new = {name: np.append(values, [1, 0, np.nan, 1e99]) for name, values in numbers(seed=1).items()}
    new["x1"][-4:] = 0, 0, 1, 1e-300
    encoded = data.encoder.encode(read_features(new, table.schema)).numbers
    for pair, found in zip(data.encoder.pairs, encoded[:, 4:].T, strict=True):
        with np.errstate(all="ignore"):
            values = OPERATIONS[pair.operation](new[f"x{pair.left}"], new[f"x{pair.right}"])
        expected = np.nan_to_num(np.interp(values, pair.knots, np.linspace(-1, 1, len(pair.knots))))
        np.testing.assert_allclose(found, expected, atol=1e-6)
    assert encoded[-4:, 4].tolist() == [1, 0, 0, 1]
    np.testing.assert_array_equal(data.rows.numbers, data.encoder.encode(table.features).numbers)


def test_dates_are_only_subtracted_from_each_other():
    rng = np.random.default_rng(0)
    ordered, days = np.datetime64("2020-01-01") + rng.integers(2000, size=N), rng.integers(30, size=N)
    table, data = fitted(numbers(1) | {"ordered": ordered, "sent": ordered + days, "y": days + 0.5}, "pairs")
    assert data.encoder.derived_names(table.schema) == ["ordered - sent"]


def test_a_wide_table_keeps_the_columns_that_say_most():
    columns = numbers(MOST_COLUMNS + 30)
    ratio = np.log(columns["x120"] / columns["x125"])
    table, data = fitted(columns | {"y": ratio + 2 * np.sin(3 * ratio)}, "pairs")
    assert data.encoder.derived_names(table.schema)[0] == "x120 / x125"


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_cross_behind_the_target_comes_first(n_classes):
    table, data = fitted(crossed(n_classes), "crosses")
    assert data.encoder.derived_names(table.schema)[0] == "mean by shop & floor"


def test_a_cross_says_as_much_of_training_rows_as_of_new_ones():
    columns = crossed()
    table, data = fitted(columns, "crosses", 700)
    encoded = data.encoder.encode(table.features).numbers[:, 1]

    def correlation(values, rows):
        return np.corrcoef(values, columns["y"][rows])[0, 1]

    new = correlation(encoded[700:], slice(700, None))
    assert new > 0.6
    assert correlation(data.rows.numbers[:, 1], slice(700)) < new + 0.03 < correlation(encoded[:700], slice(700))


def test_a_cross_gives_a_network_no_detail_that_only_training_rows_have():
    table, data = fitted(crossed(), "crosses")
    counts, cells = data.rows.numbers[:, 2], table.features.codes[:, 0] * 10 + table.features.numbers[:, 0]
    assert all(len(set(counts[cells == cell]) - {0}) <= 1 for cell in set(cells))
    assert data.architecture(Hyperparameters(embedding="piecewise")).embedded == (0,)


def test_a_cross_keeps_no_small_cell_and_gives_zeros_for_unseen_ones():
    table, data = fitted(crossed(), "crosses")
    for cross in data.encoder.crosses:
        levels = {factor: factor.levels(table.features.numbers, data.rows.codes) for factor in cross.factors}
        counts = np.bincount(cell_numbers(cross.factors, levels))
        assert cross.cells == tuple(np.flatnonzero(counts >= MIN_CELL_ROWS))
    new = {"shop": ["unseen", None, "s1"], "floor": [0, 0, None], "colour": ["red"] * 3}
    assert not data.encoder.encode(read_features(new, table.schema)).numbers[:, 1:3].any()


def test_other_rows_decide_nothing():
    columns = crossed() | numbers(2)
    changed = columns | {"y": np.where(np.arange(N) < 700, columns["y"], columns["x0"] / columns["x1"])}
    (_, first), (_, second) = fitted(columns, "both", 700), fitted(changed, "both", 700)
    assert first.encoder.crosses
    assert first.encoder.model_dump() == second.encoder.model_dump()
    np.testing.assert_array_equal(first.rows.numbers, second.rows.numbers)


def test_finding_nothing_is_the_same_as_not_looking():
    columns = numbers(1) | {"y": np.random.default_rng(1).normal(size=N)}
    (_, plain), (_, searched), (_, found) = fitted(columns, "none"), fitted(columns, "both"), fitted(crossed(), "both")
    assert searched.encoder.model_dump() == plain.encoder.model_dump()
    assert searched.essence(Hyperparameters(derived="both")) == plain.essence(Hyperparameters())
    assert ("derived", "crosses") in found.essence(Hyperparameters(derived="both"))


AWKWARD = {
    "a constant target in training": lambda rows: rows | {"y": np.where(np.arange(N) < 800, 1.5, rows["x0"])},
    "columns that are empty in training": lambda rows: rows | {"x0": np.where(np.arange(N) < 800, np.nan, rows["x0"])},
    "huge and tiny numbers": lambda rows: rows | {"x0": rows["x0"] * 1e90, "x1": rows["x1"] * 1e-200},
    "mostly zeros": lambda rows: rows | {name: rows[name] * (rows[name] > 2) for name in ("x0", "x1")},
    "a copied column": lambda rows: rows | {"x1": rows["x0"]},
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [1, 5, 800])
@pytest.mark.parametrize("change", AWKWARD)
def test_awkward_tables_give_small_finite_inputs(change, n_rows):
    columns = crossed() | numbers(2)
    columns["y"] = columns["y"] + np.sin(3 * np.log(columns["x0"] / columns["x1"]))
    table, data = fitted(AWKWARD[change](columns), "both", n_rows)
    for encoded in data.rows.numbers, data.encoder.encode(table.features).numbers:
        assert np.abs(encoded).max() <= 3


@pytest.mark.parametrize(
    "damage",
    [
        lambda encoder: encoder["pairs"][0].update(left=99),
        lambda encoder: encoder["pairs"][0]["knots"].reverse(),
        lambda encoder: encoder["crosses"][0]["inputs"][0].pop(),
        lambda encoder: encoder["crosses"][0]["factors"][0].update(column=99),
    ],
)
def test_a_damaged_model_file_is_refused(damage):
    data = model_to_bytes(untrained.model(untrained.interacting(), derived="both"))
    about = json.loads(json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])["__metadata__"]["bpsearch"])
    damage(about["encoders"][0])
    with pytest.raises(InputError, match="damaged"):
        model_from_bytes(safetensors.numpy.save(safetensors.numpy.load(data), {"bpsearch": json.dumps(about)}), "m")


def test_a_model_and_its_report_name_the_derived_inputs(tmp_path):
    settings = {
        "data": {"train": untrained.interacting(), "target": "y"},
        "search": {"trials": 1, "workers": 1, "networks": 2},
        "space": {"shapes": [[8]], "epochs": 4, "derived": "both"},
    }
    study = bpsearch.run(settings | {"database": tmp_path / "results.db"})
    rows = [row[:2] for row in input_rows(study.model())]
    assert ["a / b", "derived"] in rows
    assert ["mean by colour & town", "derived"] in rows
    assert "<li>mean by colour &amp; town</li>" in render(study)


@pytest.mark.parametrize("as_labels", [False, True])
def test_several_targets_each_get_their_inputs(tmp_path, as_labels):
    columns = crossed() | numbers(2)
    columns["z"] = np.sin(3 * np.log(columns["x0"] / columns["x1"]))
    if as_labels:
        columns |= {name: columns[name] > 0 for name in ("y", "z")}
    settings = {
        "data": {"train": columns, "target": ["y", "z"]},
        "search": {"trials": 1, "workers": 1, "networks": 2},
        "space": {"shapes": [[8]], "epochs": 2, "derived": "both"},
    }
    model = bpsearch.run(settings | {"database": tmp_path / "results.db"}).model()
    assert {"x0 / x1", "mean by shop & floor"} <= set(model.encoders[0].derived_names(model.schema))
