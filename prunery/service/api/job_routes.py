"""Submitting, checking, listing and steering jobs."""

from typing import Annotated

from fastapi import APIRouter, Depends, Header, Query, Request, Response

from prunery.service.api.parameters import (
    BAD_JOB,
    NO_JOB,
    Cursor,
    JobBody,
    JobId,
    ShortLimit,
    Store,
    errors,
    require_json,
)
from prunery.service.api.waiting import answer_of
from prunery.spec.api import JobDetail, JobSummary, Page, Status
from prunery.spec.comparison import Comparison
from prunery.spec.preflight import Preflight

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

IdempotencyKey = Annotated[
    str | None,
    Header(
        alias="Idempotency-Key",
        pattern=r"^[ -~]{1,255}$",
        description="Any text of yours. Sending it again gives the first job, not a second one.",
    ),
]
_TASK_FAILED = BAD_JOB | errors(
    {
        500: "`out_of_memory`, `child_died` or `internal_error`.",
        503: "`no_worker`, `database_unavailable` or `storage_unavailable`.",
        504: "`time_limit_exceeded`.",
    }
)
_ENDED = NO_JOB | errors({409: "`job_has_ended`."})


@router.post("", status_code=202, dependencies=[Depends(require_json)], responses=BAD_JOB)
def submit_job(
    job: JobBody, backend: Store, response: Response, key: IdempotencyKey = None
) -> JobDetail:
    """Queue a job. Only `model` and `dataset` are required."""
    submitted = backend.jobs.submit(job, key)
    response.headers["Location"] = f"/v1/jobs/{submitted.id}"
    return submitted


@router.post("/check", dependencies=[Depends(require_json)], responses=_TASK_FAILED)
async def check_job(job: JobBody, backend: Store, request: Request) -> Preflight:
    """Load the model and the data, and say what can be known without training.

    A worker answers, usually in seconds, even while it trains. A job that cannot run is a 422.
    """
    return Preflight(**await answer_of(request, backend, "check", job))


@router.post("/compare", dependencies=[Depends(require_json)], responses=_TASK_FAILED)
async def compare_models(job: JobBody, backend: Store, request: Request) -> Comparison:
    """Cross-validate the simple classifiers in the job's `compare` section on its training split.

    The answer may take minutes. Closing the connection abandons the work.
    """
    return Comparison(**await answer_of(request, backend, "compare", job))


@router.get("")
def list_jobs(
    backend: Store,
    status: Annotated[Status | None, Query(description="Only jobs with this status.")] = None,
    search: Annotated[
        str | None, Query(max_length=200, description="Only names that hold this, in any case.")
    ] = None,
    cursor: Cursor = None,
    limit: ShortLimit = 50,
) -> Page[JobSummary]:
    """The jobs, newest first."""
    return backend.jobs.page(status, search, cursor, limit)


@router.get("/{id}", responses=NO_JOB)
def get_job(job_id: JobId, backend: Store) -> JobDetail:
    """A job's status and progress, with its report or its error once it has ended."""
    return backend.jobs.get(job_id)


@router.post("/{id}/cancel", responses=_ENDED)
def cancel_job(job_id: JobId, backend: Store) -> JobDetail:
    """Abandon a job. It keeps its rows and its checkpoint, and can be resumed."""
    return backend.jobs.cancel(job_id)


@router.post("/{id}/stop", responses=_ENDED)
def stop_job(job_id: JobId, backend: Store) -> JobDetail:
    """End the search now, and deliver the best model so far."""
    return backend.jobs.stop(job_id)


@router.post(
    "/{id}/resume",
    responses=NO_JOB
    | errors(
        {
            409: "`job_not_resumable`, `job_in_use` or `files_expired`.",
            422: "`upload_not_found` or `job_not_usable`: an input has been deleted.",
            429: "`queue_full`.",
        }
    ),
)
def resume_job(job_id: JobId, backend: Store) -> JobDetail:
    """Continue a failed, cancelled or stopped job from its last checkpoint."""
    return backend.jobs.resume(job_id)


@router.delete(
    "/{id}", status_code=204, responses=NO_JOB | errors({409: "`job_is_live` or `job_in_use`."})
)
def delete_job(job_id: JobId, backend: Store) -> None:
    """Remove a job that has ended, with its rows and its files."""
    backend.jobs.delete(job_id)
