"""`prunery.Client`: a method for each thing that a server does."""

import os
import time
import uuid
from collections import deque
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Self
from urllib.parse import quote

from prunery.client.connection import LONG_TIMEOUT, Connection, ServerError, error_of
from prunery.client.events import JobEvent, follow_events
from prunery.client.job_file import LocalJob
from prunery.client.transfers import OnTransfer, Transfers
from prunery.spec.api import (
    DEFAULT_PORT,
    LIVE,
    Artifact,
    FrontierEntry,
    FrontierExport,
    Health,
    JobDetail,
    JobSummary,
    LogLine,
    Page,
    Status,
    Upload,
    UploadKind,
    Worker,
    upload_path,
)
from prunery.spec.comparison import Comparison
from prunery.spec.errors import InputError
from prunery.spec.job import Job, parse_job
from prunery.spec.preflight import Preflight
from prunery.spec.progress import Epoch, Round, Step
from prunery.spec.report import Report

DEFAULT_URL = f"http://127.0.0.1:{DEFAULT_PORT}"
EXPORT_POLL_SECONDS = 0.5

PathLike = str | os.PathLike[str]
AnyJob = PathLike | Mapping[str, Any] | Job
"""A job file, or a job whose paths start from the working folder."""


class Client:
    """A Prunery server. `url` and `token` default to PRUNERY_URL and PRUNERY_API_TOKEN.

    A fault in what was asked raises `InputError`, and any other failure `ServerError`. Every
    call waits up to `patience_seconds` for a server that has gone away to come back.
    `on_transfer(name, done, total)` is told of the bytes of each upload and download.
    """

    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        patience_seconds: float = 300,
        on_transfer: OnTransfer = lambda name, done, total: None,
    ) -> None:
        self._connection = Connection(
            url or os.environ.get("PRUNERY_URL") or DEFAULT_URL,
            token or os.environ.get("PRUNERY_API_TOKEN"),
            patience_seconds,
        )
        self._transfers = Transfers(self._connection, on_transfer)

    @property
    def url(self) -> str:
        return self._connection.url

    def close(self) -> None:
        self._connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def upload(self, path: PathLike, kind: UploadKind) -> Upload:
        """Upload a file, or a folder as a zip, unless the server has it. Weights are a `model`."""
        return self._transfers.upload(Path(path), kind)

    def uploads(self, kind: UploadKind) -> Iterator[Upload]:
        return self._connection.items(Page[Upload], upload_path(kind))

    def delete_upload(self, upload_id: str, kind: UploadKind) -> None:
        self._connection.change(
            "DELETE", f"{upload_path(kind)}/{quote(upload_id, safe='')}", already="upload_not_found"
        )

    def check(self, job: AnyJob, *, upload: bool = True) -> Preflight:
        """Upload the job's files, and learn what can be known without training."""
        body = self._body(job, upload)
        return self._connection.call(
            Preflight, "POST", "/v1/jobs/check", json=body, timeout=LONG_TIMEOUT
        )

    def compare(self, job: AnyJob, *, upload: bool = True) -> Comparison:
        """Upload the job's files, and cross-validate the classifiers of its `compare` section."""
        body = self._body(job, upload)
        return self._connection.call(
            Comparison, "POST", "/v1/jobs/compare", json=body, timeout=LONG_TIMEOUT
        )

    def submit(
        self, job: AnyJob, *, upload: bool = True, idempotency_key: str | None = None
    ) -> JobDetail:
        """Upload the job's files and queue it. With `upload=False`, its paths are the server's.

        A repeated `idempotency_key` returns the job that it first made.
        """
        # Quoted, as a header takes only ASCII. A key of our own makes retries safe.
        headers = {"Idempotency-Key": quote(idempotency_key or uuid.uuid4().hex)}
        body = self._body(job, upload)
        return self._connection.call(JobDetail, "POST", "/v1/jobs", json=body, headers=headers)

    def jobs(self, status: Status | None = None, search: str | None = None) -> Iterator[JobSummary]:
        """Jobs, newest first. `search` is a part of the name."""
        return self._connection.items(Page[JobSummary], "/v1/jobs", status=status, search=search)

    def job(self, job_id: str) -> JobDetail:
        return self._connection.call(JobDetail, "GET", _route(job_id))

    def follow(self, job_id: str) -> Iterator[JobEvent]:
        """Each step, epoch and round once, from the first, and the job at each change.

        The last event is the job as it ended.
        """
        return follow_events(self._connection, _route(job_id, "/events"))

    def wait(self, job_id: str) -> JobDetail:
        """The job once it has ended, in whatever way: see its `status` and `outcome`."""
        deque(self.follow(job_id), maxlen=0)
        return self.job(job_id)

    def stop(self, job_id: str) -> JobDetail:
        """Have the job finish now, and deliver the best model so far."""
        return self._steer(job_id, "/stop", already="job_has_ended")

    def cancel(self, job_id: str) -> JobDetail:
        return self._connection.call(JobDetail, "POST", _route(job_id, "/cancel"))

    def resume(self, job_id: str) -> JobDetail:
        """Continue a failed, cancelled or stopped job from its last checkpoint."""
        return self._steer(job_id, "/resume", already="job_not_resumable")

    def delete(self, job_id: str) -> None:
        """Remove a job that has ended, with its rows and files."""
        self._connection.change("DELETE", _route(job_id), already="job_not_found")

    def steps(self, job_id: str) -> Iterator[Step]:
        return self._connection.items(Page[Step], _route(job_id, "/steps"))

    def epochs(self, job_id: str) -> Iterator[Epoch]:
        return self._connection.items(Page[Epoch], _route(job_id, "/epochs"))

    def rounds(self, job_id: str) -> Iterator[Round]:
        return self._connection.items(Page[Round], _route(job_id, "/rounds"))

    def log(self, job_id: str) -> Iterator[LogLine]:
        return self._connection.items(Page[LogLine], _route(job_id, "/log"))

    def frontier(self, job_id: str) -> Iterator[FrontierEntry]:
        return self._connection.items(Page[FrontierEntry], _route(job_id, "/frontier"))

    def artifacts(self, job_id: str) -> Iterator[Artifact]:
        return self._connection.items(Page[Artifact], _route(job_id, "/artifacts"))

    def download(self, job_id: str, folder: PathLike) -> list[Path]:
        """Fetch the files that a job last delivered, in place of any result in `folder`."""
        job = self.job(job_id)
        if not (artifacts := list(self.artifacts(job_id))):
            cause = "its files have expired" if job.files_expired else f"it is {job.status}"
            raise InputError(f"Job {job_id} has nothing to download: {cause}.", code="no_artifacts")
        return self._transfers.download(artifacts, Path(folder))

    def export(self, job_id: str, step: int, folder: PathLike) -> Report:
        """Export the frontier's model of that step, without training, and fetch its files."""
        route = _route(job_id, f"/frontier/{step}/export")
        export = self._connection.call(FrontierExport, "POST", route)
        while export.status in LIVE:
            time.sleep(EXPORT_POLL_SECONDS)
            export = self._connection.call(FrontierExport, "GET", route)
        if export.error is not None:
            raise error_of(export.error)
        if export.report is None:
            raise ServerError(f"The export was {export.status}. Ask again.", code="export_failed")
        self._transfers.download(export.artifacts, Path(folder))
        return export.report

    def workers(self) -> Iterator[Worker]:
        return self._connection.items(Page[Worker], "/v1/workers")

    def health(self) -> Health:
        return self._connection.call(Health, "GET", "/healthz")

    def _steer(self, job_id: str, action: str, already: str) -> JobDetail:
        answer = self._connection.change("POST", _route(job_id, action), already)
        return self.job(job_id) if answer is None else self._connection.parse(JobDetail, answer)

    def _body(self, given: AnyJob, upload: bool) -> dict[str, Any]:
        """The keys that the user wrote, with each path replaced by its upload's id."""
        if isinstance(given, str | os.PathLike):
            local = LocalJob.read(Path(given))
        else:
            local = LocalJob.of(parse_job(given), Path.cwd())
        earlier = local.job.model.job
        if earlier is not None and local.is_folder(earlier):
            raise InputError(
                f"model.job: {earlier} is a folder, but a server continues only its own jobs. "
                "Give such a job's id, or use `prunery run`.",
                code="invalid_job",
                field="model.job",
            )
        body = local.job.model_dump(mode="json", exclude_unset=True)
        for key, path in (local.files() if upload else {}).items():
            section, _, part = key.partition(".")
            source = body[section][part] if part else body[section]
            del source["path"]
            source["id"] = self.upload(path, "model" if section == "model" else "dataset").id
        return body


def _route(job_id: str, rest: str = "") -> str:
    return f"/v1/jobs/{quote(job_id, safe='')}{rest}"
