"""Submitting, reading and steering jobs."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from prunery.service.problems import Refusal, problem, refuse
from prunery.service.settings import ServiceSettings
from prunery.service.store import garbage
from prunery.service.store.database import Database, has_no_room, now
from prunery.service.store.files import Storage
from prunery.service.store.paging import fetch_page
from prunery.service.store.queue import Queue
from prunery.service.store.rows import append_log, find_job
from prunery.service.store.sources import live_reader, local_inputs, stored_inputs, work_folder
from prunery.service.store.tables import jobs, tasks
from prunery.service.store.text import storable
from prunery.service.store.workers import missing_workers, orphaned
from prunery.spec.api import LIVE, JobDetail, JobSummary, Page, Progress, Status
from prunery.spec.job import Job, parse_job

_SHOWN = {
    *JobSummary.model_fields,
    *Progress.model_fields,
    "number",
    "device",
    "idle_seconds",
    "idle_since",
}
_SUMMARY = [column for column in jobs.c if column.name in _SHOWN]
_DETAIL = [jobs.c.resolved.label("job"), jobs.c.submitted, jobs.c.result.label("report")]
# What starting again by request forgives and forgets. Delivered files stay until new ones come.
FRESH_START: dict[str, Any] = {
    "crashes": 0,
    "takeovers": 0,
    "running_seconds": 0,
    "stop_requested": False,
    "error": None,
    "finished_at": None,
    "result": None,
}


def new_work(connection: sa.Connection, job: Job) -> dict[str, Any]:
    """The columns of a new job or task. Its uploads and earlier job must exist."""
    return {
        "status": "queued",
        "device": "cuda" if job.training.device == "cuda" else "cpu",
        "created_at": now(connection),
        "inputs": [stored.id for stored in stored_inputs(connection, job).values()],
        "submitted": job.model_dump(mode="json", exclude_unset=True),
    }


def start_again(
    connection: sa.Connection, queue: Queue, table: sa.Table, work_id: str, job: Job, **more: Any
) -> None:
    """As for new work, its inputs must exist and the queue must have room."""
    stored_inputs(connection, job)
    queue.require_room(connection, table)
    queue.put(connection, table, table.c.id == work_id, **FRESH_START, **more)


def drop_files(connection: sa.Connection, job_id: str) -> None:
    """Mark a job's files for removal, with the exports that were made from it."""
    exports = sa.delete(tasks).where(tasks.c.job_id == job_id).returning(tasks.c.id)
    for task_id in connection.scalars(exports).all():
        garbage.condemn(connection, work_folder(tasks, task_id))
    garbage.condemn(connection, work_folder(jobs, job_id))


def files_expired(status: int) -> Refusal:
    detail = "This server's retention period has removed the job's files. Submit it again."
    return refuse(status, "files_expired", detail)


class Jobs:
    """Each change to a job is one transaction, with its place in the queue."""

    def __init__(
        self, database: Database, storage: Storage, queue: Queue, settings: ServiceSettings
    ):
        self._database, self._storage = database, storage
        self._queue, self._settings = queue, settings

    def submit(self, job: Job, idempotency_key: str | None = None) -> JobDetail:
        local_inputs(job, self._settings)
        with self._database.write_alone() as connection:
            if idempotency_key and (earlier := _submitted_before(connection, idempotency_key, job)):
                return _detail(connection, earlier)
            job_id, work = uuid4().hex, new_work(connection, job)
            self._queue.require_room(connection, jobs)
            name = job.name and storable(job.name)
            connection.execute(
                sa.insert(jobs).values(
                    id=job_id,
                    name=name,
                    folded_name=(name or "").casefold(),
                    idempotency_key=idempotency_key,
                    resolved=job.with_its_metric.model_dump(mode="json"),
                    **work,
                )
            )
            self._queue.put(connection, jobs, jobs.c.id == job_id)
            append_log(connection, job_id, "Submitted.")
            return _detail(connection, job_id)

    def get(self, job_id: str) -> JobDetail:
        with self._database.read() as connection:
            return _detail(connection, job_id)

    def summary(self, job_id: str) -> JobSummary:
        with self._database.read() as connection:
            row = find_job(connection, job_id, *_SUMMARY)
            return JobSummary(**_fields(connection, [row])[0])

    def page(
        self,
        status: Status | None = None,
        search: str | None = None,
        cursor: str | None = None,
        limit: int = 50,
    ) -> Page[JobSummary]:
        """Jobs, newest first. `search` is a part of the name, in any case."""
        matching = sa.select(jobs.c.number)
        if status is not None:
            matching = matching.where(jobs.c.status == status)
        if search:
            wanted = storable(search).casefold()
            by_name, start = (
                jobs.c.folded_name.contains(wanted, autoescape=True),
                wanted.removeprefix("job "),
            )
            # A job with no name is listed by the start of its id.
            by_id = jobs.c.id.startswith(start, autoescape=True) if len(start) >= 6 else sa.false()
            matching = matching.where(by_name | by_id)
        with self._database.read() as connection:
            found, following = fetch_page(
                connection, matching, jobs.c.number, cursor, limit, newest_first=True
            )
            chosen = sa.select(*_SUMMARY).where(jobs.c.number.in_([row.number for row in found]))
            rows = connection.execute(chosen.order_by(jobs.c.number.desc())).all()
            items = [JobSummary(**fields) for fields in _fields(connection, rows)]
        return Page(items=items, next=following)

    def cancel(self, job_id: str) -> JobDetail:
        """Abandon a job. Its rows and its checkpoint stay, so that it can be resumed."""
        with self._database.write() as connection:
            ended = {"status": "cancelled", "finished_at": now(connection)}
            if _change_if_live(connection, job_id, ended):
                append_log(connection, job_id, "Cancelled.")
            job = _detail(connection, job_id)
        if job.status != "cancelled":
            raise _has_ended(job, "cancel")
        return job

    def stop(self, job_id: str) -> JobDetail:
        """Ask a job to finish now, with the best model so far."""
        with self._database.write() as connection:
            if not _change_if_live(connection, job_id, {"stop_requested": True}):
                raise _has_ended(_detail(connection, job_id), "stop")
            append_log(connection, job_id, "Asked to finish with the best model so far.")
            return _detail(connection, job_id)

    def resume(self, job_id: str) -> JobDetail:
        """Continue a failed, cancelled or stopped job from its checkpoint."""
        with self._database.write_alone() as connection:
            job = _detail(connection, job_id)
            if not job.is_unfinished:
                detail = (
                    f"The job is {job.status}. Only a failed, cancelled or stopped job resumes."
                )
                raise refuse(409, "job_not_resumable", detail)
            if job.files_expired:
                raise files_expired(409)
            _require_unused(connection, job_id)
            undone = {"outcome": None, "compression_rate": None, "phase": None}
            start_again(connection, self._queue, jobs, job_id, parse_job(job.submitted), **undone)
            _outdate_exports(connection, job_id)
            append_log(connection, job_id, "Resumed.")
            return _detail(connection, job_id)

    def delete(self, job_id: str) -> None:
        with self._database.write_alone() as connection:
            if (status := find_job(connection, job_id, jobs.c.status).status) in LIVE:
                raise refuse(409, "job_is_live", f"The job is {status}. Cancel it first.")
            _require_unused(connection, job_id)
            drop_files(connection, job_id)
            connection.execute(sa.delete(jobs).where(jobs.c.id == job_id))
        garbage.collect(self._database, self._storage)


def _submitted_before(connection: sa.Connection, key: str, job: Job) -> str | None:
    same_key = sa.select(jobs.c.id, jobs.c.submitted).where(jobs.c.idempotency_key == key)
    if (earlier := connection.execute(same_key).first()) is None:
        return None
    if parse_job(earlier.submitted) != job:
        detail = f"This Idempotency-Key was used for a different job, {earlier.id}. Use a new key."
        raise refuse(422, "idempotency_key_reused", detail)
    return earlier.id


def _change_if_live(connection: sa.Connection, job_id: str, changes: dict[str, Any]) -> bool:
    live = (jobs.c.id == storable(job_id), jobs.c.status.in_(LIVE))
    return connection.execute(sa.update(jobs).where(*live).values(changes)).rowcount > 0


def _has_ended(job: JobSummary, action: str) -> Refusal:
    detail = f"The job has ended ({job.status}), so there is nothing to {action}."
    return refuse(409, "job_has_ended", detail)


def _outdate_exports(connection: sa.Connection, job_id: str) -> None:
    """Finishing may replace a step's model. As a failed one, an export is made again on request."""
    detail = "The job has been resumed since this export, and may have trained its model on."
    error = problem(409, "export_outdated", detail).model_dump(mode="json")
    done = sa.update(tasks).where(tasks.c.job_id == job_id, tasks.c.status == "succeeded")
    connection.execute(done.values(status="failed", error=error, result=None, artifacts=[]))


def _require_unused(connection: sa.Connection, job_id: str) -> None:
    if reader := live_reader(connection, job_id):
        detail = f"The {reader} needs this job's files. Wait for it to end, or cancel it."
        raise refuse(409, "job_in_use", detail)


def _detail(connection: sa.Connection, job_id: str) -> JobDetail:
    row = find_job(connection, job_id, *_SUMMARY, *_DETAIL)
    return JobDetail(**_fields(connection, [row])[0])


def _fields(connection: sa.Connection, rows: Sequence[sa.Row[Any]]) -> list[dict[str, Any]]:
    missing = missing_workers(connection) if any(row.status in LIVE for row in rows) else {}
    orphans = orphaned(connection, [row.id for row in rows if row.status == "running"])
    fields, is_full = [row._asdict() for row in rows], has_no_room(connection)
    time = now(connection)
    for job in fields:
        if job["started_at"]:
            span = (job["idle_since"] or job["finished_at"] or time) - job["started_at"]
            job["worked_seconds"] = max(span.total_seconds() - (job["idle_seconds"] or 0), 0)
        job["progress"] = Progress(**job)
        job["waiting_for"] = missing.get(job["device"]) if job["status"] == "queued" else None
        if job["id"] in orphans:
            remedy = missing.get(job["device"], "Another will take the job over.")
            job["waiting_for"] = f"Its worker is gone. {remedy}"
        if job["status"] in LIVE and is_full:
            job["waiting_for"] = "The database's disk is full. The job goes on once there is room."
    return fields
