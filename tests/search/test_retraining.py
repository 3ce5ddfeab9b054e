"""A new study from an old one's picks."""

import json
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from processes import command, die_after, record
from samples import columns, run, write_csv, write_study

import bpsearch
from bpsearch.model.errors import InputError
from bpsearch.search.data.dataset import Dataset
from bpsearch.search.preparation import Preparation
from bpsearch.search.retraining.footprint import Footprint
from bpsearch.search.retraining.settings import retraining
from bpsearch.search.retraining.shifts import find_shifts
from bpsearch.search.settings.loading import load_settings
from bpsearch.storage.database.removal import remove_study

pytestmark = pytest.mark.filterwarnings("ignore::bpsearch.DataWarning")
OLD, ADDED = columns(), columns(n=120, seed=1)


def joined(first, second):
    return {name: [*first[name], *second[name]] for name in first}


GROWN = joined(ADDED, OLD)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parent")
    settings = load_settings(write_study(folder, search={"trials": 3}))
    run(folder / "study.toml")
    dataset = Preparation(settings).dataset
    (folder / "table.csv").unlink()
    return folder, dataset


@pytest.fixture
def parent(original, tmp_path):
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    return bpsearch.open_results(tmp_path / "results.db").study("study")


def configurations(study):
    return [trial["params"] for trial in study.leaderboard(sort="trial")]


def test_the_picks_are_trained_again_and_compared_on_rows_that_neither_learned(parent, original, tmp_path):
    before = record(tmp_path / "results.db")
    child = parent.retrain(GROWN, name="next")
    assert record(tmp_path / "results.db") == before
    assert configurations(child)[0] == parent.trial(parent.picks()["best"]["trial"])["params"]
    assert all(params in configurations(parent) for params in configurations(child))

    test = Preparation(retraining(parent, GROWN, "other", None, {})).dataset.test.rows
    rows = np.setdiff1d(test, 120 + original[1].seen.rows)
    common = {name: [cells[row] for row in rows] for name, cells in GROWN.items()}
    found = child.summary()["parent"]
    assert (found["study"], found["rows"], found["new_rows"], found["shifts"]) == ("study", len(rows), 120, [])
    for age, study in {"old": parent, "new": child}.items():
        predicted = bpsearch.load(study, pick="ensemble").predict(common)
        assert found["picks"]["ensemble"][age] == pytest.approx(np.mean(predicted == np.array(common["y"])))


def test_shifted_columns_are_named(parent):
    added = ADDED | {"b": [500.0] * 120, "colour": ["teal"] * 60 + ADDED["colour"][60:]}
    child = parent.retrain(joined(OLD, added), name="next")
    shifts = [(shift["column"], shift["cells"], shift["new"]) for shift in child.summary()["parent"]["shifts"]]
    highest = max(filter(None, OLD["b"]))
    assert shifts == [("b", f"above {highest:g}", 1), ("colour", "rare or new", pytest.approx(0.5))]
    assert "colour: 50% are rare or new, against 0% before" in str(child)


def test_new_rows_like_the_old_show_no_shift(original):
    spreads = Footprint.of(original[1]).spreads
    for seed in range(1, 20):
        settings = load_settings({"data": {"train": columns(n=300, seed=seed), "target": "y", "test": 0}})
        assert find_shifts(spreads, Dataset(settings).seen) == []


def test_changed_columns_and_classes_are_handled(parent):
    wider = parent.retrain(GROWN | {"c": GROWN["a"][::-1], "y": ["maybe"] * 60 + GROWN["y"][60:]}, name="wider")
    assert {"New inputs since 'study': 'c'.", "New classes since 'study': 'maybe'."} <= set(wider.problem.notes)
    assert set(wider.summary()["parent"]["picks"]) == {"best", "ensemble", "smallest"}
    narrower = parent.retrain({name: GROWN[name] for name in ("a", "b", "y")}, name="narrower")
    assert narrower.picks()["best"]["test"] is not None
    assert "lacks the columns 'colour', 'town'" in narrower.summary()["parent"]["reason"]


def test_the_parents_aims_hold_where_the_new_rows_would_choose_others(parent):
    lopsided = GROWN | {"y": ["no"] * 280 + GROWN["y"][280:]}
    assert Preparation(retraining(parent, lopsided, "next", None, {})).problem.head.metric == "accuracy"


def test_a_shuffled_table_is_still_split_in_the_parents_order(tmp_path):
    days = (np.datetime64("2020-01-01") + np.arange(240)).astype(str)
    write_csv(tmp_path / "table.csv", OLD | {"day": days})
    parent = run(write_study(tmp_path, search={"trials": 1}))
    shuffled = OLD | {"day": np.random.default_rng(0).permutation(days)}
    assert Preparation(retraining(parent, shuffled, "next", None, {})).problem.split == "ordered by day"


def test_a_new_row_of_a_known_group_counts_as_learned():
    def dataset(table):
        return Preparation(load_settings({"data": {"train": table, "target": "y", "group": "town"}})).dataset

    old = dataset(OLD)
    held_out = {OLD["town"][row] for row in old.test.rows}
    unlearned = Footprint.of(old).unlearned(dataset(ADDED).table, "town", has_copies=False)
    assert unlearned.tolist() == [town in held_out for town in ADDED["town"]]


def test_other_studies_are_never_replaced(parent):
    with pytest.raises(InputError, match="needs a name of its own"):
        parent.retrain(GROWN, name="study", restart=True)
    child = parent.retrain(GROWN, name="next")
    with pytest.raises(InputError, match='parent: was not set, is now "next"'):
        child.retrain(OLD, name="study")


def test_a_retrained_study_goes_on_without_its_parent(parent):
    stated = {"database": parent.database.url, "name": "next", "parent": "study", "space": {"epochs": 3}}
    stated["data"] = {"train": GROWN, "target": "y"}
    first = bpsearch.run(stated)
    assert {params["epochs"] for params in configurations(first)} == {3}
    remove_study(parent.database, "study")
    count = first.summary()["trials"] + 1
    summary = bpsearch.run(stated | {"search": {"trials": count}}).summary()
    assert summary["trials"] == count and "has no study 'study'" in summary["parent"]["reason"]


def test_a_study_of_the_first_version_is_compared_by_its_table(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "fixtures/0.1.0/results.db", tmp_path)
    write_csv(tmp_path / "table.csv", columns("multiclass"))
    parent = bpsearch.open_results(tmp_path / "results.db").study("multiclass")
    grown = joined(columns("multiclass"), columns("multiclass", n=100, seed=1))
    found = parent.retrain(grown, name="next").summary()["parent"]
    assert (found["new_rows"], found["reason"]) == (100, None)


def test_a_kill_while_retraining_loses_nothing(tmp_path, database):
    run(write_study(tmp_path, database=database, search={"trials": 2}))
    before = record(database)
    write_csv(tmp_path / "grown.csv", GROWN)
    retrain = partial(command, tmp_path, "retrain", "study.toml", "grown.csv", "--json", "--name")
    for statement in ("INSERT INTO bp_footprints", "INSERT INTO bp_weights", "UPDATE bp_studies SET findings"):
        retrain("killed", code=-9, prepare=partial(die_after, statement))
    killed, whole = (json.loads(retrain(name).partition("\n{")[2].join(["{", ""])) for name in ("killed", "whole"))
    assert killed["parent"] == whole["parent"] and killed["parent"]["picks"]
    assert (record(database, "killed"), record(database)) == (record(database, "whole"), before)
