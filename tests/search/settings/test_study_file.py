import math
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest
from samples import columns, run, write_csv, write_study

from bpsearch.model.errors import InputError
from bpsearch.search.preparation import Preparation
from bpsearch.search.settings.loading import load_settings
from bpsearch.search.settings.template import study_template

LEAST = '[data]\ntrain = "table.csv"\ntarget = "y"\n'
EXAMPLES = {
    "diabetes": (442, "mae"),
    "digits": (1797, "accuracy"),
    "penguins": (333, "f1"),
    "pumps": (4000, "poisson_deviance"),
    "spirals": (800, "accuracy"),
    "surrogate": (600, "rmse"),
    "textbook": (150, "accuracy"),
}


@pytest.mark.parametrize(
    ("keys", "key", "words"),
    [
        ({"data": {"tesst": 0.1}}, "data.tesst", "is not a known key. Did you mean 'test'?"),
        ({"data": {"target": None, "taget": "y"}}, "data.taget", "Did you mean 'target'?"),
        ({"data": {"target": None}}, "data.target", "is required"),
        ({"trials": 3}, "trials", "It belongs under [search]."),
        ({"search": {"epoch": 3}}, "search.epoch", "Did you mean 'epochs'? It belongs under [space]."),
        ({"search": {"metric": "auc"}}, "search.metric", "got 'auc'. Did you mean 'roc_auc'?"),
        ({"search": {"metric": "rmse"}}, "search.metric", "rmse does not suit classification"),
        ({"search": {"trials": "40"}}, "search.trials", "expected a whole number, got '40'."),
        ({"search": {"threshold": 2}}, "search.threshold", "expected a number below 1, got 2."),
        ({"search": {"time": True}}, "search.time", '"1h30m", got true.'),
        ({"search": {"time": "5ms"}}, "search.time", "expected a time"),
        ({"data": {"test": 20}}, "data.test", "expected a fraction from 0 to below 1, or a file, got 20."),
        ({"data": {"test": "20%"}}, "data.test", "expected a fraction without quotes"),
        ({"data": {"train": ["a.csv"]}}, "data.train", "expected the path of one file"),
        ({"data": {"train": "data\new.csv"}}, "data.train", "backslashes needs single quotes"),
        ({"data": {"validation": "fold"}}, "data.validation", "Did you mean 'folds'?"),
        ({"data": {"validation": 0}}, "data", "validation must be above 0"),
        ({"data": {"positive": "yse"}}, "data.positive", "expected 'no' or 'yes', got 'yse'. Did you mean 'yes'?"),
        ({"data": {"order_by": "a", "split": "random"}}, "data", "contradict each other"),
        ({"space": {"activation": ["tanh", "ReLU"]}}, "space.activation", "Did you mean 'relu'?"),
        ({"space": {"units": {"min": 0, "max": 4}}}, "space.units", "expected at least 1, got 0."),
        ({"space": {"units": {"min": 8, "max": 4}}}, "space.units", "min must not be above max."),
        ({"space": {"units": {"min": 1, "mx": 4}}}, "space.units", "Did you mean 'max'?"),
        ({"space": {"shapes": [20, 20]}}, "space.shapes", "expected a list of lists"),
        ({"space": {"loss": "absolute"}}, "space.loss", "does not suit classification"),
    ],
)
def test_a_mistake_is_named_and_changes_nothing(tmp_path, keys, key, words):
    with pytest.raises(InputError, match=f"{re.escape(key)}.*{re.escape(words)}") as raised:
        run(write_study(tmp_path, **keys))
    assert raised.value.key == key
    assert {path.name for path in tmp_path.iterdir()} == {"study.toml", "table.csv"}


@pytest.mark.parametrize(
    ("search", "budget"),
    [
        ({"time": "1h30m"}, (math.inf, 5400)),
        ({"time": "2 Minutes 5 sec"}, (math.inf, 125)),
        ({"time": 2.5, "trials": 7}, (7, 2.5)),
        ({"sampler": "grid"}, (math.inf, math.inf)),
    ],
)
def test_budgets(search, budget):
    assert load_settings(tomllib.loads(LEAST) | {"search": search}).search.budget == budget


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_file_saved_on_windows_reads_alike_with_paths_beside_it(tmp_path, encoding):
    (tmp_path / "sizes.toml").write_text(LEAST.replace('"y"', '"Größe"'), encoding, newline="\r\n")
    settings = load_settings(tmp_path / "sizes.toml")
    assert (settings.name, settings.data.target, settings.data.train) == ("sizes", "Größe", tmp_path / "table.csv")
    assert settings.database.database == str(tmp_path / "results.db")


def test_a_templates_commented_keys_are_the_defaults(tmp_path):
    table = columns() | {'two\n"lines"': [1] * 240}
    write_csv(tmp_path / "table.csv", table)
    first = Preparation(load_settings(write_study(tmp_path, search={"networks": None}, space={})))
    text = study_template("table.csv", "y", first.problem, {}).split("[space]")[0]
    (tmp_path / "study.toml").write_text(re.sub(r"(?m)^# (\w+ = )", r"\1", text), "utf-8")
    assert Preparation(load_settings(tmp_path / "study.toml")).identity == first.identity


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[3] / "studies").glob("*.toml")), ids=lambda p: p.stem)
def test_each_example_prepares_cleanly_and_is_listed(path):
    problem = Preparation(load_settings(path)).problem
    assert (problem.rows, problem.head.metric) == EXAMPLES[path.stem]
    assert not problem.warnings
    assert f"`{path.name}`" in path.with_name("README.md").read_text("utf-8")


def test_numpy_numbers_and_arrays_are_taken_as_pythons_own():
    data = {"train": "table.csv", "target": "y"}
    plain = {"seed": 1, "search": {"trials": 3}, "space": {"units": [8, 16], "epochs": {"min": 2, "max": 4}}}
    space = {"units": np.array([8, 16]), "epochs": {"min": np.int32(2), "max": 4}}
    typed = {"seed": np.int64(1), "search": {"trials": np.int64(3)}, "space": space}
    assert load_settings(typed | {"data": data}) == load_settings(plain | {"data": data})
