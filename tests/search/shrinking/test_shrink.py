import os
import re
import shutil
import signal
from pathlib import Path

import compiled
import numpy as np
import pytest
import samples
import untrained

import bpsearch
from bpsearch.model.errors import InputError
from bpsearch.search.running.observer import Observer
from bpsearch.search.settings.loading import load_settings
from bpsearch.search.shrinking import classroom, course
from bpsearch.search.shrinking.request import Request
from bpsearch.search.shrinking.shrink import shrink_study

QUICK = 0.2
SPACE = {"epochs": 60, "units": 16, "hidden_layers": 1, "derived": "none"}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A regression study on folds, with a test file."""
    folder = tmp_path_factory.mktemp("finished")
    samples.write_csv(folder / "test.csv", samples.columns("regression", 100, seed=1))
    data, search = {"test": "test.csv", "validation": "folds"}, {"trials": 2, "networks": 3}
    samples.run(samples.write_study(folder, "regression", data=data, search=search, space=SPACE))
    return folder


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "study") / "study.toml"


def stop_at(word, study, size):
    class Stopper(Observer):
        def note(self, text, style=None):
            if word in text:
                os.kill(os.getpid(), signal.SIGINT)

    signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job starts with it ignored.
    with pytest.raises(KeyboardInterrupt):
        shrink_study(load_settings(study), size, QUICK, Stopper())
    with bpsearch.open_results(study.with_name("results.db")) as results:
        return results.study().picks()


def test_the_compiled_pick_fits_its_size_and_has_the_stored_test_score(study):
    stored = bpsearch.shrink(study, "3kB", time=1)
    pick, predictor, source = stored.picks()["shrunk"], bpsearch.load(stored, "shrunk"), study.with_name("model.c")
    assert pick["test"] < 1.3 * stored.picks()["ensemble"]["test"] < stored.summary()["baseline"]["test"]
    predictor.export(source)
    for target in compiled.TARGETS:
        assert compiled.flash_bytes(compiled.build(source, target)) <= pick["n_bytes"] <= 3000
    rows = samples.columns("regression", 100, seed=1)
    outputs, *_ = compiled.predict(source, predictor.model.schema, untrained.plain_arrays(rows))
    assert np.sqrt(np.mean((outputs[:, 0] - rows["y"]) ** 2)) == pytest.approx(pick["test"], rel=1e-5)
    assert predictor.model.spread


def test_the_least_size_that_is_named_will_do_and_no_less(study):
    with pytest.raises(InputError, match="No model fits in 100 bytes") as refusal:
        bpsearch.shrink(study, 100)
    least = int(re.search(r"would do is (\d+)", str(refusal.value))[1])
    with pytest.raises(InputError, match=f"would do is {least} bytes"):
        bpsearch.shrink(study, least - 1)
    assert bpsearch.shrink(study, least, time=QUICK).picks()["shrunk"]["n_bytes"] <= least


def test_no_validation_row_was_seen_by_its_student_or_its_teacher(study, monkeypatch):
    """Each of the study's networks has an encoder that was fitted to just its own training rows."""
    seen, run = [], course.Course.run
    monkeypatch.setattr(course.Course, "run", lambda self, *given: (seen.append(given), run(self, *given)))
    bpsearch.shrink(study, 3000, time=QUICK)
    ((validation, by_fold, last),) = seen
    assert len(by_fold) == 3
    for fold, drafter in zip(validation.folds, by_fold, strict=True):
        assert not set(drafter.part.rows) & set(fold.validation.rows)
        for member in drafter.teacher.members:
            assert member.encoder.target[0].centre == pytest.approx(fold.training.truth.targets.mean(), rel=1e-9)
    assert len(last.part) == 240


def test_it_outlasts_a_resumed_run_and_goes_with_a_restart(study):
    with pytest.raises(InputError, match="no pick shrunk yet"):
        bpsearch.load(bpsearch.run(study), "shrunk")
    before = bpsearch.shrink(bpsearch.run(study), 3000, time=QUICK).picks()["shrunk"]
    study.write_text(study.read_text().replace("trials = 2", "trials = 3"))
    resumed = bpsearch.run(study)
    assert (resumed.summary()["trials"], resumed.picks()["shrunk"]) == (3, before)
    assert f"{before['n_bytes']:,} bytes in C" in str(resumed)
    assert "shrunk" not in bpsearch.run(study, restart=True).picks()


def test_a_pick_that_fits_and_beats_every_student_is_taken_as_it_is(study, monkeypatch):
    monkeypatch.setitem(classroom._UNHINDERED, "dropout", 0.98)
    stored = bpsearch.shrink(study, "1MB", time=QUICK)
    rows = samples.columns("regression", 20, seed=1)
    assert stored.picks()["shrunk"]["validation"] == stored.picks()["best"]["validation"]
    np.testing.assert_array_equal(*(bpsearch.load(stored, pick).predict(rows) for pick in ("shrunk", "best")))


def test_stopping_keeps_the_best_so_far_but_never_a_worse_one(study):
    first = stop_at("student", study, 3000)["shrunk"]
    assert first["n_bytes"] <= 3000
    assert first["test"] is not None
    assert stop_at("student", study, 1300)["shrunk"] == first


def test_a_study_that_was_not_run_or_whose_table_has_changed_is_refused(study, tmp_path):
    with pytest.raises(InputError, match="no model to shrink yet"):
        bpsearch.shrink(samples.write_study(tmp_path), "4kB")
    samples.write_csv(study.with_name("table.csv"), samples.columns("regression", seed=2))
    with pytest.raises(InputError, match=r"data\.train"):
        bpsearch.shrink(study, "4kB")


def test_free_text_and_a_column_that_a_float_cannot_hold_are_left_out(tmp_path):
    columns = samples.columns("binary")
    columns["note"] = [f"the {k % 7} red foxes ran {k} miles" for k in range(240)]
    columns["serial"] = (1e9 + np.random.default_rng(0).normal(size=240)).tolist()
    data = {"train": columns, "target": "y", "text": ["note"], "numeric": ["serial"], "test": 0}
    settings = {"database": tmp_path / "results.db", "data": data, "space": SPACE}
    settings["search"] = {"trials": 1, "networks": 2, "workers": 2, "metric": "f1"}
    bpsearch.run(settings)
    stored = bpsearch.shrink(settings, "4kB", time=QUICK)
    predictor = bpsearch.load(stored, "shrunk")
    assert predictor.model.head.threshold == stored.picks()["shrunk"]["threshold"] is not None
    predictor.export(tmp_path / "model.c")
    _, _, labels = compiled.predict(tmp_path / "model.c", predictor.model.schema, untrained.plain_arrays(columns))
    assert labels == predictor.predict(columns).tolist()
    assert np.mean(np.array(labels) == columns["y"]) > 0.75


@pytest.mark.parametrize(("text", "n"), {"16kB": 16_000, "1.1 kb": 1100, "4KiB": 4096, "900": 900}.items())
def test_sizes_are_read(text, n):
    assert Request.checked(text).max_size == n


@pytest.mark.parametrize("stated", [("big",), ("16 cats",), (0,), (-1,), (True,), ("4kB", "soon"), ("4kB", 0)])
def test_a_bad_size_or_time_is_refused(stated):
    with pytest.raises(InputError, match=r"The (size|time): expected"):
        Request.checked(*stated)


def test_the_docs_example_runs(tmp_path, monkeypatch, capsys):
    from bpsearch.cli import app

    root = Path(__file__).parents[3]
    page = (root / "docs/firmware.md").read_text("utf-8")
    shutil.copytree(root / "studies", tmp_path / "studies")
    study = tmp_path / "studies/penguins.toml"
    study.write_text(study.read_text().replace("trials = 40", "trials = 3\nworkers = 1"))
    (tmp_path / "main.c").write_text(re.search(r"(?s)```c\n(.*?)```", page)[1])
    monkeypatch.chdir(tmp_path)
    for command in re.findall(r"(?m)^    bpsearch (.*penguins.*)$", page):
        app(command.split() + ["--time", "0.5s"] * command.startswith("shrink"), standalone_mode=False)
    assert "The size cost" in capsys.readouterr().out
    compiled.run(*re.search(r"(?m)^    (gcc .*)$", page)[1].split(), *compiled.WARNINGS)
    assert compiled.run("./a.out").startswith("male, with probability ")
