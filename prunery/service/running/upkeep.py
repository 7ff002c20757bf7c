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
from prunery.service.store.workers import is_alive, is_orphaned
from prunery.spec.api import LIVE

_BATCH = 500
_DAY = timedelta(days=1)
_ENDED = ["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"]


def take_over_from_the_dead(backend: Backend) -> None:
    """Queue again whatever a worker with no recent heartbeat was running."""
    with backend.database.write() as connection:
        for table in WORK.values():
            orphaned = is_orphaned(connection, table)
            _requeue(backend, connection, table, "Its worker is gone.", orphaned)


def mend_queue(backend: Backend) -> None:
    """Leave no row without a workflow that will run it, and no workflow that has ended.

    DBOS waits out an outage in pauses of a minute or more, so no heartbeat may follow this call.
    """
    pending = DBOS.list_workflows(status="PENDING", load_input=False, load_output=False)
    with backend.database.read() as connection:
        living = set(connection.scalars(sa.select(workers.c.id).where(is_alive(connection))))
        # After an outage every heartbeat is old. A worker counts until its work is taken over.
        for table in WORK.values():
            busy = sa.select(table.c.worker).where(table.c.status == "running")
            living.update(connection.scalars(busy))
    # A workflow whose ticket is void ends at once. One that had not started yet runs elsewhere.
    if dead := {workflow.executor_id for workflow in pending if workflow.executor_id} - living:
        DBOS.recover_workflows(sorted(dead))

    ended = DBOS.list_workflows(status=_ENDED, limit=_BATCH, load_input=False, load_output=False)
    # DBOS never runs these again, such as one that a shutdown ended during an outage.
    if broken := [workflow.workflow_id for workflow in ended if workflow.status != "SUCCESS"]:
        with backend.database.write() as connection:
            for table in WORK.values():
                stranded = (table.c.status.in_(LIVE), table.c.ticket.in_(broken))
                _requeue(backend, connection, table, "Its worker met an error.", *stranded)
    # DBOS would keep them for ever, but the rows say all that is known of them.
    if ended:
        DBOS.delete_workflows([workflow.workflow_id for workflow in ended])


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


def _requeue(
    backend: Backend,
    connection: sa.Connection,
    table: sa.Table,
    why: str,
    *where: sa.ColumnElement[bool],
) -> None:
    taken = backend.queue.put(connection, table, *where, takeovers=table.c.takeovers + 1)
    for job_id in taken if table is jobs else ():
        message = f"{why} Back in the queue, to go on from the checkpoint."
        append_log(connection, job_id, message, "warning")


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
