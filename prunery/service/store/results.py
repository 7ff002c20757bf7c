"""What a job delivered, and the other passing models that it can export."""

from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from prunery.service.problems import refuse
from prunery.service.store.database import Database
from prunery.service.store.files import Storage, StoredFile
from prunery.service.store.jobs import files_expired, start_again
from prunery.service.store.queue import Queue
from prunery.service.store.rows import Rows, find_job
from prunery.service.store.tables import frontier, jobs, tasks
from prunery.service.store.tasks import add_task
from prunery.spec.api import LIVE, Artifact, FrontierEntry, FrontierExport, Page
from prunery.spec.errors import suggestion
from prunery.spec.job import parse_job


class Results:
    """In each method, `step` picks an exported frontier point instead of the delivered model."""

    def __init__(self, database: Database, storage: Storage, queue: Queue, rows: Rows):
        self._database, self._storage, self._queue, self._rows = database, storage, queue, rows

    def artifacts(self, job_id: str) -> list[Artifact]:
        with self._database.read() as connection:
            stored = find_job(connection, job_id, jobs.c.artifacts).artifacts
        return _listed(stored, f"/v1/jobs/{job_id}")

    def file(self, job_id: str, name: str, step: int | None = None) -> StoredFile:
        with self._database.read() as connection:
            row = find_job(
                connection, job_id, jobs.c.files_expired, jobs.c.status, jobs.c.artifacts
            )
            if row.files_expired:
                raise files_expired(410)
            if step is not None:
                row = _find_export(connection, job_id, step)
        files = {file.name: file for file in map(StoredFile.model_validate, row.artifacts)}
        if name not in files:
            remedy = suggestion(name, files) if files else f"Its status is {row.status}."
            raise refuse(404, "artifact_not_found", f"The job has no file '{name}'. {remedy}")
        return files[name]

    def read(self, job_id: str, name: str, step: int | None = None) -> bytes:
        return b"".join(self._storage.chunks(self.file(job_id, name, step).key))

    def frontier(self, job_id: str) -> list[FrontierEntry]:
        return self._entries(job_id, list(self._rows.every(job_id, "frontier")))

    def frontier_page(self, job_id: str, cursor: str | None, limit: int) -> Page[FrontierEntry]:
        page = self._rows.page(job_id, "frontier", cursor, limit)
        return Page(items=self._entries(job_id, page.items), next=page.next)

    def export(self, job_id: str, step: int) -> FrontierExport:
        with self._database.read() as connection:
            return _describe(connection, find_job(connection, job_id).id, step)

    def request_export(self, job_id: str, step: int) -> FrontierExport:
        """Queue a passing model's export, unless it is done or under way."""
        with self._database.write_alone() as connection:
            columns = (jobs.c.status, jobs.c.files_expired, jobs.c.submitted, jobs.c.threads)
            job = find_job(connection, job_id, *columns)
            point = (frontier.c.job_id == job_id, frontier.c.step == step)
            if connection.scalar(sa.select(frontier.c.step).where(*point)) is None:
                detail = (
                    f"Step {step} has no passing model. The job's frontier lists those that do."
                )
                raise refuse(404, "point_not_found", detail)
            if job.status in LIVE:
                detail = f"The job is {job.status}. Wait for it to end, or stop it."
                raise refuse(409, "job_is_live", detail)
            if job.files_expired:
                raise files_expired(409)
            task_id = _export_id(job_id, step)
            this = tasks.c.id == task_id
            status = connection.scalar(sa.select(tasks.c.status).where(this))
            spec = parse_job(job.submitted)
            if status is None:
                add_task(
                    connection, self._queue, task_id, "export", spec, {"step": step}, job_id=job_id
                )
                connection.execute(sa.update(tasks).where(this).values(threads=job.threads))
            elif status == "failed":
                start_again(connection, self._queue, tasks, task_id, spec)
            return _describe(connection, job_id, step)

    def _entries(self, job_id: str, points: list[Any]) -> list[FrontierEntry]:
        with self._database.read() as connection:
            query = sa.select(tasks.c.id, tasks.c.status).where(tasks.c.job_id == job_id)
            exports = {row.id: row.status for row in connection.execute(query)}
        return [
            FrontierEntry(**dict(point), export=exports.get(_export_id(job_id, point.step)))
            for point in points
        ]


def _export_id(job_id: str, step: int) -> str:
    return f"{job_id}-export-{step}"


def _find_export(connection: sa.Connection, job_id: str, step: int) -> sa.Row[Any]:
    query = sa.select(tasks).where(tasks.c.id == _export_id(job_id, step))
    if (row := connection.execute(query).first()) is None:
        route = f"POST /v1/jobs/{job_id}/frontier/{step}/export"
        raise refuse(404, "export_not_found", f"Step {step} has not been exported. Use {route}.")
    return row


def _describe(connection: sa.Connection, job_id: str, step: int) -> FrontierExport:
    row = _find_export(connection, job_id, step)
    artifacts = _listed(row.artifacts, f"/v1/jobs/{job_id}/frontier/{step}")
    return FrontierExport(
        step=step, status=row.status, error=row.error, report=row.result, artifacts=artifacts
    )


def _listed(stored: list[dict[str, Any]], owner: str) -> list[Artifact]:
    return [
        Artifact(
            name=file.name,
            bytes=file.bytes,
            sha256=file.sha256,
            url=f"{owner}/artifacts/{quote(file.name)}",
        )
        for file in map(StoredFile.model_validate, stored)
    ]
