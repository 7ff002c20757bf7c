"""Completes FastAPI's OpenAPI document with what the guard and the error handlers add."""

import re
from typing import Any

from prunery.service.api.errors import MEDIA_TYPE
from prunery.service.api.guard import HEALTH_PATH
from prunery.service.examples import response_examples
from prunery.service.problems import problem

DESCRIPTION = """\
Upload a model and a dataset, submit a job, follow it, and download the smaller model.
To try it, run the example of `POST /v1/jobs` as it stands. [Back to the jobs](/).

A list is `{"items": [...], "next": cursor or null}`. An error is an RFC 9457 problem with a stable
`code`. Bodies may gain keys and enumerations may gain values, so ignore those that you do not know.
"""

_PROBLEM = {"$ref": "#/components/schemas/Problem"}
_EVERYWHERE = {
    "401": "`unauthorized`: the server has a token, and the request does not.",
    "403": "`foreign_host` or `cross_site_request`.",
    "503": "`database_unavailable` or `storage_unavailable`. Try again shortly.",
}
_EVENT = {
    "type": "object",
    "description": "Each event in the stream.",
    "properties": {
        "event": {"type": "string", "description": "`job`, `step`, `epoch`, `round` or `end`."},
        "data": {"type": "string", "description": "A JobSummary, Step, Epoch or Round, as JSON."},
        "id": {"type": "string", "description": "For a row: what to resume from."},
    },
}
_OTHER_EXAMPLES = {
    "text/csv": "index,phase,rate,...\n0,initial,0.1,...\n",
    "text/event-stream": {"id": "1-0-0", "event": "step", "data": '{"index": 0, "rate": 0.1}'},
    "text/plain": 'prunery_jobs{status="running"} 1.0\n',
    "application/octet-stream": '<?xml version="1.0"?>\n<net name="Model0" version="11">...',
    "application/json": {"title": "Job", "type": "object", "required": ["model", "dataset"]},
}


def complete(document: dict[str, Any], *, needs_token: bool) -> dict[str, Any]:
    examples: dict[str, Any] = {}
    for record in response_examples():
        name, value = type(record).__name__, record.model_dump(mode="json")
        examples |= {name: value, f"Page_{name}_": {"items": [value], "next": None}}
    for path, operations in document["paths"].items():
        for operation in operations.values():
            responses = operation["responses"]
            for status, text in _EVERYWHERE.items():
                if not (path == HEALTH_PATH and status == "401"):
                    responses.setdefault(status, {"description": text})
            for status, response in responses.items():
                if int(status) >= 400:
                    _describe_problem(int(status), response)
                else:
                    _add_example(response, examples)
            operation["responses"] = dict(sorted(responses.items()))
    for unused in ("HTTPValidationError", "ValidationError"):
        document["components"]["schemas"].pop(unused, None)
    if needs_token:
        document["components"]["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
        document["security"] = [{"token": []}]
        document["paths"][HEALTH_PATH]["get"]["security"] = []
    return document


def _describe_problem(status: int, response: dict[str, Any]) -> None:
    if not response["description"].startswith("`"):
        response["description"] = "`invalid_parameter`: `errors` names it."
    code = re.findall(r"`(\w+)`", response["description"])[0]
    example = problem(status, code, "The cause and the remedy.").model_dump()
    response["content"] = {MEDIA_TYPE: {"schema": _PROBLEM, "example": example}}


def _add_example(response: dict[str, Any], examples: dict[str, Any]) -> None:
    for media_type, content in response.get("content", {}).items():
        if media_type == "text/event-stream":
            content["schema"] = _EVENT
        if reference := content.get("schema", {}).get("$ref"):
            content["example"] = examples[reference.rpartition("/")[2]]
        else:
            content["example"] = _OTHER_EXAMPLES[media_type]
