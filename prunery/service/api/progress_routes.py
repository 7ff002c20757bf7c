"""What a job produces while it runs: its rows, as lists, as CSV and as events."""

from collections.abc import AsyncIterator
from itertools import islice
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, Query
from sse_starlette import EventSourceResponse, ServerSentEvent
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse

from prunery.reporting.csv_rows import record_lines
from prunery.service.api.parameters import NO_JOB, Cursor, JobId, LongLimit, Store
from prunery.service.backend import Backend
from prunery.service.problems import Refusal
from prunery.service.store.database import OUTAGES
from prunery.service.store.rows import RECORDS, RowKind
from prunery.spec.api import LIVE, LogLine, Page
from prunery.spec.progress import Epoch, Round, Step

router = APIRouter(prefix="/v1/jobs/{id}", tags=["progress"], responses=NO_JOB)

_EVENT_ID = r"^[0-9]{1,9}-[0-9]{1,9}-[0-9]{1,9}$"
_COUNTED: tuple[RowKind, ...] = ("steps", "epochs", "rounds")
_POLL_SECONDS = 0.25


class CsvResponse(StreamingResponse):
    media_type = "text/csv"


class EventsResponse(EventSourceResponse):
    media_type = "text/event-stream"


@router.get("/steps")
def list_steps(
    job_id: JobId, backend: Store, cursor: Cursor = None, limit: LongLimit = 1000
) -> Page[Step]:
    """Each rate that the search has tried. A row's `index` serves as a cursor too."""
    return backend.rows.page(job_id, "steps", cursor, limit)


@router.get("/epochs")
def list_epochs(
    job_id: JobId, backend: Store, cursor: Cursor = None, limit: LongLimit = 1000
) -> Page[Epoch]:
    """Each epoch of training so far. A row's `index` serves as a cursor too."""
    return backend.rows.page(job_id, "epochs", cursor, limit)


@router.get("/rounds")
def list_rounds(
    job_id: JobId, backend: Store, cursor: Cursor = None, limit: LongLimit = 1000
) -> Page[Round]:
    """Each round of federated averaging so far. A row's `index` serves as a cursor too."""
    return backend.rows.page(job_id, "rounds", cursor, limit)


@router.get("/log")
def list_log_lines(
    job_id: JobId, backend: Store, cursor: Cursor = None, limit: LongLimit = 1000
) -> Page[LogLine]:
    """The job's own log, across all of its starts."""
    return backend.logs.page(job_id, cursor, limit)


@router.get("/steps.csv", response_class=CsvResponse)
def download_steps(job_id: JobId, backend: Store) -> CsvResponse:
    """All steps, for a spreadsheet."""
    return _as_csv(backend, job_id, "steps")


@router.get("/epochs.csv", response_class=CsvResponse)
def download_epochs(job_id: JobId, backend: Store) -> CsvResponse:
    """All epochs, for a spreadsheet."""
    return _as_csv(backend, job_id, "epochs")


@router.get("/rounds.csv", response_class=CsvResponse)
def download_rounds(job_id: JobId, backend: Store) -> CsvResponse:
    """All federated rounds, for a spreadsheet."""
    return _as_csv(backend, job_id, "rounds")


@router.get("/events", response_class=EventsResponse, status_code=200)
def follow_job(
    job_id: JobId,
    backend: Store,
    last_event_id: Annotated[
        str | None,
        Header(alias="Last-Event-ID", pattern=_EVENT_ID, description="The last id that you saw."),
    ] = None,
    after: Annotated[
        str | None, Query(pattern=_EVENT_ID, description="The same, when you cannot set a header.")
    ] = None,
) -> EventsResponse:
    """Server-sent events, from the first row until the job ends.

    `step`, `epoch` and `round` carry a row. Their id counts the steps, epochs and rounds sent so
    far, as in `3-12-0`. `job` carries the job's summary, first and at each change. `end` carries it
    a last time. If the stream closes without an `end`, connect again.
    """
    counts = map(int, (last_event_id or after or "0-0-0").split("-"))
    sent = dict(zip(_COUNTED, counts, strict=True))
    return EventsResponse(_events(backend, backend.jobs.summary(job_id).id, sent), sep="\n")


def _as_csv(backend: Backend, job_id: str, kind: RowKind) -> CsvResponse:
    job = backend.jobs.summary(job_id)
    lines = iter(record_lines(RECORDS[kind], backend.rows.every(job.id, kind)))
    # Each chunk costs a hand-over between threads.
    chunks = iter(lambda: "".join(islice(lines, 1000)), "")
    return CsvResponse(
        chunks, headers={"Content-Disposition": f'attachment; filename="{kind}.csv"'}
    )


async def _events(
    backend: Backend, job_id: str, sent: dict[RowKind, int]
) -> AsyncIterator[ServerSentEvent]:
    shown = None
    try:
        while True:
            job = await run_in_threadpool(backend.jobs.summary, job_id)
            # Its time follows the clock, which is no news.
            if (state := job.model_dump(exclude={"worked_seconds"})) != shown:
                shown = state
                yield ServerSentEvent(job.model_dump_json(), event="job")
            # Rounds make up epochs, and epochs make up steps.
            for kind in reversed(_COUNTED):
                while (missing := getattr(job.progress, kind) - sent[kind]) > 0:
                    page = await run_in_threadpool(
                        backend.rows.page, job_id, kind, sent[kind], min(missing, 1000)
                    )
                    for row in page.items:
                        sent[kind] = row.index + 1
                        position = "-".join(map(str, sent.values()))
                        yield ServerSentEvent(row.model_dump_json(), event=kind[:-1], id=position)
                    if page.next is None:
                        break
            if job.status not in LIVE:
                yield ServerSentEvent(job.model_dump_json(), event="end")
                return
            await anyio.sleep(_POLL_SECONDS)
    except (Refusal, *OUTAGES):
        # The client connects again, and gets the problem as an ordinary answer.
        return
