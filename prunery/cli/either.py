"""The commands that work both here and on a server."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from prunery.cli.exit_codes import ExitCode
from prunery.cli.local import check_here, compare_here, export_here
from prunery.cli.options import AsJson, JobFile, JobOrFolder, OptionalOut, Uploading, Url
from prunery.cli.progress import job_progress
from prunery.cli.remote import connected
from prunery.cli.run_folder import RunFolder
from prunery.cli.summary import (
    show_comparison,
    show_frontier,
    show_job,
    show_preflight,
    show_result,
)
from prunery.cli.terminal import show_json, tell
from prunery.client import Client
from prunery.spec.errors import InputError
from prunery.spec.progress import FrontierPoint

Answer = TypeVar("Answer")
Elsewhere = Annotated[str | None, typer.Option(help="Do it on this server, and not here.")]


def check(
    job_file: JobFile, url: Elsewhere = None, upload: Uploading = True, as_json: AsJson = False
) -> None:
    """Check a job without training: the fit, the baseline, and what can be pruned."""
    preflight = _ask(check_here, Client.check, job_file, url, upload)
    (show_json if as_json else show_preflight)(preflight)


def compare(
    job_file: JobFile, url: Elsewhere = None, upload: Uploading = True, as_json: AsJson = False
) -> None:
    """Rank simple classifiers on a job's data, by cross-validation."""
    comparison = _ask(compare_here, Client.compare, job_file, url, upload)
    (show_json if as_json else show_comparison)(comparison)


def show(job: JobOrFolder, url: Url = None, as_json: AsJson = False) -> None:
    """Show where a job stands, and its result once it has one."""
    if _is_folder(job, url):
        show_result(RunFolder(Path(job)).report(), Path(job), as_json)
        return
    with Client(url) as client:
        (show_json if as_json else show_job)(client.job(job))


def export(
    job: JobOrFolder,
    step: Annotated[int | None, typer.Option(min=0, help="The step whose model to export.")] = None,
    out: OptionalOut = None,
    url: Url = None,
    as_json: AsJson = False,
) -> None:
    """List every model that passed or, with --step and --out, export one without training."""
    if step is None and out is None:
        (show_json if as_json else show_frontier)(_frontier(job, url))
        tell("Export one with --step STEP --out FOLDER.")
        return
    if step is None or out is None:
        raise InputError("Give both --step and --out to export a model, or neither to list them.")
    if _is_folder(job, url):
        report = export_here(Path(job), step, out)
    else:
        with connected(url) as (client, progress):
            progress.phase("export")
            report = client.export(job, step, out)
    show_result(report, out, as_json)
    raise typer.Exit(ExitCode.of(report))


def _ask(
    here: Callable[[Path], Answer],
    there: Callable[..., Answer],
    job_file: Path,
    url: str | None,
    upload: bool,
) -> Answer:
    if url is None and not upload:
        raise InputError("--no-upload takes the paths as a server's. Name that with --url.")
    if url is None:
        with job_progress():
            return here(job_file)
    with connected(url) as (client, _):
        return there(client, job_file, upload=upload)


def _frontier(job: str, url: str | None) -> list[FrontierPoint]:
    if _is_folder(job, url):
        return RunFolder(Path(job)).report().frontier
    with Client(url) as client:
        return list(client.frontier(job))


def _is_folder(job: str, url: str | None) -> bool:
    """No id has a separator, so a mistyped folder is not sent to a server as one."""
    return url is None and (os.sep in job or Path(job).is_dir())
