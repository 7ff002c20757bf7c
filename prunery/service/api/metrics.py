"""What Prometheus scrapes: the state of the whole service, and this process's requests."""

import time
from collections.abc import Iterator
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from prunery.service.store.database import Database, now
from prunery.service.store.tables import WORK, jobs, workers
from prunery.service.store.workers import is_alive
from prunery.spec.api import Device, Status


class _StateCollector(Collector):
    def __init__(self, database: Database):
        self._database = database

    def collect(self) -> Iterator[GaugeMetricFamily]:
        with self._database.read() as connection:
            for name, table in WORK.items():
                yield _counts(connection, name, table.c.status, get_args(Status))
            alive = is_alive(connection)
            yield _counts(connection, "workers", workers.c.device, get_args(Device), alive)
            queued = sa.select(sa.func.min(jobs.c.created_at)).where(jobs.c.status == "queued")
            oldest = connection.scalar(queued)
            yield GaugeMetricFamily(
                "prunery_oldest_queued_job_seconds",
                "Seconds since the oldest queued job was submitted.",
                value=(now(connection) - oldest).total_seconds() if oldest else 0,
            )


def _counts(
    connection: sa.Connection,
    name: str,
    label: sa.Column[str],
    values: tuple[str, ...],
    *where: sa.ColumnElement[bool],
) -> GaugeMetricFamily:
    grouped = sa.select(label, sa.func.count()).where(*where).group_by(label)
    counts = dict(connection.execute(grouped).all())
    gauge = GaugeMetricFamily(
        f"prunery_{name}", f"The {name}, by {label.name}.", labels=[label.name]
    )
    for value in values:
        gauge.add_metric([value], counts.get(value, 0))
    return gauge


def create_registry(database: Database) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_StateCollector(database))
    ProcessCollector(registry=registry)
    return registry


class TimingMiddleware:
    """Labels requests by their route's name, so that clients cannot make up new series."""

    def __init__(self, app: ASGIApp, registry: CollectorRegistry):
        self._app = app
        self._seconds = Histogram(
            "prunery_http_request_seconds",
            "Seconds until a response began.",
            ["route", "status"],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        began = time.perf_counter()

        async def send_timed(message: Message) -> None:
            if message["type"] == "http.response.start":
                route = getattr(scope.get("route"), "name", None) or "none"
                self._seconds.labels(route, message["status"]).observe(time.perf_counter() - began)
            await send(message)

        await self._app(scope, receive, send_timed)
