"""Answers a request with the result of a short task."""

import time
from typing import Any

import anyio
from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from prunery.service.backend import Backend
from prunery.service.problems import Refusal, refuse
from prunery.spec.job import Job

_POLL_SECONDS = 0.1


async def answer_of(request: Request, backend: Backend, kind: str, job: Job) -> dict[str, Any]:
    """Queue a task and wait for it. If the client leaves, the task is dropped."""
    task_id = await run_in_threadpool(backend.tasks.start, kind, job)
    had_worker = time.monotonic()
    try:
        while not await request.is_disconnected():
            await anyio.sleep(_POLL_SECONDS)
            task = await run_in_threadpool(backend.tasks.state, task_id)
            if task.error is not None:
                raise Refusal(task.error)
            if task.result is not None:
                return task.result
            # A worker that is starting or restarting gets as long as a silent one does.
            if task.waiting_for is None:
                had_worker = time.monotonic()
            elif time.monotonic() - had_worker > backend.settings.worker_timeout_seconds:
                raise refuse(503, "no_worker", task.waiting_for)
        raise ClientDisconnect
    finally:
        with anyio.CancelScope(shield=True):
            await run_in_threadpool(backend.tasks.forget, task_id)
