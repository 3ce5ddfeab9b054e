import pytest
from serving import Service

SMALL_LIMITS = ("--max-upload", 1, "--max-queue", 3, "--max-rows", 50, "--max-time", 900)


def _with_one_study(folder, database):
    with Service(folder, *SMALL_LIMITS, database=database, token="") as service:
        service.submit("done")
        service.wait("done")
        yield service


@pytest.fixture(scope="session")
def _on_sqlite(tmp_path_factory):
    folder = tmp_path_factory.mktemp("service")
    yield from _with_one_study(folder, str(folder / "results.db"))


@pytest.fixture(scope="session")
def _on_postgresql(tmp_path_factory, new_database):
    yield from _with_one_study(tmp_path_factory.mktemp("service"), new_database())


@pytest.fixture
def service(request):
    """Holds one finished study, "done", and deletes whatever a test adds. On SQLite, unless `ON_BOTH_ENGINES`."""
    service = request.getfixturevalue(f"_on_{getattr(request, 'param', 'sqlite')}")
    yield service
    for study in reversed(service.get("/studies").json()):
        if study["study"] != "done":
            service.delete(f"/studies/{study['study']}").raise_for_status()
