"""Models and datasets, which have the same four routes."""

from typing import Annotated

import anyio
from fastapi import APIRouter, Path, Query, Request
from starlette.concurrency import run_in_threadpool

from prunery.service.api.multipart import IncomingFile
from prunery.service.api.parameters import Cursor, ShortLimit, Store, errors
from prunery.service.examples import UPLOAD_ID
from prunery.service.problems import refuse
from prunery.service.store.uploads import Uploads
from prunery.spec.api import Page, Upload, UploadKind, upload_path

UploadId = Annotated[str, Path(alias="id", description="The upload's id.", examples=[UPLOAD_ID])]
Sha256 = Annotated[
    str | None,
    Query(
        pattern=r"^[0-9a-fA-F]{64}$", description="Only files with this SHA-256, in hexadecimal."
    ),
]
Name = Annotated[str | None, Query(max_length=1000, description="Only files with this name.")]
_FILES = {
    "model": "A `.pt2` file, safetensors weights, or a zip of a hub model's folder.",
    "dataset": "An `.npz`, a table, or a zip of a folder.",
}
_MISSING = errors({404: "`upload_not_found`."})
_REFUSED = errors(
    {
        408: "`upload_too_slow`.",
        413: "`request_too_large`.",
        422: "`invalid_upload` or `empty_file`.",
        507: "`disk_full`.",
    }
)


def router_for(kind: UploadKind) -> APIRouter:
    router = APIRouter(prefix=upload_path(kind), tags=[f"{kind}s"])
    file = {"type": "string", "format": "binary", "description": _FILES[kind]}
    form = {"type": "object", "required": ["file"], "properties": {"file": file}}
    body = {"required": True, "content": {"multipart/form-data": {"schema": form}}}

    @router.post(
        "",
        name=f"upload_{kind}",
        status_code=201,
        responses=_REFUSED,
        openapi_extra={"requestBody": body},
    )
    async def upload(request: Request, backend: Store) -> Upload:
        """Store a file under its own name. It is first read by a job, or by a check."""
        return await _receive(backend.uploads, kind, IncomingFile(request))

    @router.get("", name=f"list_{kind}s")
    def list_uploads(
        backend: Store,
        sha256: Sha256 = None,
        name: Name = None,
        cursor: Cursor = None,
        limit: ShortLimit = 50,
    ) -> Page[Upload]:
        """The uploads, newest first. Look a file up by its SHA-256 to avoid sending it twice."""
        return backend.uploads.page(kind, sha256, name, cursor, limit)

    @router.get("/{id}", name=f"get_{kind}", responses=_MISSING)
    def get_upload(upload_id: UploadId, backend: Store) -> Upload:
        """An upload's name, size and SHA-256."""
        return backend.uploads.get(kind, upload_id)

    @router.delete(
        "/{id}",
        name=f"delete_{kind}",
        status_code=204,
        responses=_MISSING | errors({409: "`upload_in_use`: a queued or running job needs it."}),
    )
    def delete_upload(upload_id: UploadId, backend: Store) -> None:
        """Remove an upload and free its file."""
        backend.uploads.delete(kind, upload_id)

    return router


async def _receive(uploads: Uploads, kind: UploadKind, file: IncomingFile) -> Upload:
    chunks = file.chunks()
    first = await anext(chunks)
    if not first:
        raise refuse(422, "empty_file", f"The file '{file.name}' is empty. Check its path.")
    upload_id, writer = await run_in_threadpool(uploads.begin, file.name or "")
    try:
        await run_in_threadpool(writer.write, first)
        async for chunk in chunks:
            await run_in_threadpool(writer.write, chunk)
        stored = await run_in_threadpool(writer.finish)
    except BaseException:
        with anyio.CancelScope(shield=True):
            await run_in_threadpool(uploads.abandon, upload_id, writer)
        raise
    return await run_in_threadpool(uploads.finish, kind, upload_id, stored)
