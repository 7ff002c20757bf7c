"""Puts jobs and short tasks on DBOS's queues, in the transaction that changes their row."""

from typing import Any
from uuid import uuid4

import sqlalchemy as sa
from dbos import DBOSClient, DBOSPortableJSONSerializer

from prunery.service.problems import refuse
from prunery.service.store.database import Database, now
from prunery.spec.api import Device

APPLICATION = "prunery"
WORKFLOW = "run"
# DBOS's default follows the code, and would strand queued jobs at every upgrade.
VERSION = "1"
# DBOS's default is pickle.
SERIALIZER = DBOSPortableJSONSerializer()


def queue_name(table: sa.Table, device: Device) -> str:
    return f"{table.name}-{device}"


class Queue:
    """The rows decide what runs. A workflow only carries a ticket for one start of one row."""

    def __init__(self, database: Database, max_queued: int):
        self._max_queued = max_queued
        self._client = DBOSClient(
            system_database_engine=database.engine,
            serializer=SERIALIZER,
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def require_room(self, connection: sa.Connection, table: sa.Table) -> None:
        queued = sa.select(sa.func.count()).where(table.c.status == "queued")
        if connection.execute(queued).scalar_one() >= self._max_queued:
            raise refuse(
                429,
                "queue_full",
                f"{self._max_queued} {table.name} are waiting, which is this server's limit "
                "(PRUNERY_MAX_QUEUED). Try again when some have started.",
            )

    def put(
        self, connection: sa.Connection, table: sa.Table, *where: Any, **changes: Any
    ) -> list[str]:
        """Queue the matching rows under new tickets, which voids their old ones. Gives the ids."""
        time = sa.literal(now(connection), table.c.idle_since.type)
        since = sa.func.coalesce(table.c.idle_since, table.c.finished_at, time)
        changed = (
            sa.update(table).where(*where).values(status="queued", idle_since=since, **changes)
        )
        rows = connection.execute(changed.returning(table.c.id, table.c.number, table.c.device))
        queued = []
        for row in rows.all():
            ticket = uuid4().hex
            connection.execute(sa.update(table).where(table.c.id == row.id).values(ticket=ticket))
            self._client.enqueue_in_transaction(
                connection,
                {
                    "workflow_name": WORKFLOW,
                    "workflow_id": ticket,
                    "queue_name": queue_name(table, row.device),
                    "app_version": VERSION,
                    # Oldest first, so that a job that is handed back keeps its place.
                    "priority": row.number,
                },
                table.name,
                row.id,
                ticket,
            )
            queued.append(row.id)
        return queued
