"""Cursors. One is a position in an index, so a late page costs no more than the first."""

from collections.abc import Sequence
from typing import Any

import sqlalchemy as sa


def fetch_page(
    connection: sa.Connection,
    query: sa.Select[Any],
    position: sa.ColumnElement[int],
    cursor: str | int | None,
    limit: int,
    *,
    newest_first: bool = False,
) -> tuple[Sequence[sa.Row[Any]], str | None]:
    """The rows from `cursor` on, and the cursor of the first row after them."""
    if cursor is not None:
        query = query.where(position <= int(cursor) if newest_first else position >= int(cursor))
    ordered = query.order_by(position.desc() if newest_first else position)
    rows = connection.execute(ordered.limit(limit + 1)).all()
    return rows[:limit], str(rows[limit]._mapping[position]) if len(rows) > limit else None
