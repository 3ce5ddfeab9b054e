import numpy as np
import pytest
from samples import columns, run, write_csv, write_study

from bpsearch.wording import summary_lines

TEXTBOOK_GRID = {"recipe": "textbook", "search": {"sampler": "grid", "networks": 1}}


def test_a_grids_summary_shows_the_settings_that_vary(tmp_path):
    space = {"epochs": 1, "learning_rate": [0.50001, 0.50002], "init_range": [0.1, 0.25]}
    lines = [line.split() for line in summary_lines(run(write_study(tmp_path, space=space, **TEXTBOOK_GRID)))]
    start = next(number for number, line in enumerate(lines) if line[:1] == ["trial"])
    assert lines[start][-4:] == ["networks", "init_range", "learning_rate", "picks"]
    shown = {tuple(line[6:8]) for line in lines[start + 1 : start + 5]}
    assert shown == {(reach, rate) for reach in ("0.1", "0.25") for rate in ("0.50001", "0.50002")}


@pytest.mark.parametrize(("is_sorted", "shuffle"), [(True, False), (True, True), (False, False)])
def test_rows_sorted_by_class_are_named_as_a_cause_if_they_are_not_shuffled(tmp_path, is_sorted, shuffle):
    table = columns("multiclass")
    order = np.argsort(table["y"], kind="stable") if is_sorted else range(240)
    write_csv(tmp_path / "table.csv", {name: [values[k] for k in order] for name, values in table.items()})
    study = run(write_study(tmp_path, space={"epochs": 1, "shuffle": shuffle}, **TEXTBOOK_GRID))
    assert ("The rows are sorted by y" in "".join(summary_lines(study))) == (is_sorted and not shuffle)


def test_a_summary_opens_with_the_news_that_nothing_was_learned(tmp_path):
    write_csv(tmp_path / "table.csv", columns("regression") | {"y": columns("regression", seed=1)["y"]})
    study = run(write_study(tmp_path, search={"trials": 2, "networks": 5}))
    assert next(summary_lines(study)).startswith("No pick beats the baseline")


def test_a_score_that_the_test_rows_cannot_give_is_not_quoted(tmp_path):
    write_csv(tmp_path / "test.csv", columns(n=20, seed=1) | {"y": ["no"] * 20})
    search = {"trials": 1, "metric": "balanced_accuracy"}
    text = "\n".join(summary_lines(run(write_study(tmp_path, data={"test": "test.csv"}, search=search))))
    assert "The test rows give no score, as they hold only one class" in text
    assert "Quote" not in text and "95% interval" not in text and "recall" not in text
