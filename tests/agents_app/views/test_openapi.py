"""Requests generated from /api/openapi.json never crash the server, and answers fit it."""

import pytest
import schemathesis
from hypothesis import HealthCheck, Phase, given, seed, settings
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

from tests.support.claude_store import Transcript
from tests.support.yard import until

CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


@pytest.mark.server
def test_api_conforms_to_its_openapi_schema(yard):
    Transcript(yard.home, id="s1").prompt("Prune the medlar").reply("Done")
    server = yard.serve()  # no agent is on its PATH, so no request can start one
    until(server.sessions)
    schema = schemathesis.openapi.from_dict(server.get("/api/openapi.json"))
    headers = {"Authorization": f"Bearer {server.token}"}
    succeeded = set()

    def exercise(operation):
        known = {"path_parameters": {"reference": "s1"}} if "{reference}" in operation.path else {}
        cases = operation.as_strategy(**known) | operation.as_strategy(GenerationMode.NEGATIVE)

        @seed(1)
        @settings(
            max_examples=8,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases)
        def call(case):
            response = case.call_and_validate(base_url=server.url, headers=headers, checks=CHECKS)
            if response.status_code == 200:
                succeeded.add(operation.label)

        call()

    for result in schema.get_all_operations():
        exercise(result.ok())

    assert succeeded >= {
        "GET /api/sessions",
        "GET /api/sessions/{reference}",
        "GET /api/sessions/{reference}/messages",
        "GET /api/search",
    }
