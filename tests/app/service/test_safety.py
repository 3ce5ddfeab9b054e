import asyncio
import http.client
import json
import mimetypes
import re
import subprocess
import sys

import httpx
import psutil
import pytest
from serving import ENDLESS, ON_BOTH_ENGINES, PATIENCE, table_bytes, wait_for

from bpsearch.model.errors import InputError
from bpsearch.service.limits import Limits
from bpsearch.service.server import create_app, serve
from bpsearch.storage.database.connection import locate

JSON, FORM = {"Content-Type": "application/json"}, {"Content-Type": "multipart/form-data; boundary=x"}


def begin(service, path, headers, chunk=None):
    """The answer to a request whose body never ends."""
    connection = http.client.HTTPConnection("127.0.0.1", service.base_url.port, timeout=PATIENCE)
    framing = {"Transfer-Encoding": "chunked"} if chunk else {"Content-Length": "900000"}
    connection.request(
        "POST", f"/api{path}", headers={"Authorization": service.headers["Authorization"]} | framing | headers
    )
    if chunk:
        connection.send(b"%x\r\n%b\r\n" % (len(chunk), chunk))
    response = connection.getresponse()
    answer = response.status, json.load(response)["detail"]
    connection.close()
    return answer


def test_it_listens_on_loopback_with_a_random_token(service):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/#token=[\w-]{32}", service.link)
    connections = psutil.Process(service.process.pid).net_connections()
    assert [each.laddr.ip for each in connections if each.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_the_page_is_served_whatever_the_system_calls_its_files(monkeypatch):
    mimetypes.init()
    monkeypatch.setitem(mimetypes.types_map, ".js", "text/plain")  # As Windows' registry may.
    client = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(None, None, "token")))
    script = asyncio.run(client.get("http://127.0.0.1/static/scripts/page.js"))
    assert script.headers["content-type"].startswith("text/javascript")


def test_every_route_needs_the_token(service):
    paths = service.get("/openapi.json").json()["paths"] | {"/api/openapi.json": ["get"]}
    token = service.headers["Authorization"].split()[1]
    with httpx.Client(
        base_url=service.address, cookies={"token": token}, timeout=PATIENCE, trust_env=False
    ) as stranger:
        for path, methods in paths.items():
            for method in methods:
                for value in (None, "Bearer", f"Bearer {token}x", f"Basic {token}", b"Bearer \xe9"):
                    headers = {"Authorization": value} if value else {}
                    response = stranger.request(method, path.format(name="done"), headers=headers)
                    assert (response.status_code, response.headers["www-authenticate"]) == (401, "Bearer")
    assert begin(service, "/studies", FORM | {"Authorization": "Bearer wrong"})[0] == 401


def test_another_site_is_granted_nothing(service):
    origin = {"Origin": "http://127.0.0.1:1", "Access-Control-Request-Method": "DELETE"}
    for response in (service.options("/studies/done", headers=origin), service.get(service.address, headers=origin)):
        assert not [name for name in response.headers if name.startswith(("access-control", "set-cookie"))]
        assert "frame-ancestors 'none'" in response.headers["content-security-policy"]


def test_a_study_names_only_its_own_uploads(service, tmp_path):
    (secret := tmp_path / "secret.csv").write_bytes(table_bytes())
    others = service.uploads()[0].name
    for key in ("train", "validation", "test"):
        for table in (str(secret), others, f"{service.address}table.csv", {"y": [1]}):
            error = service.submit("bad", data={key: table}, status=422)
            assert error["key"] == f"data.{key}" and "only its own uploads" in error["detail"]
    assert service.submit("bad", database=str(tmp_path / "other.db"), status=422)["key"] == "database"
    assert service.submit("bad", search={"scheduler": "local"}, status=422)["key"] == "search.scheduler"
    assert list(tmp_path.iterdir()) == [secret]


@ON_BOTH_ENGINES
def test_an_upload_name_is_never_a_path(service, tmp_path):
    before = service.uploads()
    service.submit("escape", files={"train": (str(tmp_path / "escaped.csv"), table_bytes())})
    (added,) = set(service.uploads()) - set(before)
    assert re.fullmatch(r"upload-[0-9a-f]{32}", added.name) and not list(tmp_path.iterdir())
    assert service.delete("/studies/escape").status_code == 204
    assert service.uploads() == before


def test_a_large_request_is_refused_before_it_ends(service):
    too_large = 413, "The request is over 1 MB, which is this service's limit."
    part = b'--x\r\nContent-Disposition: form-data; name="train"; filename="a.csv"\r\n\r\n'
    assert begin(service, "/studies", FORM | {"Content-Length": "1000001"}) == too_large
    assert begin(service, "/studies/done/predictions", FORM | {"Content-Length": "1000001"}) == too_large
    assert begin(service, "/check", FORM, part + b"1" * 1_000_000) == too_large
    assert begin(service, "/studies/done/predict", JSON | {"Content-Length": "10000001"})[0] == 413


def test_rows_are_limited(service):
    row = {"a": 1, "b": 2, "colour": '[{"x": 1}, {"x": 2}]', "town": "t1"}
    assert len(service.post("/studies/done/predict", json={"rows": [row] * 50}).json()["predictions"]) == 50
    assert service.post("/studies/done/predict", json={"rows": [{}] * 51}).status_code == 413
    unfinished = json.dumps({"rows": [row] * 51}).encode()[:-2]
    assert begin(service, "/studies/done/predict", JSON, unfinished) == (
        413,
        "A prediction takes at most 50 rows. Send them in parts.",
    )


def test_the_queue_is_limited(service):
    for name in "abc":
        service.submit(name, search=ENDLESS)
    assert begin(service, "/studies", FORM) == (
        429,
        "The queue is full: its limit is 3. Wait for a study, or cancel one.",
    )
    assert service.post("/studies/done/resume").status_code == 429
    service.post("/studies/c/cancel")
    assert service.submit("d")["state"] == "queued"


def test_time_is_limited(service):
    error = {"detail": "search.time: this service allows at most 900 s.", "key": "search.time"}
    assert service.submit("long", search={"time": "16m"}, status=422) == error
    assert service.post("/studies/done/resume", json={"time": 901}).json() == error
    part = b'--x\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b'
    form = part % (b"settings", b"search.time = 901\r\n") + part % (b'train"; filename="a.csv', b"1" * 200_000)
    assert begin(service, "/studies", FORM, form) == (422, error["detail"])
    service.submit("long", search=ENDLESS)
    study = wait_for(lambda: (study := service.study("long"))["trials"] and study)
    assert study["progress"] == pytest.approx(study["seconds"] / 900)


@ON_BOTH_ENGINES
def test_a_second_service_is_refused(service):
    for port, words in {0: "Another service is using", service.base_url.port: "Try another --port"}.items():
        with pytest.raises(InputError, match=words):
            serve(locate(service.database), "127.0.0.1", port, "token", Limits(), print)


@pytest.mark.parametrize(("argument", "code", "words"), [("--help", 0, "--max-upload"), ("a.db", 2, '".[serve]"')])
def test_without_the_extra(tmp_path, argument, code, words):
    script = "import sys; sys.modules.update(fastapi=None, uvicorn=None); from bpsearch.cli import main; main()"
    result = subprocess.run(
        [sys.executable, "-c", script, "serve", argument], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == code and words in result.stdout + result.stderr
