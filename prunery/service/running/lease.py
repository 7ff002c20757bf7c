"""The right to run one job or task, which a worker loses as soon as its row says so."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Any

import sqlalchemy as sa
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_when_event_set, wait_fixed

from prunery.service.backend import Backend
from prunery.service.store.database import is_outage, now
from prunery.service.store.files import StoredFile
from prunery.service.store.rows import append_log
from prunery.service.store.sources import work_folder
from prunery.service.store.tables import jobs
from prunery.spec.api import Problem

log = logging.getLogger(__name__)


class LeaseLost(Exception):
    """The work was cancelled, deleted or given to another worker."""


def outlasting_outages(stopping: threading.Event) -> Retrying:
    """Repeats a call until the database answers or the worker stops."""

    def report(state: RetryCallState) -> None:
        if state.outcome and state.attempt_number % 30 == 1:
            cause = getattr(state.outcome.exception(), "orig", None)
            log.error("The database is unavailable, so the job waits for it: %s", cause)

    return Retrying(
        retry=retry_if_exception(is_outage),
        stop=stop_when_event_set(stopping),
        wait=wait_fixed(1),
        before_sleep=report,
        reraise=True,
    )


class Lease:
    """One attempt at one row. Each write first checks, under a lock, that it is still the last."""

    def __init__(
        self, backend: Backend, table: sa.Table, row: sa.Row[Any], stopping: threading.Event
    ):
        self.table, self.row, self.is_job = table, row, table is jobs
        self.id: str = row.id
        # No other attempt writes here, so a stale one cannot overwrite a file that counts.
        self.folder = f"{work_folder(table, row.id)}/{row.attempts}"
        self._backend, self._retry = backend, outlasting_outages(stopping)
        self._began = time.monotonic()
        self._held = sa.and_(
            table.c.id == row.id, table.c.status == "running", table.c.attempts == row.attempts
        )

    @property
    def running_seconds(self) -> float:
        return self.row.running_seconds + time.monotonic() - self._began

    def write(
        self, more: Callable[[sa.Connection], object] | None = None, /, **changes: Any
    ) -> None:
        """Change the row, and do `more` in the same transaction. It may be done twice."""

        def transaction() -> None:
            with self._backend.database.write() as connection:
                values = changes | {"running_seconds": self.running_seconds}
                changed = connection.execute(sa.update(self.table).where(self._held), values)
                if changed.rowcount == 0:
                    raise LeaseLost
                if more is not None:
                    more(connection)

        self._retry(transaction)

    def stop_requested(self) -> bool:
        """Look at the row. An outage changes nothing: training goes on until it has to write."""
        try:
            with self._backend.database.read() as connection:
                asked = connection.scalar(sa.select(self.table.c.stop_requested).where(self._held))
        except Exception as error:
            if is_outage(error):
                return False
            raise
        if asked is None:
            raise LeaseLost
        return asked

    def note(self, message: str, level: str = "info") -> None:
        self.write(lambda connection: self.log(connection, message, level))

    def log(self, connection: sa.Connection, message: str, level: str = "info") -> None:
        if self.is_job:
            append_log(connection, self.id, self._backend.redact(message), level)
        else:
            log.log(logging.getLevelNamesMapping()[level.upper()], "%s", message)

    def end(self, connection: sa.Connection, status: str, **changes: Any) -> None:
        ended = changes | {"status": status, "finished_at": now(connection)}
        connection.execute(sa.update(self.table).where(self._held), ended)

    def fail(self, problem: Problem) -> None:
        redact = self._backend.redact
        error = problem.model_dump() | {
            "detail": redact(problem.detail),
            "errors": [{"field": e.field, "message": redact(e.message)} for e in problem.errors],
        }

        def record(connection: sa.Connection) -> None:
            self.end(connection, "failed", error=error)
            self.log(connection, f"Failed: {problem.detail}", "error")

        self.write(record)

    def hand_back(self, why: str, **changes: Any) -> None:
        def requeue(connection: sa.Connection) -> None:
            self._backend.queue.put(connection, self.table, self._held, **changes)
            self.log(
                connection, f"{why} Back in the queue, to go on from the checkpoint.", "warning"
            )

        self.write(requeue)

    def sweep(self) -> None:
        """Remove the files of this attempt and earlier ones that the row does not refer to."""
        with self._backend.database.read() as connection:
            row = connection.execute(
                sa.select(self.table).where(self.table.c.id == self.id)
            ).first()
        storage, owner = self._backend.storage, work_folder(self.table, self.id)
        if row is None:
            storage.remove_folder(owner)
            return
        kept = {StoredFile(**file).key for file in row.artifacts}
        if self.is_job and row.checkpoint:
            kept.update(row.checkpoint["keys"])
        for key in storage.keys(owner):
            attempt = key.removeprefix(f"{owner}/").partition("/")[0]
            if key not in kept and attempt.isdigit() and int(attempt) <= self.row.attempts:
                storage.remove(key)
