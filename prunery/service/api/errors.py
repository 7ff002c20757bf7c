"""Answers every error as an RFC 9457 problem."""

import logging
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import Response

from prunery.service.problems import Refusal, explain, problem
from prunery.service.store.database import OUTAGES, is_outage
from prunery.service.web.rendering import render
from prunery.spec.api import FieldError, Problem
from prunery.spec.errors import InputError, fault_at, fault_lines, is_disk_full

MEDIA_TYPE = "application/problem+json"
_MAX_FAULTS = 50
_HTTP_ERRORS = {
    400: ("bad_request", "The request's body cannot be read. Send JSON in UTF-8."),
    404: ("not_found", "There is nothing at this path. /docs lists the routes."),
    405: ("method_not_allowed", "This path does not take this method. /docs lists the routes."),
}

log = logging.getLogger(__name__)


def problem_response(cause: Problem, headers: dict[str, str] | None = None) -> Response:
    retry = {"Retry-After": "5"} if cause.status in (429, 503) else {}
    return Response(cause.model_dump_json(), cause.status, retry | (headers or {}), MEDIA_TYPE)


def install(app: FastAPI) -> None:
    known = (Refusal, InputError, RequestValidationError, HTTPException, ClientDisconnect, *OUTAGES)
    for kind in (*known, Exception):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    cause = _as_problem(error)
    if cause.status >= 500:
        log.error("%s %s: %s", request.method, request.url.path, error)
        cause = cause.model_copy(update={"detail": request.app.state.backend.redact(cause.detail)})
    wants_a_page = "text/html" in request.headers.get("accept", "")
    if cause.status == 404 and wants_a_page and not request.url.path.startswith("/v1/"):
        return render(request, "problem.html", 404, problem=cause)
    return problem_response(cause, dict(getattr(error, "headers", None) or {}))


def _as_problem(error: Exception) -> Problem:
    if isinstance(error, RequestValidationError):
        return _invalid(error)
    if isinstance(error, HTTPException):
        # FastAPI wraps whatever is raised while it reads a body.
        if isinstance(error.__cause__, Refusal):
            return error.__cause__.problem
        other = (HTTPStatus(error.status_code).name.lower(), str(error.detail))
        return problem(error.status_code, *_HTTP_ERRORS.get(error.status_code, other))
    if isinstance(error, ClientDisconnect):
        return problem(400, "bad_request", "The connection closed before the request was complete.")
    if is_outage(error):
        if is_disk_full(error):
            return problem(507, "disk_full", "The database's disk is full. Free some space.")
        detail = "The server cannot use its database. No job is lost: try again shortly."
        return problem(503, "database_unavailable", detail)
    bug = "The server met an error that it did not expect. Its log has the traceback."
    return explain(error) or problem(500, "internal_error", bug)


def _invalid(error: RequestValidationError) -> Problem:
    faults = error.errors()[:_MAX_FAULTS]
    errors = [_field_error(fault) for fault in faults]
    detail = fault_lines((each.field, each.message) for each in errors)
    code = "invalid_job" if faults[0]["loc"][0] == "body" else "invalid_parameter"
    return problem(422, code, detail, errors)


def _field_error(fault: dict[str, Any]) -> FieldError:
    if fault["type"] == "json_invalid":
        place = f"at character {fault['loc'][1]}"
        return FieldError(
            field="", message=f"The body is not JSON: {fault['ctx']['error']} {place}."
        )
    field, message = fault_at(fault["loc"][1:], fault["msg"])
    return FieldError(field=field, message=message)
