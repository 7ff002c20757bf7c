"""Parameters and error lists that several routes share."""

from typing import Annotated, Any

import pydantic_core
from fastapi import Body, Depends, Path, Query, Request

from prunery.service.backend import Backend
from prunery.service.examples import JOB_EXAMPLES, JOB_ID
from prunery.service.problems import refuse
from prunery.spec.api import Problem
from prunery.spec.job import Job
from prunery.spec.job_text import from_json


async def _backend(request: Request) -> Backend:
    return request.app.state.backend


async def require_json(request: Request) -> None:
    """Refuse what Python's parser lets through and would be lost: half a character, a key twice."""
    if "json" not in request.headers.get("content-type", "").lower():
        detail = "Send the job as JSON, with the header `Content-Type: application/json`."
        raise refuse(415, "unsupported_media_type", detail)
    body = (await request.body()).removeprefix(b"\xef\xbb\xbf")
    try:
        pydantic_core.from_json(body)
    except ValueError as error:
        raise refuse(422, "invalid_job", f"The body is not JSON in UTF-8: {error}.") from None
    try:
        from_json(body)
    except ValueError as error:
        raise refuse(422, "invalid_job", str(error)) from None


Store = Annotated[Backend, Depends(_backend)]
JobBody = Annotated[Job, Body(openapi_examples=JOB_EXAMPLES)]
JobId = Annotated[str, Path(alias="id", description="The job's id.", examples=[JOB_ID])]
Cursor = Annotated[
    str | None,
    Query(pattern=r"^[0-9]{1,9}$", description="The `next` of the previous part of this list."),
]
ShortLimit = Annotated[int, Query(ge=1, le=1000, description="The most items to give.")]
LongLimit = Annotated[int, Query(ge=1, le=10_000, description="The most items to give.")]


def errors(described: dict[int, str]) -> dict[int | str, dict[str, Any]]:
    """A route's own errors, as OpenAPI responses."""
    return {status: {"model": Problem, "description": text} for status, text in described.items()}


NO_JOB = errors({404: "`job_not_found`."})
BAD_JOB = errors(
    {
        400: "`bad_request`: the body cannot be read.",
        413: "`request_too_large`.",
        415: "`unsupported_media_type`: the body is not sent as JSON.",
        422: "`invalid_job`, `upload_not_found`, `job_not_usable`, `path_not_allowed`, "
        "`path_not_found` or `hub_not_allowed`, among others. `errors` names each key at fault.",
        429: "`queue_full`.",
    }
)
