import csv
import io
import json

import onnx
import pytest
from samples import columns, run, write_csv, write_study
from serving import table_bytes

ROW = {"a": 1.5, "b": 30, "colour": "red", "town": "t1"}


def test_a_study_file_gives_the_same_study_as_on_the_command_line(service, tmp_path):
    path = write_study(tmp_path, "regression", name="same", data={"test": "held.csv"})
    held = write_csv(tmp_path / "held.csv", columns("regression", 60, seed=1))
    files = {"train": ("table.csv", (tmp_path / "table.csv").read_bytes()), "test": ("held.csv", held.read_bytes())}
    assert service.post("/studies", data={"settings": path.read_text()}, files=files).status_code == 201
    study, local = service.wait("same"), run(path)
    assert study["picks"] == local.picks()
    assert (study["trials"], study["progress"], study["metric"]) == (4, 1, "rmse")
    assert list(service.scores("same")) == [trial["trial"] for trial in local.leaderboard()]
    assert len(service.get("/studies/same/leaderboard?limit=2").json()) == 2


def test_predictions_match_the_downloaded_model(service, cli, tmp_path):
    download = service.get("/studies/done/model?pick=ensemble")
    assert download.headers["content-disposition"] == 'attachment; filename="done-ensemble.safetensors"'
    (tmp_path / "model.safetensors").write_bytes(download.content)
    table = columns(n=20, seed=2)
    table["colour"][0] = "mauve"
    printed = cli("predict", "model.safetensors", write_csv(tmp_path / "new.csv", table))
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    answer = service.post("/studies/done/predict?pick=ensemble", json={"rows": rows}).json()
    for served, expected in zip(answer["predictions"], csv.DictReader(io.StringIO(printed.stdout)), strict=True):
        assert served["prediction"] == expected["prediction"]
        assert served["probability_yes"] == pytest.approx(float(expected["probability_yes"]))
    assert answer["notes"] == printed.stderr.splitlines() != []


def test_onnx_and_the_report_download_without_server_paths(service):
    model, report = service.get("/studies/done/model?format=onnx"), service.get("/studies/done/report")
    onnx.checker.check_model(onnx.load_from_string(model.content))
    assert report.headers["content-disposition"] == 'attachment; filename="done.html"'
    assert "accuracy" in report.text
    assert str(service.folder).encode() not in model.content + report.content


def test_the_command_line_shares_the_database(service, cli, tmp_path):
    database = service.folder / "results.db"
    local = run(write_study(tmp_path, name="local/one", database=str(database)))
    service.submit("doomed")
    service.wait("doomed")
    study = service.study("local%2Fone")
    assert (study["state"], study["submitted"], study["picks"]) == ("finished", False, local.picks())
    assert service.post("/studies/local%2Fone/predict", json={"rows": [ROW]}).status_code == 200
    assert "command line" in service.post("/studies/local%2Fone/resume").json()["detail"]
    cli("delete", database, "--study", "doomed", "--yes")
    assert [study["study"] for study in service.get("/studies").json()] == ["done", "local/one"]


def test_preview_and_check_keep_nothing(service):
    before, files = service.uploads(), {"train": ("table.csv", table_bytes())}
    assert service.post("/preview", files=files).json()[2] == {"name": "colour", "cells": columns()["colour"][:5]}
    reading = service.post("/check", data={"settings": "data.target = -1"}, files=files).json()
    assert [column["role"] for column in reading["columns"]] == [*["numeric"] * 2, *["categorical"] * 2, "target"]
    assert (reading["rows"], service.uploads()) == (240, before)


def test_a_bad_column_gets_the_message_of_the_command_line(service, cli, tmp_path):
    printed = cli("check", write_study(tmp_path, data={"target": "colur"}), code=2).stderr
    error = service.submit("bad", data={"target": "colur"}, status=422)
    assert (f"Error: {error['detail']}\n", error["key"]) == (printed, "data.target")


@pytest.mark.parametrize(
    ("changes", "status", "key", "words"),
    [
        ({"name": "done"}, 409, "name", "There is a study 'done' already"),
        ({"name": "a/b"}, 422, "name", "slash"),
        ({"search": {"trails": 3}}, 422, "search.trails", "Did you mean 'trials'?"),
        ({"search": {"time": "soon"}}, 422, "search.time", 'such as "30s"'),
        ({"name": "\ud800"}, 422, "settings", "neither a study file nor JSON"),
        ({"files": {"train": ("notes.pdf", b"%PDF-1.7")}}, 422, None, "notes.pdf is in PDF format"),
        ({"files": {"train": ("empty.csv", b"")}}, 422, None, "empty.csv"),
    ],
)
def test_a_bad_study_is_refused_and_leaves_nothing(service, changes, status, key, words):
    before = service.uploads()
    error = service.submit(**{"name": "bad"} | changes, status=status)
    assert error["key"] == key and words in error["detail"]
    assert service.uploads() == before and service.get("/studies/bad").status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("dome/predict", {"rows": [ROW]}, 404, "Did you mean 'done'?"),
        ("done/predict?pick=worst", {"rows": [ROW]}, 422, "'best', 'ensemble' or 'smallest'"),
        ("done/predict", {"rows": [{"a": 1}]}, 422, "colour"),
        ("done/predict", {"rows": [ROW | {"a": "many"}]}, 422, "many"),
        ("done/predict", {"rows": [ROW | {"a": None}, ROW | {"a": 10**400}]}, 422, "rows"),
        ("done/predict", {"rows": [ROW | {"a": [1]}]}, 422, "rows"),
        ("done/cancel", {}, 409, "nothing to cancel"),
        ("done/resume", {"trials": 0}, 422, "search.trials"),
    ],
)
def test_a_bad_request_says_what_is_wrong(service, path, body, status, words):
    response = service.post(f"/studies/{path}", content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert response.status_code == status and words in response.json()["detail"]
