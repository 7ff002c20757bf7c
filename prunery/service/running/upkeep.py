"""What every worker does for the whole service. Any number may do it at once."""

from datetime import timedelta

import sqlalchemy as sa
from dbos import DBOS

from prunery.service.backend import Backend
from prunery.service.store import garbage
from prunery.service.store.database import now
from prunery.service.store.jobs import drop_files
from prunery.service.store.rows import append_log
from prunery.service.store.sources import live_reader
from prunery.service.store.tables import WORK, jobs, tasks, workers
from prunery.service.store.workers import is_alive
from prunery.spec.api import LIVE

_BATCH = 500
_DAY = timedelta(days=1)


def take_over_from_the_dead(backend: Backend) -> None:
    """Queue again whatever a worker with no recent heartbeat was running, or was about to."""
    pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    with backend.database.write() as connection:
        alive = sa.select(workers.c.id).where(is_alive(connection))
        for table in WORK.values():
            orphaned = (table.c.status == "running", table.c.worker.not_in(alive))
            taken = backend.queue.put(connection, table, *orphaned, takeovers=table.c.takeovers + 1)
            for job_id in taken if table is jobs else ():
                message = "Its worker is gone. Back in the queue, to go on from the checkpoint."
                append_log(connection, job_id, message, "warning")
        living = set(connection.scalars(alive))
    # A workflow whose ticket is void ends at once. One that had not started yet runs elsewhere.
    if dead := {workflow.executor_id for workflow in pending if workflow.executor_id} - living:
        DBOS.recover_workflows(sorted(dead))


def tidy(backend: Backend) -> None:
    """Apply the retention period, and drop what nobody will read again."""
    if (days := backend.settings.retention_days) is not None:
        _expire(backend, timedelta(days=days))
    with backend.database.write() as connection:
        yesterday = now(connection) - _DAY
        connection.execute(sa.delete(workers).where(workers.c.expires_at < yesterday))
        unclaimed = (tasks.c.job_id.is_(None), tasks.c.created_at < yesterday)
        connection.execute(sa.delete(tasks).where(*unclaimed))
    garbage.collect(backend.database, backend.storage)


def drop_spent_workflows() -> None:
    """DBOS keeps every workflow for ever, but the rows say all that is known of one that ended."""
    spent = DBOS.list_workflows(
        status=["SUCCESS", "ERROR"], limit=_BATCH, load_input=False, load_output=False
    )
    if spent:
        DBOS.delete_workflows([workflow.workflow_id for workflow in spent])


def _expire(backend: Backend, retention: timedelta) -> None:
    with backend.database.write_alone() as connection:
        old = sa.select(jobs.c.id).where(
            jobs.c.status.not_in(LIVE),
            ~jobs.c.files_expired,
            jobs.c.finished_at < now(connection) - retention,
        )
        for job_id in connection.scalars(old.limit(_BATCH)).all():
            if live_reader(connection, job_id) is None:
                emptied = {"files_expired": True, "artifacts": [], "checkpoint": None}
                connection.execute(sa.update(jobs).where(jobs.c.id == job_id), emptied)
                drop_files(connection, job_id)
                append_log(connection, job_id, "The retention period is over. Files removed.")
