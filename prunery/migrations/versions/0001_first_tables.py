"""Create the tables for jobs, tasks, their rows, uploads and workers."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Moment = sa.DateTime(timezone=True)


def upgrade() -> None:
    _create_work(
        "jobs",
        sa.Column("name", sa.Text),
        *_required(sa.Text, "folded_name"),
        *_optional(sa.Text, "idempotency_key", "phase"),
        *_required(sa.Integer, "steps", "epochs", "rounds", "log_lines"),
        sa.Column("metric", sa.Text),
        sa.Column("higher_is_better", sa.Boolean),
        *_optional(sa.Double, "baseline", "threshold", "search_threshold", "best_rate"),
        sa.Column("outcome", sa.Text),
        sa.Column("compression_rate", sa.Double),
        *_required(sa.Boolean, "files_expired"),
        *_required(sa.JSON, "resolved"),
        sa.Column("checkpoint", sa.JSON),
        sa.UniqueConstraint("idempotency_key", name="uq_jobs_idempotency_key"),
        sa.Index("ix_jobs_number_folded_name", "number", "folded_name"),
    )
    _create_work(
        "tasks",
        *_required(sa.Text, "kind"),
        sa.Column("job_id", sa.Text, _job_key("tasks"), index=True),
        *_required(sa.JSON, "arguments"),
    )
    _create_rows(
        "steps",
        "index",
        *_required(sa.Text, "phase"),
        *_required(sa.Double, "rate"),
        sa.Column("metric", sa.Double),
        *_required(sa.Boolean, "passed"),
    )
    _create_rows(
        "epochs",
        "index",
        *_required(sa.Text, "phase"),
        *_required(sa.Double, "rate"),
        *_optional(sa.Double, "loss", "metric"),
    )
    _create_rows("rounds", "index", *_optional(sa.Double, "loss", "metric"))
    _create_rows("frontier", "step", *_required(sa.Double, "rate"))
    _create_rows("log_lines", "index", *_required(sa.Text, "level"))
    _create_numbered(
        "uploads",
        *_required(sa.Text, "kind", "name"),
        *_required(sa.BigInteger, "bytes"),
        sa.Column("sha256", sa.Text, nullable=False, index=True),
        *_required(Moment, "created_at"),
        sa.Index("ix_uploads_kind_number", "kind", "number"),
    )
    _create_numbered(
        "workers",
        *_required(sa.Text, "host", "machine", "device"),
        *_required(sa.Integer, "pid", "threads"),
        *_required(Moment, "started_at", "heartbeat_at", "expires_at"),
    )
    op.create_table(
        "garbage",
        *_required(sa.Text, "folder"),
        *_required(Moment, "due_at"),
        sa.PrimaryKeyConstraint("folder", name="pk_garbage"),
    )


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _job_key(table: str) -> sa.ForeignKey:
    return sa.ForeignKey("jobs.id", name=f"fk_{table}_job_id", ondelete="CASCADE")


def _create_numbered(name: str, *own: sa.schema.SchemaItem) -> None:
    op.create_table(
        name,
        *_required(sa.Integer, "number"),
        *_required(sa.Text, "id"),
        *own,
        sa.PrimaryKeyConstraint("number", name=f"pk_{name}"),
        sa.UniqueConstraint("id", name=f"uq_{name}_id"),
    )


def _create_work(name: str, *own: sa.schema.SchemaItem) -> None:
    _create_numbered(
        name,
        *_required(sa.Text, "status", "device"),
        *_optional(sa.Text, "ticket", "worker"),
        *_required(sa.Integer, "attempts", "crashes", "takeovers"),
        sa.Column("threads", sa.Integer),
        *_required(sa.Double, "running_seconds"),
        *_required(sa.Boolean, "stop_requested"),
        *_required(Moment, "created_at"),
        *_optional(Moment, "started_at", "finished_at"),
        sa.Column("error", sa.JSON),
        *own,
        *_required(sa.JSON, "inputs", "submitted", "artifacts"),
        sa.Column("result", sa.JSON),
        sa.Index(f"ix_{name}_status_number", "status", "number"),
    )


def _create_rows(name: str, position: str, *own: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("job_id", sa.Text, _job_key(name), nullable=False),
        *_required(sa.Integer, position),
        *own,
        *_required(sa.JSON, "details"),
        sa.PrimaryKeyConstraint("job_id", position, name=f"pk_{name}"),
    )
