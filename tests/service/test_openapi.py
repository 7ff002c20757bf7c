"""The OpenAPI document is complete, and the API keeps to it."""

import os
import re
from contextlib import suppress
from unittest import SkipTest

import jsonschema_rs
import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from hypothesis.errors import Unsatisfiable
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks

from prunery.service.examples import DIGITS_JOB
from tests.service.running import Server

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 6))
CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


@pytest.fixture(scope="module")
def fuzzed(tmp_path_factory):
    """A server with a finished job, so that the routes under a job have something to answer."""
    with Server(tmp_path_factory.mktemp("fuzzed"), allow_hub=False) as server:
        job = server.http.post("/v1/jobs", json=DIGITS_JOB | {"name": "federated"}).json()
        server.finished = server.wait(job["id"])["id"]
        yield server


@pytest.fixture(scope="module")
def document(fuzzed):
    return fuzzed.http.get("/openapi.json").json()


def operations(document):
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            yield f"{method} {path}", operation


def test_every_field_and_parameter_is_described(document):
    schemas = document["components"]["schemas"]
    for name, schema in schemas.items():
        for field, own in schema.get("properties", {}).items():
            # Pydantic leaves out a description that repeats that of the field's type.
            described = schemas.get(own.get("$ref", "").rpartition("/")[2], {}) | own
            assert described.get("description"), f"{name}.{field}"
    for route, operation in operations(document):
        assert operation["description"], route
        assert all(parameter["description"] for parameter in operation.get("parameters", [])), route


def test_every_answer_has_an_example_that_fits_its_schema(document):
    for route, operation in operations(document):
        assert any(int(status) >= 400 for status in operation["responses"]), route
        for status, response in operation["responses"].items():
            assert status == "204" or response["content"], route
            for content in response.get("content", {}).values():
                schema = content["schema"] | {"components": document["components"]}
                jsonschema_rs.validate(schema, content["example"])


def test_the_published_schema_takes_the_example_and_refuses_a_misspelt_key(fuzzed, document):
    body = document["paths"]["/v1/jobs"]["post"]["requestBody"]["content"]["application/json"]
    example, schema = (
        body["examples"]["digits"]["value"],
        fuzzed.http.get("/v1/schemas/job.json").json(),
    )
    assert jsonschema_rs.is_valid(schema, example)
    assert not jsonschema_rs.is_valid(schema, example | {"budgte": {}})


def test_swagger_ui_loads_only_files_of_this_server(fuzzed):
    page = fuzzed.http.get("/docs").text
    assets = re.findall(r'(?:src|href)="([^"]+)"', page)
    assert len(assets) == 3
    assert "://" not in page
    assert all(fuzzed.http.get(asset).status_code == 200 for asset in assets)


def test_schemathesis_finds_no_server_error_and_no_answer_outside_the_schema(fuzzed, document):
    schema = schemathesis.openapi.from_dict(document)
    found = [result.ok() for result in schema.get_all_operations()]
    assert len(found) == len(list(operations(document)))
    statuses = set()
    for operation in sorted(found, key=lambda operation: operation.method == "delete"):
        for mode in schemathesis.GenerationMode:

            @settings(
                max_examples=EXAMPLES,
                derandomize=True,
                deadline=None,
                database=None,
                phases=[Phase.generate],
                suppress_health_check=list(HealthCheck),
            )
            @given(operation.as_strategy(generation_mode=mode), st.booleans())
            def fuzz(case, aim_at_the_job):
                if aim_at_the_job and "id" in (case.path_parameters or {}):
                    case.path_parameters["id"] = fuzzed.finished
                response = case.call_and_validate(base_url=fuzzed.url, checks=CHECKS)
                statuses.add(response.status_code)

            # A route without parameters has no invalid request.
            with suppress(SkipTest, Unsatisfiable):
                fuzz()
    # A valid job is too rare among random ones to count on.
    valid = schema["/v1/jobs"]["POST"].Case(body=DIGITS_JOB)
    statuses.add(valid.call_and_validate(base_url=fuzzed.url, checks=CHECKS).status_code)
    assert {200, 202, 404, 409, 422} <= statuses
