"""Short work, on a queue of its own so that it never waits behind a job.

To add a kind: give it a handler in `child.py`, and a route that calls `answer_of`, or
`add_task` if it delivers files.
"""

from dataclasses import dataclass
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from prunery.service.problems import refuse
from prunery.service.settings import ServiceSettings
from prunery.service.store.database import Database
from prunery.service.store.jobs import new_work
from prunery.service.store.queue import Queue
from prunery.service.store.sources import local_inputs
from prunery.service.store.tables import tasks
from prunery.service.store.workers import missing_workers
from prunery.spec.api import LIVE, Problem
from prunery.spec.job import Job


@dataclass(frozen=True)
class TaskState:
    waiting_for: str | None
    error: Problem | None
    result: dict[str, Any] | None


def add_task(
    connection: sa.Connection,
    queue: Queue,
    task_id: str,
    kind: str,
    job: Job,
    arguments: dict[str, Any],
    *,
    job_id: str | None = None,
) -> None:
    """Queue a task. With `job_id`, it reads that job's checkpoint, and is deleted with it."""
    queue.require_room(connection, tasks)
    work = new_work(connection, job)
    work |= {"device": "cpu"} if kind == "compare" else {}
    work["inputs"] += [job_id] if job_id else []
    own = {"id": task_id, "kind": kind, "job_id": job_id, "arguments": arguments}
    connection.execute(sa.insert(tasks), work | own)
    queue.put(connection, tasks, tasks.c.id == task_id)


class Tasks:
    """Tasks whose answer one request waits for, and which are then forgotten."""

    def __init__(self, database: Database, queue: Queue, settings: ServiceSettings):
        self._database, self._queue, self._settings = database, queue, settings

    def start(self, kind: str, job: Job) -> str:
        local_inputs(job, self._settings)
        task_id = uuid4().hex
        with self._database.write_alone() as connection:
            add_task(connection, self._queue, task_id, kind, job, {})
        return task_id

    def state(self, task_id: str) -> TaskState:
        with self._database.read() as connection:
            row = connection.execute(sa.select(tasks).where(tasks.c.id == task_id)).first()
            if row is None:
                detail = "It was not done within a day, and was dropped. Start more workers."
                raise refuse(504, "time_limit_exceeded", detail)
            # Only another worker takes over from a dead one, so a running task may wait too.
            missing = missing_workers(connection) if row.status in LIVE else {}
        error = row.error and Problem(**row.error)
        return TaskState(missing.get(row.device), error, row.result)

    def forget(self, task_id: str) -> None:
        """Drop a task. A worker that is still running it gives up."""
        with self._database.write() as connection:
            connection.execute(sa.delete(tasks).where(tasks.c.id == task_id))
