"""A stored study goes on as it began, whatever the defaults have become."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
from samples import columns, run, write_csv, write_study

from bpsearch.model.errors import InputError

OTHER_DEFAULTS = {
    "group": False,
    "split": "random",
    "keep_outliers": True,
    "validation": 0.3,
    "numeric": ["counter", "day"],
    "ignore": ["colour"],
}


@pytest.fixture
def folder(tmp_path):
    """A table in which today's defaults find a group, an order, a row counter and a wild target."""
    patients = np.arange(240) // 4
    table = columns("regression") | {"patient": [f"P{k}" for k in patients], "day": 44_000 + patients}
    table["y"] = [table["y"][k] for k in patients]
    table["y"][17] = 1e5
    write_csv(tmp_path / "table.csv", {"counter": range(240)} | table)
    return tmp_path


def test_what_was_never_stated_stays_as_it_was(folder):
    first = run(write_study(folder, data=OTHER_DEFAULTS, search={"trials": 2, "networks": 3, "metric": "mae"}))
    with closing(sqlite3.connect(folder / "results.db")) as database, database:
        database.execute("UPDATE bp_studies SET stated = '{}'")  # As if those had been the defaults.
    bare = write_study(folder, search={"trials": 3, "networks": None})
    second = run(bare)
    assert (second.problem, second.summary()["trials"]) == (first.problem, 3)
    fresh = run(bare, restart=True).problem.division
    assert (fresh.group, fresh.order, fresh.wild_rows) == ("patient", "day", {"train": (17,)})


def test_what_was_inferred_is_inferred_again(folder):
    first = run(write_study(folder, search={"trials": 1}))
    assert run(write_study(folder, search={"trials": 2})).problem == first.problem


@pytest.mark.parametrize(
    ("before", "after", "change"),
    [
        ({"ignore": ["Colour"]}, {}, "column 'colour': was not set"),
        ({"keep_outliers": True}, {}, "outliers left out: was not set, is now 1"),
        ({}, {"group": False}, "data.split: was"),
        ({"validation": 0.4}, {}, "data.validation: was"),
    ],
)
def test_a_key_that_the_user_changes_is_not_pinned(folder, before, after, change):
    run(write_study(folder, data=before, search={"trials": 1}))
    with pytest.raises(InputError, match=change):
        run(write_study(folder, data=after, search={"trials": 1}))


def test_a_table_that_has_lost_a_column_is_refused_as_changed(folder):
    run(write_study(folder, search={"trials": 1}))
    write_csv(folder / "table.csv", columns("regression"))
    with pytest.raises(InputError, match="has changed since it began"):
        run(folder / "study.toml")
