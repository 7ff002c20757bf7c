"""A job's steps, epochs, rounds, frontier and log."""

import logging
from collections.abc import Iterator
from typing import Any, Literal

import sqlalchemy as sa

from prunery.service.problems import refuse
from prunery.service.store import tables
from prunery.service.store.database import Database, now
from prunery.service.store.paging import fetch_page
from prunery.service.store.tables import jobs
from prunery.service.store.text import storable
from prunery.spec.api import LogLine, Page
from prunery.spec.base import Record
from prunery.spec.progress import Epoch, FrontierPoint, Round, Step

RowKind = Literal["steps", "epochs", "rounds", "frontier", "log_lines"]
RECORDS: dict[RowKind, type[Record]] = {
    "steps": Step,
    "epochs": Epoch,
    "rounds": Round,
    "frontier": FrontierPoint,
    "log_lines": LogLine,
}
TABLES = {record: tables.metadata.tables[kind] for kind, record in RECORDS.items()}

log = logging.getLogger(__name__)


def find_job(connection: sa.Connection, job_id: str, *columns: Any) -> sa.Row[Any]:
    query = sa.select(jobs.c.id, *columns).where(jobs.c.id == storable(job_id))
    if (row := connection.execute(query).first()) is None:
        raise refuse(404, "job_not_found", f"There is no job '{job_id}'. GET /v1/jobs lists them.")
    return row


def position_of(table: sa.Table) -> sa.ColumnElement[int]:
    return table.primary_key.columns[1]


def as_columns(job_id: str, record: Record) -> dict[str, Any]:
    fields = record.model_dump(mode="json")
    own = {name: fields.pop(name) for name in list(fields) if name in TABLES[type(record)].c}
    return {"job_id": job_id, **own, "details": fields}


def put_row(connection: sa.Connection, job_id: str, record: Record) -> None:
    """Store a row in place of any at its position, so that a repeated write doubles nothing."""
    table, columns = TABLES[type(record)], as_columns(job_id, record)
    position = position_of(table)
    same = (table.c.job_id == job_id, position == columns[position.name])
    connection.execute(sa.delete(table).where(*same))
    connection.execute(sa.insert(table), columns)


def drop_rows(connection: sa.Connection, job_id: str, record: type[Record], first: int) -> None:
    table = TABLES[record]
    connection.execute(
        sa.delete(table).where(table.c.job_id == job_id, position_of(table) >= first)
    )


def append_log(connection: sa.Connection, job_id: str, message: str, level: str = "info") -> None:
    """Add a line to the job's own log, and to this process's."""
    counted = sa.update(jobs).where(jobs.c.id == job_id).values(log_lines=jobs.c.log_lines + 1)
    count = connection.execute(counted.returning(jobs.c.log_lines)).scalar_one()
    line = LogLine(index=count - 1, time=now(connection), level=level, message=message)
    connection.execute(sa.insert(tables.log_lines), as_columns(job_id, line))
    log.log(logging.getLevelNamesMapping()[level.upper()], "%s", message, extra={"job_id": job_id})


class Rows:
    """Reads a job's rows in order."""

    def __init__(self, database: Database):
        self._database = database

    def page(
        self, job_id: str, kind: RowKind, cursor: str | int | None = None, limit: int = 1000
    ) -> Page[Any]:
        """The rows from the position `cursor` on."""
        record = RECORDS[kind]
        table = TABLES[record]
        with self._database.read() as connection:
            query = sa.select(table).where(table.c.job_id == find_job(connection, job_id).id)
            rows, following = fetch_page(connection, query, position_of(table), cursor, limit)
        items = [record.model_validate(row.details | row._asdict()) for row in rows]
        return Page(items=items, next=following)

    def every(self, job_id: str, kind: RowKind) -> Iterator[Any]:
        """All of the rows, read a page at a time."""
        cursor: str | None = "0"
        while cursor is not None:
            page = self.page(job_id, kind, cursor)
            yield from page.items
            cursor = page.next


class Logs:
    """Reads a job's own log."""

    def __init__(self, database: Database, rows: Rows):
        self._database, self._rows = database, rows

    def tail(self, job_id: str, limit: int) -> list[LogLine]:
        with self._database.read() as connection:
            count = find_job(connection, job_id, jobs.c.log_lines).log_lines
        return self.page(job_id, max(0, count - limit), limit).items

    def page(
        self, job_id: str, cursor: str | int | None = None, limit: int = 1000
    ) -> Page[LogLine]:
        return self._rows.page(job_id, "log_lines", cursor, limit)
