"""Which workers are alive."""

import sqlalchemy as sa

from prunery.service.store.database import Database, now
from prunery.service.store.paging import fetch_page
from prunery.service.store.tables import jobs, workers
from prunery.spec.api import Device, Page, Worker


def is_alive(connection: sa.Connection) -> sa.ColumnElement[bool]:
    return workers.c.expires_at > now(connection)


def is_orphaned(connection: sa.Connection, table: sa.Table) -> sa.ColumnElement[bool]:
    alive = sa.select(workers.c.id).where(is_alive(connection))
    return (table.c.status == "running") & table.c.worker.not_in(alive)


def missing_workers(connection: sa.Connection) -> dict[Device, str]:
    """For each device that no live worker offers, a sentence that says so."""
    devices = set(connection.scalars(sa.select(workers.c.device).where(is_alive(connection))))
    missing: dict[Device, str] = {}
    if not devices:
        missing["cpu"] = "No worker is running. Start one with `prunery worker`."
    if "cuda" not in devices:
        missing["cuda"] = (
            "No running worker has a CUDA device. Start `prunery worker` on a machine with a GPU, "
            "or submit the job with training.device: auto."
        )
    return missing


def orphaned(connection: sa.Connection, running: list[str]) -> set[str]:
    """Those of these jobs whose worker has died. It takes a live one to queue them again."""
    if not running:
        return set()
    query = sa.select(jobs.c.id).where(jobs.c.id.in_(running), is_orphaned(connection, jobs))
    return set(connection.scalars(query))


class Workers:
    """Lists the workers that are running, and those that died in the last day."""

    def __init__(self, database: Database):
        self._database = database

    def page(self, cursor: str | None = None, limit: int = 1000) -> Page[Worker]:
        running = (jobs.c.status == "running", jobs.c.worker == workers.c.id)
        job = sa.select(jobs.c.id).where(*running).limit(1).scalar_subquery().label("job")
        with self._database.read() as connection:
            query = sa.select(workers, job, is_alive(connection).label("alive"))
            rows, following = fetch_page(connection, query, workers.c.number, cursor, limit)
        return Page(items=[Worker(**row._asdict()) for row in rows], next=following)
