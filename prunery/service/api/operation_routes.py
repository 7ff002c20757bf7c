"""What operators and tools ask of the service itself."""

from typing import Any

import sqlalchemy as sa
from fastapi import APIRouter, Request
from prometheus_client import generate_latest
from starlette.responses import PlainTextResponse

from prunery import __version__
from prunery.service.api.guard import HEALTH_PATH
from prunery.service.api.parameters import Cursor, ShortLimit, Store
from prunery.service.store.tables import workers
from prunery.spec.api import Health, Page, Worker
from prunery.spec.job import Job

router = APIRouter(tags=["operations"])


@router.get("/v1/workers")
def list_workers(backend: Store, cursor: Cursor = None, limit: ShortLimit = 1000) -> Page[Worker]:
    """The running workers, and those that died in the last day and were not replaced."""
    return backend.workers.page(cursor, limit)


@router.get("/v1/schemas/job.json")
def get_job_schema() -> dict[str, Any]:
    """The JSON Schema of a job file, with which an editor can complete and check one."""
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Job.model_json_schema()}


@router.get(HEALTH_PATH)
def get_health(backend: Store) -> Health:
    """Whether the API and its database answer. It needs no token."""
    with backend.database.read() as connection:
        connection.execute(sa.select(workers.c.number).limit(1))
    return Health(version=__version__)


@router.get("/metrics", response_class=PlainTextResponse)
def get_metrics(request: Request) -> PlainTextResponse:
    """Jobs, tasks, workers and request times, in Prometheus's text format."""
    text = generate_latest(request.app.state.metrics)
    return PlainTextResponse(text, media_type="text/plain; version=0.0.4")
