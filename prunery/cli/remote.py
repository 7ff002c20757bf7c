"""The commands that talk to a server."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from prunery.cli.exit_codes import ExitCode
from prunery.cli.options import AsJson, JobFile, JobId, OptionalOut, Out, Uploading, Url
from prunery.cli.progress import JobProgress, job_progress
from prunery.cli.summary import show_job, show_jobs, show_result, standing
from prunery.cli.terminal import show, show_json, tell
from prunery.client import Client
from prunery.client.job_file import LocalJob
from prunery.reporting.result_folder import make_ready, protect_inputs
from prunery.spec.api import JobDetail, Status

Wait = Annotated[bool, typer.Option("--wait", help="Follow the job to its end. --out implies it.")]


@contextmanager
def connected(url: str | None) -> Iterator[tuple[Client, JobProgress]]:
    with job_progress() as progress, Client(url, on_transfer=progress.transfer) as client:
        yield client, progress


def submit(
    job_file: JobFile,
    url: Url = None,
    wait: Wait = False,
    out: OptionalOut = None,
    upload: Uploading = True,
    idempotency_key: Annotated[
        str | None, typer.Option(help="Submitting again with this key gives the same job.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Upload a job's files and queue it. Prints its id or, with --wait, its result."""
    if out is not None:
        protect_inputs(LocalJob.read(job_file).files() if upload else {}, out)
        make_ready(out)
    with connected(url) as (client, progress):
        job = client.submit(job_file, upload=upload, idempotency_key=idempotency_key)
        tell(f"Submitted job {job.id}: {client.url}/jobs/{job.id}")
        if wait or out is not None:
            job = _follow(client, progress, job.id, out)
    if wait or out is not None:
        _conclude(job, out, as_json)
    elif as_json:
        show_json(job)
    else:
        show(job.id)


def watch(job_id: JobId, url: Url = None, out: OptionalOut = None, as_json: AsJson = False) -> None:
    """Follow a job to its end, and exit as `run` would. With --out, download its result."""
    if out is not None:
        make_ready(out)
    with connected(url) as (client, progress):
        job = _follow(client, progress, job_id, out)
    _conclude(job, out, as_json)


def jobs(
    url: Url = None,
    status: Annotated[Status | None, typer.Option(help="Only jobs with this status.")] = None,
    search: Annotated[str | None, typer.Option(help="Only jobs with this in their name.")] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most jobs to list.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List the server's jobs, newest first."""
    with Client(url) as client:
        found = list(islice(client.jobs(status, search), limit + 1))
    (show_json if as_json else show_jobs)(found[:limit])
    if len(found) > limit:
        tell("There are older jobs. Raise --limit to see them.")


def stop(job_id: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Have a job finish now, and deliver the best model so far."""
    with Client(url) as client:
        _acknowledge(client.stop(job_id), as_json)


def cancel(job_id: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Abandon a job. It can be resumed."""
    with Client(url) as client:
        _acknowledge(client.cancel(job_id), as_json)


def resume(job_id: JobId, url: Url = None, as_json: AsJson = False) -> None:
    """Continue a stopped, cancelled or failed job from its last checkpoint."""
    with Client(url) as client:
        _acknowledge(client.resume(job_id), as_json)


def download(job_id: JobId, out: Out, url: Url = None, as_json: AsJson = False) -> None:
    """Download a finished job's files."""
    with connected(url) as (client, _):
        files = client.download(job_id, out)
    if as_json:
        show_json(files)
    else:
        show("\n".join(map(str, files)))


def _acknowledge(job: JobDetail, as_json: bool) -> None:
    if as_json:
        show_json(job)
    else:
        show(f"Job {job.id}: {standing(job)}")


def _follow(client: Client, progress: JobProgress, job_id: str, out: Path | None) -> JobDetail:
    try:
        for event in client.follow(job_id):
            progress.show(event)
    except KeyboardInterrupt:
        tell(f"The job goes on. Follow it again with `prunery watch {job_id}`.")
        raise
    job = client.job(job_id)
    if out is not None and job.status == "succeeded":
        client.download(job_id, out)
    return job


def _conclude(job: JobDetail, out: Path | None, as_json: bool) -> None:
    if as_json:
        show_json(job)
    elif job.report is not None and out is not None:
        show_result(job.report, out, as_json=False)
    else:
        show_job(job)
    raise typer.Exit(ExitCode.of_job(job))
