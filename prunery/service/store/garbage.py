"""Removes folders from storage, even when the process that began to is killed."""

import logging
from datetime import timedelta

import sqlalchemy as sa

from prunery.service.store.database import Database, now
from prunery.service.store.files import Storage, StorageError
from prunery.service.store.tables import garbage

log = logging.getLogger(__name__)


def condemn(connection: sa.Connection, folder: str, delay: timedelta = timedelta()) -> None:
    """Mark a folder for removal, in the transaction that drops the last reference to it."""
    reprieve(connection, folder)
    connection.execute(sa.insert(garbage).values(folder=folder, due_at=now(connection) + delay))


def reprieve(connection: sa.Connection, folder: str) -> bool:
    """Unmark a folder. False when it was not marked."""
    return connection.execute(sa.delete(garbage).where(garbage.c.folder == folder)).rowcount > 0


def collect(database: Database, storage: Storage) -> None:
    """Remove the folders that are due. What storage refuses stays marked for the next call."""
    with database.read() as connection:
        due = sa.select(garbage.c.folder).where(garbage.c.due_at <= now(connection))
        folders = connection.scalars(due.order_by(garbage.c.due_at)).all()
    for folder in folders:
        try:
            storage.remove_folder(folder)
        except StorageError as error:
            log.warning("Cannot remove %s yet: %s", folder, error)
            # Storage may be down, so stop. It may be this folder alone, so put it last.
            with database.write() as connection:
                this = sa.update(garbage).where(garbage.c.folder == folder)
                connection.execute(this.values(due_at=now(connection)))
            return
        with database.write() as connection:
            reprieve(connection, folder)
