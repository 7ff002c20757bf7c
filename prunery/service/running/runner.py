"""Redeems a ticket from the queue: claims its row and makes one attempt at it."""

import logging
import threading
from typing import Any

import sqlalchemy as sa
import structlog

from prunery.service.backend import Backend
from prunery.service.problems import problem
from prunery.service.running.attempt import Attempt
from prunery.service.running.lease import Lease, outlasting_outages
from prunery.service.running.presence import Presence
from prunery.service.store.database import now
from prunery.service.store.tables import WORK

# Machines restart for many reasons, so a job is blamed for it only after far more tries.
_TAKEOVERS_PER_TRY = 4
_BUSY_SECONDS = 5

log = logging.getLogger(__name__)


class Runner:
    """Runs at most one job and one task at a time."""

    def __init__(self, backend: Backend, presence: Presence, stopping: threading.Event):
        self._backend, self._presence, self._stopping = backend, presence, stopping
        self._retry = outlasting_outages(stopping)
        # DBOS limits each queue alone, and a worker with a GPU takes jobs from two of them.
        self._lanes = {name: threading.Lock() for name in WORK}

    def redeem(self, table_name: str, work_id: str, ticket: str) -> None:
        table, lane = WORK[table_name], self._lanes[table_name]
        valid = sa.and_(table.c.id == work_id, table.c.ticket == ticket, table.c.status == "queued")
        if self._stopping.is_set() or not lane.acquire(timeout=_BUSY_SECONDS):
            self._retry(self._pass_on, table, valid)
            return
        try:
            with structlog.contextvars.bound_contextvars(**{f"{table_name[:-1]}_id": work_id}):
                if row := self._retry(self._claim, table, valid, ticket):
                    self._run(Lease(self._backend, table, row, self._stopping))
        finally:
            lane.release()

    def _pass_on(self, table: sa.Table, valid: sa.ColumnElement[bool]) -> None:
        with self._backend.database.write() as connection:
            self._backend.queue.put(connection, table, valid)

    def _claim(
        self, table: sa.Table, valid: sa.ColumnElement[bool], ticket: str
    ) -> sa.Row[Any] | None:
        # An earlier try may have been committed just as the connection was lost.
        already_mine = sa.and_(
            table.c.status == "running",
            table.c.ticket == ticket,
            table.c.worker == self._presence.id,
        )
        with self._backend.database.write() as connection:
            claim = sa.update(table).where(valid | already_mine).returning(table)
            start = sa.literal(time := now(connection), table.c.started_at.type)
            since = connection.scalar(
                sa.select(table.c.idle_since).where(valid, table.c.attempts > 0)
            )
            waited = (time - since).total_seconds() if since else 0
            return connection.execute(
                claim.values(
                    status="running",
                    attempts=table.c.attempts + 1,
                    worker=self._presence.id,
                    started_at=sa.func.coalesce(table.c.started_at, start),
                    idle_seconds=sa.func.coalesce(table.c.idle_seconds, 0) + waited,
                    idle_since=None,
                    # Kept from the first start, as other threads would give other numbers.
                    threads=sa.func.coalesce(table.c.threads, self._presence.threads(connection)),
                )
            ).first()

    def _run(self, lease: Lease) -> None:
        if lease.row.takeovers >= _TAKEOVERS_PER_TRY * self._backend.settings.max_tries:
            detail = (
                f"{lease.row.takeovers} workers in a row died while running it, perhaps out of "
                "memory. Set PRUNERY_MAX_CHILD_MEMORY below the machine's, and resume the job."
            )
            lease.fail(problem(500, "worker_died", detail))
            return
        has_cuda = self._presence.device == "cuda"
        Attempt(self._backend, lease, self._stopping, has_cuda=has_cuda).run(self._presence.scratch)
        try:
            lease.sweep()
        except Exception as error:
            log.warning("Files that are no longer needed stay until it is deleted: %s", error)
