import csv
import logging
import pickle
import signal
import subprocess
import sys
import warnings

import numpy as np
import optuna
import pandas as pd
import polars as pl
import pytest
import samples
import untrained
from python_examples import run_examples
from threadpoolctl import threadpool_info, threadpool_limits

import bpsearch


def settings(folder, table, **search):
    return {
        "database": folder / "results.db",
        "data": {"train": table, "target": "y"},
        "search": {"trials": 4, "networks": 2, "workers": 1} | search,
        "space": samples.QUICK_SPACE,
    }


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return bpsearch.run(samples.write_study(tmp_path_factory.mktemp("api")))


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
def test_a_table_in_memory_gives_the_same_study_as_its_file(study, tmp_path, form):
    assert bpsearch.run(settings(tmp_path, form(samples.columns()))).picks() == study.picks()


def test_an_array_study_resumes_and_restarts(tmp_path):
    array = np.random.default_rng(0).normal(size=(80, 3))
    for trials, restart, expected in (1, False, 1), (2, False, 2), (1, True, 1):
        stated = settings(tmp_path, array, trials=trials) | {"data": {"train": array, "target": -1}}
        study = bpsearch.run(stated, restart=restart)
        assert len(study.leaderboard()) == expected
    assert bpsearch.load(study).predict(array[:, :2]).shape == (80,)


def test_a_frames_trial_number_finds_its_trial(study):
    number = pd.DataFrame(study.leaderboard())["trial"][0]
    assert study.trial(number) == study.trial(int(number))
    assert bpsearch.load(study, trial=number).model.origin["trial"] == number


@pytest.mark.parametrize("keys", [{"sort": "size"}, {"state": "done"}])
def test_the_leaderboard_refuses_an_unknown_order_or_state(study, keys):
    with pytest.raises(bpsearch.InputError, match="expected one of"):
        study.leaderboard(**keys)


def test_a_target_that_is_one_columns_label_and_anothers_position_is_refused(tmp_path):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)))
    with pytest.raises(bpsearch.InputError, match="write -1 for that one, or -2"):
        bpsearch.run(settings(tmp_path, frame) | {"data": {"train": frame, "target": 2}})


def test_a_run_is_silent_and_leaves_the_process_as_it_was(study, tmp_path, capfd):
    def state():
        loggers = [(each.level, each.handlers[:], each.propagate) for each in map(logging.getLogger, (None, "optuna"))]
        handlers = [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)]
        return loggers, handlers, optuna.logging.get_verbosity(), [pool["num_threads"] for pool in threadpool_info()]

    with threadpool_limits(2):
        before = state()
        bpsearch.run(settings(tmp_path, samples.columns(), trials=1))
        assert state() == before
    assert capfd.readouterr() == ("", "")
    bpsearch.run(settings(tmp_path, samples.columns(), trials=2), verbose=True)
    assert "Resuming after 1 trial" in capfd.readouterr().err


def test_predictions_are_those_of_the_command(study, tmp_path, cli):
    bpsearch.load(study, "ensemble").export(tmp_path / "m.safetensors")
    table = samples.write_csv(tmp_path / "new.csv", samples.columns(seed=1))
    rows = list(csv.DictReader(cli("predict", "m.safetensors", table).stdout.splitlines()))
    model = pickle.loads(pickle.dumps(bpsearch.load(tmp_path / "m.safetensors")))
    assert model.predict(pd.read_csv(table)).tolist() == [row["prediction"] for row in rows]
    assert model.predict_proba(table)[:, 1].tolist() == [np.float32(row["probability_yes"]) for row in rows]


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame])
@pytest.mark.parametrize("extra", [(), ("when",), ("grade",)])
def test_a_row_alone_is_predicted_as_among_others(form, extra):
    columns = untrained.table() | {"grade": np.tile(np.float32([0.1, 0.7]), 120)}
    columns = {name: columns[name] for name in ("a", "b", "colour", "town", *extra, "y")}
    reading = {"categorical": ["grade"] if "grade" in extra else []}
    model, frame = bpsearch.Predictor(untrained.model(columns, reading=reading)), form(columns)
    assert np.array_equal(
        [model.predict_proba(frame[i : i + 1])[0] for i in range(40)], model.predict_proba(frame[:40])
    )


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
def test_a_timestamp_alone_is_read_as_among_others(zone):
    moments = pd.date_range("2020-01-01", periods=240, freq="31h1500ms", tz=zone)
    frame = pd.DataFrame(samples.columns() | {"when": moments.where(np.arange(240) != 3)})
    model = bpsearch.Predictor(untrained.model(frame))
    assert np.array_equal([model.predict_proba(frame[i : i + 1])[0] for i in range(8)], model.predict_proba(frame[:8]))


def test_a_suspected_leak_is_a_warning(tmp_path):
    table = samples.columns()
    with pytest.warns(UserWarning, match="'copy' may give the target away") as caught:
        bpsearch.run(settings(tmp_path, table | {"copy": table["y"]}, trials=1))
    assert caught[0].filename == __file__


def test_evaluate_takes_row_weights(study):
    model, frame = bpsearch.load(study), pd.DataFrame(samples.columns(seed=1))
    weighted = model.evaluate(frame.assign(w=(frame.index < 50) * 1), weight="w")
    assert weighted["score"] == pytest.approx(model.evaluate(frame[:50])["score"])


def test_a_predictor_takes_reading_options_and_warns_of_skipped_lines(tmp_path):
    model, path = bpsearch.Predictor(untrained.model(samples.columns())), tmp_path / "new.csv"
    path.write_text("colour!a!b!town\nred!1,234!none!t1\nre")
    with pytest.warns(UserWarning, match="Skipped 1 line") as caught:
        probabilities = model.predict_proba(path, separator="!", decimal=",", missing="none")
    assert np.array_equal(probabilities, model.predict_proba({"colour": "red", "a": 1.234, "b": None, "town": "t1"}))
    assert caught[0].filename == __file__


def test_a_frame_sorted_by_its_index_is_split_by_date(tmp_path):
    frame = pd.DataFrame(samples.columns(), pd.date_range("2020-01-01", periods=240))
    study = bpsearch.run(settings(tmp_path, frame, trials=1))
    model = bpsearch.load(study)
    assert study.problem.split.startswith("ordered by index")
    assert np.array_equal(model.predict_proba(frame[7:8])[0], model.predict_proba(frame)[7])


def test_a_file_name_may_start_with_a_tilde(study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bpsearch.load(study).export("~draft.safetensors")
    assert bpsearch.load("~draft.safetensors").task == "classification"


def test_threads_change_no_result():
    model = bpsearch.Predictor(untrained.model(samples.columns("regression")))
    frame, model.workers = pd.DataFrame(samples.columns()), 3
    assert np.array_equal(model.predict(pd.concat([frame] * 100)), np.tile(model.predict(frame), 100))
    assert model.predict(frame[:0]).shape == (0,)


@pytest.mark.parametrize("labels", [[-1, 10], [0.5, 2.0], [False, True], ["no", "yes"], ["007", "010"], ["1", "x"]])
def test_labels_compare_equal_to_the_users(labels):
    columns = samples.columns() | {"y": labels * 120}
    model = bpsearch.Predictor(untrained.model(columns))
    assert [(type(each), each) for each in model.labels.tolist()] == [(type(each), each) for each in labels]
    assert set(model.predict(columns).tolist()) <= set(labels)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: bpsearch.run(pd.DataFrame()), "Expected a study file or a mapping"),
        (lambda _: bpsearch.run({"data": {"train": "t.csv", "targte": "y"}}), "Did you mean 'target'"),
        (lambda _: bpsearch.load("m.safetensors", "best"), "apply only to a study"),
        (lambda _: bpsearch.load(None), "Expected the path of a model file"),
        (lambda study: bpsearch.load(study, "best", trial=0), "not both"),
        (lambda study: bpsearch.load(study).predict([], ignore=["a"]), "ignore is not a reading option"),
        (lambda study: bpsearch.load(study).predict(pd.DataFrame({"a": [1.0]})), "lacks the columns 'b'"),
        (lambda _: bpsearch.Predictor(untrained.model(samples.columns("regression"))).predict_proba([]), "Use predict"),
    ],
)
def test_bad_arguments_are_explained(study, call, message):
    with pytest.raises(bpsearch.InputError, match=message):
        call(study)


def test_libraries_load_only_when_needed():
    show = "print([name for name in ('numpy', 'numba', 'optuna', 'sqlalchemy', 'onnx') if name in sys.modules])"
    code = f"import sys, bpsearch; {show}; bpsearch.load; {show}"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).splitlines() == ["[]", "['numpy']"]


def test_the_examples_in_the_docs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert len(run_examples("python.md")["leaders"]) == 3
    assert (tmp_path / "churn.onnx").exists()


def test_cells_unlike_those_of_training_are_a_warning(study):
    model, towns = bpsearch.load(study), samples.columns()["town"]
    usual = {"a": 0.0, "b": None, "colour": "red", "town": max(towns, key=towns.count)}
    with warnings.catch_warnings(action="error"):
        model.predict(usual)
    expected = "a: 1 cell is missing.* b: 2 cells are outside the range.* colour: 1 cell is of a category"
    rows = [usual | {"a": None, "b": 101.0}, usual | {"b": -1.0, "colour": "pink"}]
    for call in model.predict, model.predict_proba, lambda rows: model.evaluate([row | {"y": "no"} for row in rows]):
        with pytest.warns(bpsearch.DataWarning, match=expected) as caught:
            call(rows)
        assert caught[0].filename == __file__


def test_evaluate_repeats_the_test_score_with_the_studys_weights_and_groups(tmp_path):
    def table(seed):
        frame = pd.DataFrame(samples.columns("regression", seed=seed))
        return frame.assign(w=frame.index % 5 + 1, clinic=[f"c{seed}-{row // 20}" for row in frame.index])

    table(1).to_csv(test := tmp_path / "test.csv", index=False)
    data = {"train": table(0), "test": test, "target": "y", "weight": "w", "group": "clinic"}
    study = bpsearch.run(settings(tmp_path, None, trials=2) | {"data": data})
    bpsearch.load(study).export(tmp_path / "m.safetensors")
    model, stored = bpsearch.load(tmp_path / "m.safetensors"), study.picks()["best"]
    found, plain = model.evaluate(table(1)), model.evaluate(table(1).drop(columns=["w", "clinic"]))
    expected = [stored[key] for key in ("test", "test_low", "test_high")]
    assert [found[key] for key in ("score", "low", "high")] == pytest.approx(expected)
    errors = model.predict(table(1)) - table(1).y
    assert found["score"] != plain["score"] == pytest.approx(np.sqrt(np.mean(errors**2)))


@pytest.mark.parametrize("keys", [{}, {"order_by": "day", "ignore": ["day"]}, {"split": "ordered", "ignore": ["day"]}])
def test_evaluate_repeats_the_interval_of_an_ordered_test_file(tmp_path, keys):
    frame = pd.DataFrame(samples.columns("regression", n=400)).assign(day=pd.date_range("2020-01-01", periods=400))
    later = frame[200:].sample(frac=1, random_state=0)
    data = {"train": frame[:200], "test": later, "target": "y"} | keys
    study = bpsearch.run(settings(tmp_path, None, trials=1) | {"data": data})
    found, stored = bpsearch.load(study).evaluate(later), study.picks()["best"]
    assert [found["low"], found["high"]] == pytest.approx([stored["test_low"], stored["test_high"]])
    assert "close in time" in " ".join(found["notes"])


def test_rows_and_columns_that_are_left_out_are_warnings(tmp_path):
    table = samples.columns() | {"n": list(range(240))}
    table["y"][7] = None
    with pytest.warns(bpsearch.DataWarning) as caught:
        bpsearch.run(settings(tmp_path, table, trials=1))
    said = " ".join(str(warning.message) for warning in caught)
    assert "column 'n'" in said and "1 row" in said
