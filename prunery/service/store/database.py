"""Transactions that behave alike on SQLite and PostgreSQL."""

import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from prunery.service.settings import ServiceSettings
from prunery.spec.errors import InputError

# A lost connection, a lock that never frees, or a full disk: the same statement may work later.
OUTAGES = (sa.exc.OperationalError, sa.exc.InterfaceError, sa.exc.TimeoutError)
_ADMISSION_LOCK = int.from_bytes(b"prunery")
_SQLITE_TIMEOUTS = {"timeout": 30}
# Without the second, a connection to a server that has vanished hangs for a quarter of an hour.
_POSTGRES_TIMEOUTS = {"connect_timeout": 5, "tcp_user_timeout": 30_000}


def is_outage(error: BaseException) -> bool:
    return isinstance(error, OUTAGES) or getattr(error, "connection_invalidated", False)


class Database:
    """The one database, which holds the queue too."""

    def __init__(self, settings: ServiceSettings):
        self.url = _parse_url(settings)
        self.is_sqlite = self.url.drivername == "sqlite"
        self.connect_args = _SQLITE_TIMEOUTS if self.is_sqlite else _POSTGRES_TIMEOUTS
        if self.is_sqlite:
            self.engine = _sqlite_engine(self.url)
        else:
            self.engine = _postgres_engine(self.url, settings.worker_timeout_seconds)
        self._writer = self.engine.execution_options(writes=True)

    def read(self) -> AbstractContextManager[sa.Connection]:
        return self.engine.connect()

    def write(self) -> AbstractContextManager[sa.Connection]:
        return self._writer.begin()

    @contextmanager
    def write_alone(self) -> Iterator[sa.Connection]:
        """A transaction that overlaps no other of its kind, for decisions that span rows."""
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_ADMISSION_LOCK)))
            yield connection


def has_no_room(connection: sa.Connection) -> bool:
    """Then no worker can write its heartbeat, or say why. Known only of SQLite's own disk."""
    url = connection.engine.url
    return url.drivername == "sqlite" and shutil.disk_usage(str(url.database)).free < 2**20


def now(connection: sa.Connection) -> datetime:
    """The time by the database's clock, on which all machines agree."""
    if connection.dialect.name == "sqlite":
        return datetime.now(UTC)
    return connection.execute(sa.select(sa.func.clock_timestamp())).scalar_one().astimezone(UTC)


def _parse_url(settings: ServiceSettings) -> sa.URL:
    if settings.database_url is None:
        return sa.URL.create("sqlite", database=str(settings.data_dir / "prunery.sqlite"))
    try:
        url = sa.make_url(settings.database_url)
    except (sa.exc.ArgumentError, ValueError):
        url = sa.URL.create("unknown")
    # PostgreSQL has a default for the database's name, but DBOS refuses to start without one.
    if url.get_backend_name() in ("postgresql", "postgres") and url.database:
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() == "sqlite" and url.database not in (None, "", ":memory:"):
        return url.set(drivername="sqlite")
    raise InputError(
        "PRUNERY_DATABASE_URL must be postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///FILE.",
        code="invalid_setting",
    )


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    engine = sa.create_engine(
        url, connect_args=_SQLITE_TIMEOUTS, max_overflow=40, hide_parameters=True
    )

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None
        connection.execute("PRAGMA journal_mode=WAL")
        connection.execute("PRAGMA foreign_keys=ON")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        # A transaction that reads first and then writes would fail at once instead of waiting.
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine


def _postgres_engine(url: sa.URL, idle_seconds: float) -> sa.Engine:
    engine = sa.create_engine(
        url,
        pool_pre_ping=True,
        hide_parameters=True,
        connect_args=_POSTGRES_TIMEOUTS,
    )

    @sa.event.listens_for(engine, "connect", insert=True)
    def configure(connection: Any, _: Any) -> None:
        if (encoding := connection.info.parameter_status("server_encoding")) != "UTF8":
            raise InputError(
                f"The database's encoding is {encoding}, which cannot hold every name. Create one "
                "with: CREATE DATABASE prunery ENCODING 'UTF8' TEMPLATE template0.",
                code="invalid_setting",
            )
        # A worker that freezes in a transaction must not keep its locks.
        connection.execute(f"SET idle_in_transaction_session_timeout = {idle_seconds * 1000:.0f}")
        connection.commit()

    return engine
