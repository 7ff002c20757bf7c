"""Count the time that work stands still after its first start."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    for table in ("jobs", "tasks"):
        op.add_column(table, sa.Column("idle_seconds", sa.Double))
        op.add_column(table, sa.Column("idle_since", sa.DateTime(timezone=True)))
