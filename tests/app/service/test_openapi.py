import hypothesis
import pytest
import schemathesis
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance
from serving import PATIENCE

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]
CELLS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
ROWS = st.lists(st.fixed_dictionaries(dict.fromkeys(("a", "b", "colour", "town"), CELLS)), max_size=3)

seeded = hypothesis.settings(
    max_examples=10, derandomize=True, database=None, deadline=None, suppress_health_check=list(hypothesis.HealthCheck)
)


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
def test_generated_requests_find_no_server_error(service, mode, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Schemathesis keeps a cache in the working folder.
    service.submit("target", search={"trials": 1})
    service.wait("target")
    schema = schemathesis.openapi.from_dict(service.get("/openapi.json").json())
    operations = [result.ok() for result in schema.get_all_operations()]
    assert len(operations) == 17
    for operation in sorted(operations, key=lambda operation: operation.method == "delete"):

        @seeded
        @hypothesis.given(operation.as_strategy(generation_mode=mode), st.booleans())
        def send(case, real):
            # A generated name seldom gets past "no such study", and must not reach the one that tests share.
            if case.path_parameters and (real or case.path_parameters.get("name") == "done"):
                case.path_parameters["name"] = "target"
            headers = {"Authorization": service.headers["Authorization"]}
            case.call_and_validate(base_url=service.address, headers=headers, checks=CHECKS, timeout=PATIENCE)
            if case.operation.path.endswith(("/resume", "/shrink")):  # Or every later request would get a 409.
                service.post("/studies/target/cancel")

        send()


@hypothesis.settings(seeded, max_examples=50)
@hypothesis.given(rows=ROWS)
def test_any_cells_are_predicted_or_refused(service, rows):
    assert service.post("/studies/done/predict", json={"rows": rows}).status_code in (200, 422)
