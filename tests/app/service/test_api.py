import csv
import io
import json

import onnx
import pytest
from samples import columns, run, write_csv, write_study
from serving import ENDLESS, ON_BOTH_ENGINES, table_bytes

from bpsearch.service.routes.downloads import attachment, notes_header

ROW = {"a": 1.5, "b": 30, "colour": "red", "town": "t1"}


@ON_BOTH_ENGINES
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
    files = {"table": ("new.csv", table_bytes(columns("regression", n=5)))}
    assert service.post("/studies/same/predictions?interval=0.9", files=files).text.startswith("prediction,low,high")
    assert service.post("/studies/same/predictions?interval=90", files=files).json()["key"] == "interval"


@ON_BOTH_ENGINES
def test_rows_are_predicted_like_a_table(service):
    table = columns(n=20, seed=2)
    table["colour"][0] = "mauve"
    rows = [dict(zip(table, cells, strict=True)) for cells in zip(*table.values(), strict=True)]
    answer = service.post("/studies/done/predict?pick=ensemble", json={"rows": rows}).json()
    whole = service.post("/studies/done/predictions?pick=ensemble", files={"table": ("new.csv", table_bytes(table))})
    for served, expected in zip(answer["predictions"], csv.DictReader(io.StringIO(whole.text)), strict=True):
        assert served["prediction"] == expected["prediction"]
        assert served["probability_yes"] == pytest.approx(float(expected["probability_yes"]))
    assert answer["notes"] == json.loads(whole.headers["x-notes"]) != []


def test_a_table_is_predicted_as_on_the_command_line(service, cli, tmp_path):
    (tmp_path / "model.safetensors").write_bytes(service.get("/studies/done/model?pick=smallest").content)
    table = {"id": [f"={row}" for row in range(60)]} | columns(n=60, seed=2)
    table["colour"][0], table["a"][1] = "紫", "lost"
    path = write_csv(tmp_path / "new.csv", table)
    printed = cli("predict", "model.safetensors", "new.csv", "--keep", "id", "--keep", "colour", "--missing", "lost")
    before, files = service.uploads(), {"table": ("new.csv", path.read_bytes())}
    wanted, settings = {"pick": "smallest", "keep": ["id", "colour"]}, {"settings": 'data.missing = "lost"'}
    for query, form in (wanted, settings), ({}, wanted | settings):
        response = service.post("/studies/done/predictions", params=query, data=form, files=files)
        assert response.text == printed.stdout
        assert json.loads(response.headers["x-notes"]) == printed.stderr.splitlines() != []
    assert response.headers["content-disposition"] == 'attachment; filename="done-predictions.csv"'
    refused = service.post("/studies/done/predictions", files=files)
    assert refused.status_code == 422 and "new.csv" in refused.text and "lost" in refused.text
    assert service.post("/studies/done/predictions?pik=best", files=files).json()["key"] == "pik"
    assert service.uploads() == before


@ON_BOTH_ENGINES
def test_a_queued_study_shows_its_data_and_budget(service):
    service.submit("first", search=ENDLESS)
    study = service.submit("second", data={"target": -1, "ignore": "town"}, search={"time": "1m"})
    assert (study["state"], study["table"], study["budget"]) == ("queued", "table.csv", {"trials": 4, "time": 60})
    assert [study["data"][key] for key in ("targets", "ignored", "split")] == [["y"], ["town"], "random, stratified"]


@ON_BOTH_ENGINES
def test_more_time_counts_from_the_time_used(service):
    service.submit("short", search={"trials": 1})
    used = service.wait("short")["seconds"]
    refused = service.post("/studies/short/resume", json={"more_time": "15m"})
    assert refused.json()["detail"].endswith(f"900 s in all, and this one has {int(900 - used)} s left.")
    resumed = service.post("/studies/short/resume", json={"more_time": "10m"}).json()
    assert resumed["budget"] == {"trials": None, "time": used + 600}


@pytest.mark.parametrize(
    ("stem", "names"),
    [
        ("企鹅", "filename=\"study.html\"; filename*=UTF-8''%E4%BC%81%E9%B9%85.html"),
        ('../a "b"\u202e\r\n', 'filename="a_b_.html"'),
    ],
)
def test_a_download_keeps_its_name_in_any_script(stem, names):
    assert attachment(stem, ".html") == {"Content-Disposition": f"attachment; {names}"}


def test_many_notes_fit_in_a_header():
    (header,) = notes_header([f"列 {number}: 1 cell is missing." for number in range(1000)]).values()
    *shown, rest = json.loads(header)
    assert header.isascii() and len(header) < 3500
    assert rest.startswith(f"And {1000 - len(shown)} more")


@ON_BOTH_ENGINES
def test_onnx_and_the_report_download_without_server_paths(service):
    model, report = service.get("/studies/done/model?format=onnx"), service.get("/studies/done/report")
    onnx.checker.check_model(onnx.load_from_string(model.content))
    assert report.headers["content-disposition"] == 'attachment; filename="done.html"'
    assert "accuracy" in report.text
    for private in (str(service.folder), service.database, "upload-"):
        assert private.encode() not in model.content + report.content


@ON_BOTH_ENGINES
def test_the_command_line_shares_the_database(service, cli, tmp_path):
    local = run(write_study(tmp_path, name="local/one", database=service.database))
    service.submit("doomed")
    service.wait("doomed")
    study = service.study("local%2Fone")
    assert (study["state"], study["submitted"], study["picks"]) == ("finished", False, local.picks())
    assert service.post("/studies/local%2Fone/predict", json={"rows": [ROW]}).status_code == 200
    assert "command line" in service.post("/studies/local%2Fone/resume").json()["detail"]
    cli("delete", service.database, "--study", "doomed", "--yes")
    assert [study["study"] for study in service.get("/studies").json()] == ["done", "local/one"]


@ON_BOTH_ENGINES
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
@ON_BOTH_ENGINES
def test_a_bad_study_is_refused_and_leaves_nothing(service, changes, status, key, words):
    before = service.uploads()
    error = service.submit(**{"name": "bad"} | changes, status=status)
    assert error["key"] == key and words in error["detail"]
    assert service.uploads() == before and service.get("/studies/bad").status_code == 404


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("dome/predict", {"rows": [ROW]}, 404, "Did you mean 'done'?"),
        ("done/predict?pick=worst", {"rows": [ROW]}, 422, "'best', 'ensemble', 'smallest' or 'shrunk'"),
        ("done/predict", {"rows": [{"a": 1}]}, 422, "colour"),
        ("done/predict", {"rows": [ROW | {"a": "many"}]}, 422, "many"),
        ("done/predict", {"rows": [ROW | {"a": None}, ROW | {"a": 10**400}]}, 422, "rows"),
        ("done/predict", {"rows": [ROW | {"a": [1]}]}, 422, "rows"),
        ("done/cancel", {}, 409, "nothing to cancel"),
        ("done/resume", {"trials": 0}, 422, "search.trials"),
    ],
)
@ON_BOTH_ENGINES
def test_a_bad_request_says_what_is_wrong(service, path, body, status, words):
    response = service.post(f"/studies/{path}", content=json.dumps(body), headers={"Content-Type": "application/json"})
    assert response.status_code == status and words in response.json()["detail"]
