import csv
import io
import json
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import PureWindowsPath

import numpy as np
import processes
import pytest
from samples import columns, run, write_csv, write_study

from bpsearch.cli import main
from bpsearch.cli.commands.studies import as_seen_from
from bpsearch.cli.details import print_summary
from bpsearch.wording import cell, cells_like

PICKS = ["best", "ensemble", "smallest"]


def labelled(n=240, seed=0):
    table = columns(n=n, seed=seed)
    return table | {"y": ["007" if y == "yes" else "-1" for y in table["y"]], "id": [f"{k:04}" for k in range(n)]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    write_csv(folder / "table.csv", labelled())
    write_csv(folder / "validation.csv", labelled(80, seed=1))
    data = {"validation": "validation.csv", "ignore": ["id"], "positive": "007"}
    return folder, run(write_study(folder, data=data, search={"trials": 6, "metric": "f1"}))


@pytest.fixture
def command(finished, tmp_path, monkeypatch, capsys):
    """Runs a command in this process, beside a copy of the finished study."""
    shutil.copytree(finished[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def command(*arguments, code=0):
        monkeypatch.setattr(sys, "argv", ["bpsearch", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        output = capsys.readouterr()
        assert ended.value.code == code, output
        return output

    command("export", "study.toml", "-o", "m.safetensors")
    return command


def rows(output):
    return list(csv.DictReader(io.StringIO(output.out)))


def f1(actual, predictions):
    actual, predicted = np.array(actual) == "007", np.array([row["prediction"] == "007" for row in predictions])
    return 2 * (actual & predicted).sum() / (actual.sum() + predicted.sum())


@pytest.mark.parametrize("pick", PICKS)
def test_an_export_and_an_audit_reproduce_the_stored_scores(command, finished, pick):
    stored = finished[1].picks()[pick]
    command("export", "results.db", "-o", "m.safetensors", "--pick", pick)
    predicted = rows(command("predict", "m.safetensors", "validation.csv"))
    evaluated = json.loads(command("evaluate", "m.safetensors", "validation.csv", "--json").out)
    audited = rows(command("audit", "study.toml", "--pick", pick))
    assert f1(labelled(80, seed=1)["y"], predicted) == pytest.approx(stored["validation"])
    assert (evaluated["metric"], evaluated["score"]) == ("f1", pytest.approx(stored["validation"]))
    assert f1([row["y"] for row in audited], audited) == pytest.approx(stored["test"])
    assert [float(row["a"]) for row in audited] == [labelled()["a"][int(row["id"])] for row in audited]


def test_a_row_predicts_the_same_alone_with_its_columns_in_any_order(command, tmp_path):
    batch = rows(command("predict", "m.safetensors", "table.csv", "--keep", "id"))
    assert list(batch[0]) == ["id", "prediction", "probability_-1", "probability_007"]
    assert {row["prediction"] for row in batch} == {"-1", "007"}
    for k in (0, labelled()["b"].index(None), 239):
        write_csv(tmp_path / "one.csv", {name: [values[k]] for name, values in reversed(labelled().items())})
        assert rows(command("predict", "m.safetensors", "one.csv", "--keep", "id")) == [batch[k]]


def test_surprising_cells_are_counted_and_formulas_stay_text(command, tmp_path):
    write_csv(tmp_path / "new.csv", labelled(2) | {"a": [None, 1], "colour": ["pink", "=1+1"]})
    output = command("predict", "m.safetensors", "new.csv", "--keep", "colour")
    assert [row["colour"] for row in rows(output)] == ["pink", "'=1+1"]
    assert "a: 1 cell is missing" in output.err and "colour: 2 cells are of a category" in output.err


def test_reading_options_settle_an_ambiguous_file(command, tmp_path):
    (tmp_path / "plain.csv").write_text("a,b,colour,town\n1.234,50,red,t1\n")
    (tmp_path / "other.csv").write_text("a!b!colour!town\n1,234!50!red!t1\n")
    other = command("predict", "m.safetensors", "other.csv", "--separator", "!", "--decimal", ",")
    assert other.out == command("predict", "m.safetensors", "plain.csv").out


def test_markers_and_the_header_can_be_set_for_a_later_table(command, tmp_path):
    (tmp_path / "plain.csv").write_text("a,b,colour,town,y\n,50,red,t1,007\n1,2,red,t1,-1\n")
    (tmp_path / "other.csv").write_text("none,50,red,t1,007,0\n1,2,red,t1,-1,1\n")
    for verb in ("predict", "evaluate"):
        other = command(verb, "m.safetensors", "other.csv", "--missing", "none", "--no-header")
        assert other.out == command(verb, "m.safetensors", "plain.csv").out


def test_predict_says_how_it_read_the_file(command, tmp_path):
    (tmp_path / "cut.csv").write_text("colour,a,b,town\nrosé,1,2,t1\nre", "cp1252")
    output = command("predict", "m.safetensors", "cut.csv")
    assert len(rows(output)) == 1
    assert "Read as cp1252" in output.err and "Skipped 1 line outside the table: line 3" in output.err


@pytest.mark.parametrize("name", ["other.safetensors", "other.onnx"])
def test_an_export_replaces_only_exports(command, tmp_path, name):
    (tmp_path / name).touch()
    for _ in range(2):
        command("export", "study.toml", "-o", name)
    (tmp_path / name).write_bytes(foreign := (tmp_path / name).read_bytes().replace(b"bpsearch", b"pytorch2"))
    assert "--force" in command("export", "study.toml", "-o", name, code=2).err
    assert (tmp_path / name).read_bytes() == foreign
    command("export", "study.toml", "-o", name, "--force")
    assert (tmp_path / name).read_bytes() != foreign


def test_init_keeps_the_options_that_settle_a_table(command, tmp_path):
    lines = [f"0{k % 9 + 1}/02/2020!{k % 7 + 1},234!{k % 3}!{k % 5}!{k % 2}\n" for k in range(60)]
    (tmp_path / "odd.csv").write_text("".join(lines))
    options = "--no-header --separator ! --decimal , --date-format %d/%m/%Y --categorical column_3 --ignore column_4"
    command("init", "odd.csv", "--target", "-1", *options.split())
    facts = json.loads(command("check", "odd.toml", "--json").out)
    assert [column["role"] for column in facts["columns"]] == ["date", "numeric", "categorical", "ignored", "target"]
    assert "header = false" in (tmp_path / "odd.toml").read_text()


def test_evaluate_takes_row_weights(command, tmp_path):
    write_csv(tmp_path / "weighted.csv", labelled() | {"w": [2] * 40 + [0] * 200})
    expected = f1(labelled()["y"][:40], rows(command("predict", "m.safetensors", "table.csv"))[:40])
    output = command("evaluate", "m.safetensors", "weighted.csv", "--weight", "w").out
    assert output.startswith(f"f1 {expected:.4f} (95% interval ") and "For 007: precision" in output


def test_predictions_replace_only_predictions(command, tmp_path):
    for _ in range(2):
        command("predict", "m.safetensors", "table.csv", "-o", "out.csv", "--keep", "id")
    assert "--force" in command("predict", "m.safetensors", "table.csv", "-o", "validation.csv", code=2).err
    command("predict", "m.safetensors", "table.csv", "-o", "validation.csv", "--keep", "id", "--force")
    assert (tmp_path / "validation.csv").read_text() == (tmp_path / "out.csv").read_text()
    printed = command("predict", "m.safetensors", "table.csv", "-o", "-", "--keep", "id").out
    assert printed == (tmp_path / "out.csv").read_text()


@pytest.mark.parametrize("header", ["id,remark,prediction", "id,prediction", "id", "prediction,probability_cat"])
def test_predictions_never_take_the_place_of_other_columns(command, tmp_path, header):
    (tmp_path / "mine.csv").write_text(text := f"{header}\n1\n")
    for arguments in "predict m.safetensors table.csv --keep id", "audit study.toml":
        assert "--force" in command(*arguments.split(), "-o", "mine.csv", code=2).err
    assert (tmp_path / "mine.csv").read_text() == text


@pytest.mark.parametrize(("kept", "words"), [("results.db", "belongs to a database"), ("table.csv", "is an input")])
def test_no_output_replaces_the_database_or_a_table_under_another_name(command, tmp_path, kept, words):
    before = (tmp_path / kept).read_bytes()
    for verb, name in {"audit": "link.csv", "export": "link.safetensors", "report": "link.html"}.items():
        (tmp_path / name).symlink_to(kept)
        assert words in command(verb, "study.toml", "-o", name, "--force", code=2).err
    assert (tmp_path / kept).read_bytes() == before


@pytest.mark.parametrize("number", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_leaves_no_draft(command, tmp_path, number):
    arguments = ["predict", "m.safetensors", "table.csv", "-o", "out.csv"]
    processes.command(tmp_path, *arguments, code=130, prepare=partial(processes.signal_while_saving, number))
    assert [*tmp_path.glob(".*.part"), *tmp_path.glob("out.csv")] == []


def test_nohup_keeps_its_effect(command, tmp_path):
    prepare = partial(processes.signal_while_saving, signal.SIGHUP, signal.SIG_IGN)
    processes.command(tmp_path, "export", "study.toml", "-o", "new.safetensors", prepare=prepare)
    assert (tmp_path / "new.safetensors").read_bytes() == (tmp_path / "m.safetensors").read_bytes()


def test_output_is_utf_8_in_any_locale(command, cli, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    assert cli("query", "study.toml", "SELECT char(26085) AS x", "--csv").stdout == "x\n\u65e5\n"


def test_a_name_that_is_not_utf_8_is_refused(command, tmp_path):
    (tmp_path / "table.csv").rename(tmp_path / "caf\udce9.csv")
    assert "Rename it" in command("init", "caf\udce9.csv", "--target", "y", "-o", "new.toml", code=2).err
    assert not (tmp_path / "new.toml").exists()


def test_show_describes_a_model_file_a_pick_and_a_trial(command, finished):
    facts = json.loads(command("show", "m.safetensors", "--json").out)
    assert [column["name"] for column in facts["inputs"]] == ["a", "b", "colour", "town"]
    assert (facts["labels"], facts["positive"]) == (["-1", "007"], "007")
    assert facts["threshold"] == finished[1].picks()["best"]["threshold"]
    assert "From study 'study': pick best" in command("show", "m.safetensors").out
    text = command("show", "study.toml").out
    assert f"Trial {facts['origin']['trial']}, complete" in text
    assert "learning_rate" in text and "rate_decay" not in text  # It has no effect on a cosine schedule.
    assert f"shapes = [{facts['networks'][0]['units']}]" in text
    assert len(json.loads(command("show", "results.db", "--trial", 0, "--json").out)["networks"]) == 2


def test_the_leaderboard_ranks_filters_and_marks(command):
    ranked = json.loads(command("leaderboard", "study.toml", "--state", "complete", "--json").out)
    front = json.loads(command("leaderboard", "study.toml", "--front", "--json").out)
    assert ranked == sorted(ranked, key=lambda trial: -trial["score_mean"])
    assert front == [t for k, t in enumerate(ranked) if all(t["n_parameters"] < u["n_parameters"] for u in ranked[:k])]
    output = command("leaderboard", "study.toml", "-n", 1)
    heading, top = (line.split() for line in output.out.splitlines())
    assert (heading[4], top[4], top[9:]) == ("f1", cell(ranked[0]["score_mean"]), ranked[0]["picks"])
    assert "1 of 6 trials" in output.err


def test_a_query_prints_a_table_csv_or_json(command):
    sql = "SELECT '=[b]' AS word, count(*) AS trials, NULL AS gap, -0.5 AS half FROM leaderboard"
    assert command("query", "study.toml", sql).out == "word  trials  gap     half\n=[b]       6       -0.5000\n"
    assert command("query", "study.toml", sql, "--csv").out == "word,trials,gap,half\n'=[b],6,,-0.5\n"
    assert command("query", "study.toml", "SELECT 'a;=1' AS x", "--csv").out == 'x\n"a;=1"\n'
    document = json.loads(command("query", "study.toml", sql, "--json").out)
    assert document == [{"word": "=[b]", "trials": 6, "gap": None, "half": -0.5}]
    assert json.loads(command("query", "study.toml", "SELECT 9e999 AS x", "--json").out) == [{"x": "inf"}]
    assert command("query", "study.toml", "SELECT pick FROM picks WHERE 0").out == "pick\n"


def test_a_query_sees_the_study_that_it_names(command, tmp_path):
    run(write_study(tmp_path, file="other.toml", search={"trials": 1}))

    def count(source, *options, sql="SELECT count(*) AS n FROM leaderboard"):
        return json.loads(command("query", source, sql, "--json", *options).out)[0]["n"]

    assert (count("results.db"), count("results.db", "--study", "study"), count("other.toml")) == (7, 6, 1)
    assert count("other.toml", sql="SELECT count(DISTINCT study) AS n FROM picks") == 2
    assert [line.split()[0] for line in command("studies").out.splitlines()] == ["study", "study", "other"]


def test_the_summary_gives_each_pick_beside_the_baselines(finished, capsys):
    print_summary(finished[1], "study.toml")
    text = capsys.readouterr().out
    lines = {line.split()[0]: line for line in text.splitlines() if line}
    for name, pick in finished[1].picks().items():
        assert lines[name].endswith("{validation:.4f}  {test:.4f}  {test_low:.4f} to {test_high:.4f}".format(**pick))
    assert "always 007" in lines["baseline"]
    top_linear = next(trial for trial in finished[1].leaderboard(state="complete") if not trial["units"])
    assert lines["linear"].split()[5:8] == "{trial}) {n_parameters} {score_mean:.4f}".format(**top_linear).split()
    assert text.split()[0] == "Study"
    assert "optimistic" in text and "for 007 on the test rows: precision" in text and "bpsearch export" in text


@pytest.mark.parametrize(
    ("typed", "found", "written"),
    [("t.csv", r"C:\data\t.csv", "C:/data/t.csv"), ("t.csv", r"\\host\share\t.csv", "//host/share/t.csv")],
)
def test_init_gives_the_full_path_of_a_table_on_another_drive(typed, found, written):
    assert as_seen_from(*map(PureWindowsPath, (r"D:\studies", typed, found))).as_posix() == written


def test_init_names_the_table_as_seen_from_the_study_file(command, tmp_path):
    (tmp_path / "studies").mkdir()
    command("init", "table.csv", "--target", "y", "-o", "studies/new.toml")
    assert 'train = "../table.csv"' in (tmp_path / "studies" / "new.toml").read_text()


def test_init_writes_a_study_that_check_reads(command):
    command("init", "table.csv", "--target", "Y")
    facts = json.loads(command("check", "table.toml", "--json").out)
    assert (facts["rows"], facts["task"], facts["target"]) == (240, "classification", "y")
    assert [column["role"] for column in facts["columns"]][:5] == ["numeric"] * 2 + ["categorical"] * 2 + ["target"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("check table.csv", "first do: bpsearch init table.csv --target"),
        ("export study.toml -o x.safetensors --pick bets", "Did you mean 'best'?"),
        ("export study.toml -o x.safetensors --pick best --trial 0", "not both"),
        ("show m.safetensors --pick ensemble", "do not apply"),
        ("show results.db --trial 99", "has no trial 99"),
        ("studies ~no-such-user.db", "~no-such-user.db"),
        ("query results.db SELECT(1) --study stuyd", "Did you mean 'study'?"),
        ("query results.db VACUUM", "only reads"),
        ("predict m.safetensors table.csv -o x.csv --encoding klingon", "--encoding: 'klingon' is not"),
        ("predict m.safetensors table.csv -o x.csv --keep colur", "Did you mean 'colour'?"),
        ("predict m.safetensors table.csv -o table.csv --force", "is an input"),
        ("audit study.toml -o results.db --force", "The output is CSV"),
        ("audit study.toml -o results.db-wal --force", "belongs to a database"),
        ("predict m.safetensors table.csv -o x.xlsx", "The output is CSV"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(command, tmp_path, arguments, words):
    def contents():
        return {path.name: path.read_bytes() for path in tmp_path.iterdir() if ".db-" not in path.name}

    before = contents()
    assert words in command(*arguments.split(), code=2).err
    assert contents() == before


def test_commands_import_only_the_slow_libraries_that_they_need(command):
    script = """
import sys
from bpsearch.cli import app
for arguments in sys.argv[1:]:
    app(arguments.split(), standalone_mode=False)
    print(*sorted({"sqlalchemy", "numpy", "pyarrow", "optuna", "numba"} & sys.modules.keys()), file=sys.stderr)
"""
    needs = {"--help": ""} | dict.fromkeys(["studies", "query study.toml SELECT(1)"], "sqlalchemy")
    readers = ["leaderboard study.toml", "show study.toml", "export study.toml -o m.safetensors", "show m.safetensors"]
    needs |= dict.fromkeys(readers, "numpy sqlalchemy") | {"check study.toml": "numpy pyarrow sqlalchemy"}
    result = subprocess.run([sys.executable, "-c", script, *needs], capture_output=True, text=True, check=True)
    assert result.stderr.splitlines() == [*needs.values()]


@pytest.mark.parametrize(
    ("values", "texts"),
    [
        ([0.5, 0.0], "0.5000 0.0000"),
        ([0.000123456], "0.0001235"),
        ([9999.9], "10000"),
        ([45.678, 123.4, 5000.0], "45.68 123.40 5000.00"),
        ([0.00812, 0.0123, 0.2], "0.0081 0.0123 0.2000"),
        ([-0.92621, 42.5, 60.0], "-0.9262 42.5000 60.0000"),
        ([0.00012, 0.003, 0.004], "0.000120 0.003000 0.004000"),
        ([1e-17, 0.5, 0.6, 1e20, float("inf")], "1.000e-17 0.5000 0.6000 1.000e+20 inf"),
    ],
)
def test_the_numbers_of_a_column_have_the_same_decimals(values, texts):
    assert " ".join(map(cells_like(values), values)) == texts


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize(
    ("file", "old", "new", "difference"),
    [
        ("study.toml", '["id"]', '["id", "a"]', 'data.ignore: was ["id"], is now ["id", "a"]'),
        ("study.toml", 'metric = "f1"', "", 'search.metric: was "f1", is now not set'),
        ("study.toml", "epochs = 8", "epochs = 9", "space.epochs: was 8, is now 9"),
        ("study.toml", '"table.csv"', '"other.csv"', 'data.train: was "table.csv", is now "other.csv"'),
        ("study.toml", "ignore", "ignor", "data.ignor is not a known key"),
        ("table.csv", "red", "blue", 'data.train: the contents of "table.csv" have changed'),
    ],
)
def test_an_edited_study_hands_over_no_old_result(command, tmp_path, file, old, new, difference):
    edit(tmp_path / file, old, new)
    for verb, *options in map(str.split, ["export -o new.safetensors", "report -o new.html", "show", "leaderboard"]):
        refusal = command(verb, "study.toml", *options, code=2).err
        assert difference in refusal
    assert not list(tmp_path.glob("new.*"))
    command("export", *refusal.split()[-3:], "-o", "new.safetensors")
    assert (tmp_path / "new.safetensors").read_bytes() == (tmp_path / "m.safetensors").read_bytes()
    command("delete", "study.toml", "--yes")


def test_an_edit_that_changes_no_model_is_let_through(command, tmp_path):
    (tmp_path / "validation.csv").unlink()
    (tmp_path / "table.csv").rename(tmp_path / "renamed.csv")
    inferred = 'task = "classification"\nnumeric = ["a", "b"]\ntest = 0.15'
    edit(tmp_path / "study.toml", '"table.csv"', f'"renamed.csv"\n{inferred}')
    edit(tmp_path / "study.toml", "trials = 6", 'time = "5m"')
    command("export", "study.toml", "-o", "new.safetensors")
    assert (tmp_path / "new.safetensors").read_bytes() == (tmp_path / "m.safetensors").read_bytes()


def test_a_run_brings_the_stored_study_in_line_with_its_file(command, tmp_path):
    edit(tmp_path / "study.toml", "[search]", "[search]\ntolerance = 0.5")
    assert "search.tolerance" in command("show", "study.toml", code=2).err
    command("run", "study.toml")
    command("show", "study.toml")
