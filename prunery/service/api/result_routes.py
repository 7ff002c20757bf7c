"""A job's delivered files, and the other passing models."""

from typing import Annotated
from urllib.parse import quote

from fastapi import APIRouter, Path, Query
from starlette.responses import StreamingResponse

from prunery.reporting.bundle.contents import Layout, contents
from prunery.service.api.parameters import NO_JOB, Cursor, JobId, LongLimit, Store, errors
from prunery.service.backend import Backend
from prunery.service.store.files import StoredFile
from prunery.spec.api import Artifact, FrontierEntry, FrontierExport, Page
from prunery.spec.archives import zipped
from prunery.spec.delivered import PREPROCESSING, REPORT
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Report

router = APIRouter(prefix="/v1/jobs/{id}", tags=["results"], responses=NO_JOB)

FileName = Annotated[str, Path(description="The file's name.", examples=["model.xml"])]
StepIndex = Annotated[
    int, Path(ge=0, lt=10**9, description="The `step` of a frontier point.", examples=[3])
]
BundleLayout = Annotated[Layout, Query(description="With predict.py, or for a model server.")]
_NO_FILE = errors(
    {404: "`job_not_found`, `export_not_found` or `artifact_not_found`.", 410: "`files_expired`."}
)


class Download(StreamingResponse):
    media_type = "application/octet-stream"


@router.get("/artifacts")
def list_artifacts(
    job_id: JobId, backend: Store, cursor: Cursor = None, limit: LongLimit = 1000
) -> Page[Artifact]:
    """The delivered files, by name. A job that is resumed keeps them until it delivers anew."""
    files, start = backend.results.artifacts(job_id), int(cursor or 0)
    end = start + limit
    return Page(items=files[start:end], next=str(end) if end < len(files) else None)


@router.get("/artifacts/{name}", response_class=Download, responses=_NO_FILE)
def download_artifact(job_id: JobId, name: FileName, backend: Store) -> Download:
    """One delivered file. Its `ETag` is its SHA-256."""
    return _download(backend, backend.results.file(job_id, name))


@router.get("/bundle", response_class=Download, responses=_NO_FILE)
def download_bundle(job_id: JobId, backend: Store, layout: BundleLayout = "python") -> Download:
    """A zip to deploy, which needs neither torch nor Prunery: what `prunery bundle` writes."""
    results = backend.results
    steps = Preprocessing.model_validate_json(results.read(job_id, PREPROCESSING))
    report = Report.model_validate_json(results.read(job_id, REPORT))
    parts = {
        name: [content]
        if isinstance(content, bytes)
        else backend.storage.chunks(results.file(job_id, content).key)
        for name, content in contents(report, steps, layout).items()
    }
    headers = {"Content-Disposition": 'attachment; filename="bundle.zip"'}
    return Download(zipped(parts), headers=headers)


@router.get("/frontier")
def list_frontier(
    job_id: JobId, backend: Store, cursor: Cursor = None, limit: LongLimit = 1000
) -> Page[FrontierEntry]:
    """Every model that has passed, with its size, speed and score."""
    return backend.results.frontier_page(job_id, cursor, limit)


@router.post(
    "/frontier/{step}/export",
    status_code=202,
    responses=errors(
        {
            404: "`job_not_found` or `point_not_found`.",
            409: "`job_is_live` or `files_expired`.",
            422: "`invalid_parameter`, or `upload_not_found` when an input has been deleted.",
            429: "`queue_full`.",
        }
    ),
)
def export_point(job_id: JobId, step: StepIndex, backend: Store) -> FrontierExport:
    """Export a passing model of a job that has ended, without training again.

    Follow it with a GET of the same path. Asking again repeats only an export that failed.
    """
    return backend.results.request_export(job_id, step)


@router.get(
    "/frontier/{step}/export", responses=errors({404: "`job_not_found` or `export_not_found`."})
)
def get_export(job_id: JobId, step: StepIndex, backend: Store) -> FrontierExport:
    """An export's status, with its report and its files once it has succeeded."""
    return backend.results.export(job_id, step)


@router.get("/frontier/{step}/artifacts/{name}", response_class=Download, responses=_NO_FILE)
def download_exported(job_id: JobId, step: StepIndex, name: FileName, backend: Store) -> Download:
    """One file of an exported frontier point."""
    return _download(backend, backend.results.file(job_id, name, step))


def _download(backend: Backend, file: StoredFile) -> Download:
    headers = {
        "Content-Length": str(file.bytes),
        "Content-Disposition": f'attachment; filename="{quote(file.name)}"',
        "ETag": f'"{file.sha256}"',
    }
    return Download(backend.storage.chunks(file.key), headers=headers)
