"""Uploaded models and datasets."""

from datetime import timedelta
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from prunery.service.problems import refuse
from prunery.service.store import garbage
from prunery.service.store.database import Database, now
from prunery.service.store.files import FileWriter, Storage, StoredFile
from prunery.service.store.paging import fetch_page
from prunery.service.store.sources import live_reader, upload_key
from prunery.service.store.tables import uploads
from prunery.service.store.text import file_name, storable
from prunery.spec.api import Page, Upload, UploadKind

# What a server that is killed during an upload leaves behind is removed after this long.
_LONGEST_UPLOAD = timedelta(days=1)


class Uploads:
    """An upload is begun, written to, and then either finished or abandoned."""

    def __init__(self, database: Database, storage: Storage):
        self._database, self._storage = database, storage

    def begin(self, name: str) -> tuple[str, FileWriter]:
        upload_id = uuid4().hex
        with self._database.write() as connection:
            garbage.condemn(connection, _folder(upload_id), _LONGEST_UPLOAD)
        return upload_id, self._storage.create(upload_key(upload_id, file_name(name)))

    def finish(self, kind: UploadKind, upload_id: str, file: StoredFile) -> Upload:
        with self._database.write() as connection:
            if not garbage.reprieve(connection, _folder(upload_id)):
                raise refuse(408, "upload_too_slow", "The upload took over a day. Send it again.")
            upload = Upload(
                id=upload_id,
                kind=kind,
                name=file.name,
                bytes=file.bytes,
                sha256=file.sha256,
                created_at=now(connection),
            )
            connection.execute(sa.insert(uploads), upload.model_dump())
        return upload

    def abandon(self, upload_id: str, writer: FileWriter) -> None:
        writer.abandon()
        self._storage.remove_folder(_folder(upload_id))

    def get(self, kind: UploadKind, upload_id: str) -> Upload:
        with self._database.read() as connection:
            return Upload(**_find(connection, kind, upload_id)._asdict())

    def page(
        self,
        kind: UploadKind,
        sha256: str | None = None,
        name: str | None = None,
        cursor: str | None = None,
        limit: int = 50,
    ) -> Page[Upload]:
        query = sa.select(uploads).where(uploads.c.kind == kind)
        if sha256 is not None:
            query = query.where(uploads.c.sha256 == sha256.lower())
        if name is not None:
            query = query.where(uploads.c.name == file_name(name))
        with self._database.read() as connection:
            rows, following = fetch_page(
                connection, query, uploads.c.number, cursor, limit, newest_first=True
            )
        return Page(items=[Upload(**row._asdict()) for row in rows], next=following)

    def delete(self, kind: UploadKind, upload_id: str) -> None:
        with self._database.write_alone() as connection:
            _find(connection, kind, upload_id)
            if reader := live_reader(connection, upload_id):
                detail = f"The {reader} needs this {kind}. Wait for it to end, or cancel it."
                raise refuse(409, "upload_in_use", detail)
            connection.execute(sa.delete(uploads).where(uploads.c.id == upload_id))
            garbage.condemn(connection, _folder(upload_id))
        garbage.collect(self._database, self._storage)


def _folder(upload_id: str) -> str:
    return upload_key(upload_id, "").rstrip("/")


def _find(connection: sa.Connection, kind: UploadKind, upload_id: str) -> sa.Row[Any]:
    query = sa.select(uploads).where(uploads.c.id == storable(upload_id), uploads.c.kind == kind)
    if (row := connection.execute(query).first()) is None:
        detail = f"There is no {kind} '{upload_id}'. GET /v1/{kind}s lists them."
        raise refuse(404, "upload_not_found", detail)
    return row
