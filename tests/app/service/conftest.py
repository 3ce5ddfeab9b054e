import pytest
from serving import Service

SMALL_LIMITS = ("--max-upload", 1, "--max-queue", 3, "--max-rows", 50, "--max-time", 900)


@pytest.fixture(scope="session")
def _shared_service(tmp_path_factory):
    with Service(tmp_path_factory.mktemp("service"), *SMALL_LIMITS, token="") as service:
        service.submit("done")
        service.wait("done")
        yield service


@pytest.fixture
def service(_shared_service):
    """Holds one finished study, "done". Whatever a test adds is deleted after it."""
    yield _shared_service
    for study in reversed(_shared_service.get("/studies").json()):
        if study["study"] != "done":
            _shared_service.delete(f"/studies/{study['study']}").raise_for_status()
