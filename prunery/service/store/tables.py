"""The service's tables. A change here needs a revision in `prunery/migrations`."""

from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
Document = sa.JSON(none_as_null=True)


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite stores no zone, so it is put back on reading."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)


def _counter(name: str) -> sa.Column[int]:
    return sa.Column(name, sa.Integer, nullable=False, default=0)


def _work(name: str, *own: sa.schema.SchemaItem) -> sa.Table:
    """A table of things that workers run."""
    return sa.Table(
        name,
        metadata,
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("id", sa.Text, nullable=False, unique=True),
        sa.Column("status", sa.Text, nullable=False),
        sa.Column("device", sa.Text, nullable=False),
        # The id of the one queued workflow that may start it.
        sa.Column("ticket", sa.Text),
        # Raised at each start. A worker's writes are conditional on it.
        _counter("attempts"),
        # How often its child, and its worker, have died since it last made progress.
        _counter("crashes"),
        _counter("takeovers"),
        sa.Column("worker", sa.Text),
        sa.Column("threads", sa.Integer),
        sa.Column("running_seconds", sa.Double, nullable=False, default=0),
        sa.Column("stop_requested", sa.Boolean, nullable=False, default=False),
        sa.Column("created_at", Moment, nullable=False),
        sa.Column("started_at", Moment),
        sa.Column("finished_at", Moment),
        # Since its first start: how long it has stood still, and since when if it does now.
        sa.Column("idle_seconds", sa.Double),
        sa.Column("idle_since", Moment),
        sa.Column("error", Document),
        *own,
        # The ids of the uploads and jobs that it reads.
        sa.Column("inputs", Document, nullable=False),
        sa.Column("submitted", Document, nullable=False),
        sa.Column("artifacts", Document, nullable=False, default=[]),
        sa.Column("result", Document),
        sa.Index(None, "status", "number"),
    )


jobs = _work(
    "jobs",
    sa.Column("name", sa.Text),
    sa.Column("folded_name", sa.Text, nullable=False),
    sa.Column("idempotency_key", sa.Text, unique=True),
    sa.Column("phase", sa.Text),
    _counter("steps"),
    _counter("epochs"),
    _counter("rounds"),
    _counter("log_lines"),
    sa.Column("metric", sa.Text),
    sa.Column("higher_is_better", sa.Boolean),
    sa.Column("baseline", sa.Double),
    sa.Column("threshold", sa.Double),
    sa.Column("search_threshold", sa.Double),
    sa.Column("best_rate", sa.Double),
    sa.Column("outcome", sa.Text),
    sa.Column("compression_rate", sa.Double),
    sa.Column("files_expired", sa.Boolean, nullable=False, default=False),
    sa.Column("resolved", Document, nullable=False),
    sa.Column("checkpoint", Document),
    # Lets a search by name read the names alone, not the reports beside them.
    sa.Index(None, "number", "folded_name"),
)

tasks = _work(
    "tasks",
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), index=True),
    sa.Column("arguments", Document, nullable=False),
)

WORK = {table.name: table for table in (jobs, tasks)}


def _rows(name: str, position: str, *own: sa.Column[Any]) -> sa.Table:
    """A job's rows of one kind. The fields that have no column of their own are in `details`."""
    return sa.Table(
        name,
        metadata,
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
        sa.Column(position, sa.Integer, nullable=False),
        *own,
        sa.Column("details", Document, nullable=False),
        sa.PrimaryKeyConstraint("job_id", position),
    )


steps = _rows(
    "steps",
    "index",
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("rate", sa.Double, nullable=False),
    sa.Column("metric", sa.Double),
    sa.Column("passed", sa.Boolean, nullable=False),
)
epochs = _rows(
    "epochs",
    "index",
    sa.Column("phase", sa.Text, nullable=False),
    sa.Column("rate", sa.Double, nullable=False),
    sa.Column("loss", sa.Double),
    sa.Column("metric", sa.Double),
)
rounds = _rows("rounds", "index", sa.Column("loss", sa.Double), sa.Column("metric", sa.Double))
frontier = _rows("frontier", "step", sa.Column("rate", sa.Double, nullable=False))
log_lines = _rows("log_lines", "index", sa.Column("level", sa.Text, nullable=False))

uploads = sa.Table(
    "uploads",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("bytes", sa.BigInteger, nullable=False),
    sa.Column("sha256", sa.Text, nullable=False, index=True),
    sa.Column("created_at", Moment, nullable=False),
    sa.Index(None, "kind", "number"),
)

workers = sa.Table(
    "workers",
    metadata,
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("id", sa.Text, nullable=False, unique=True),
    sa.Column("host", sa.Text, nullable=False),
    # The same for all containers on one machine, whose host names differ.
    sa.Column("machine", sa.Text, nullable=False),
    sa.Column("pid", sa.Integer, nullable=False),
    sa.Column("device", sa.Text, nullable=False),
    sa.Column("threads", sa.Integer, nullable=False),
    sa.Column("started_at", Moment, nullable=False),
    sa.Column("heartbeat_at", Moment, nullable=False),
    sa.Column("expires_at", Moment, nullable=False),
)

# Folders in storage that nothing refers to. Listing them here first makes removal crash-safe.
garbage = sa.Table(
    "garbage",
    metadata,
    sa.Column("folder", sa.Text, primary_key=True),
    sa.Column("due_at", Moment, nullable=False),
)

# A sign-in cookie is signed, so it would be good until it expires. These no longer are.
ended_sessions = sa.Table(
    "ended_sessions",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("expires_at", Moment, nullable=False),
)
