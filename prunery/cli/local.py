"""`prunery run`, and the other work that is done in this process."""

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Annotated

import typer

from prunery.cli.exit_codes import ExitCode
from prunery.cli.options import AsJson, JobFile, Out
from prunery.cli.progress import job_progress
from prunery.cli.run_folder import LocalHost, LocalInputs, RunFolder
from prunery.cli.summary import show_result
from prunery.cli.terminal import tell
from prunery.client.job_file import LocalJob
from prunery.jobs import torchrun
from prunery.reporting.result_folder import delivering, protect_inputs
from prunery.reporting.shelf import export_shelved, has_shelf
from prunery.spec.comparison import Comparison
from prunery.spec.errors import InputError
from prunery.spec.preflight import Preflight
from prunery.spec.report import Report


def run(
    job_file: JobFile,
    out: Out,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the checkpoint in --out and start afresh.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Run a job here, with no server. Run it again to resume it.

    Ctrl-C stops the search and delivers the best model so far.
    """
    local = LocalJob.read(job_file)
    inputs = LocalInputs.of(local)
    if torchrun.rank():
        from prunery.jobs.processes import help_with

        return help_with(local.job, inputs.locate)
    protect_inputs({"file": job_file, **inputs.by_key}, out)
    folder = RunFolder(out)
    with folder.held():
        with job_progress() as progress, folder.delivering() as staging:
            progress.phase("loading")
            from prunery.jobs.running import run_job

            with (
                folder.afresh() if restart else nullcontext(),
                _stop_on_interrupt() as stop_requested,
                _offering_restart(out),
            ):
                host = LocalHost(folder.checkpoint, inputs.locate, progress.show, stop_requested)
                report = run_job(local.job, host, staging)
        folder.remember(local)
    show_result(report, out, as_json)
    raise typer.Exit(ExitCode.of(report))


def check_here(job_file: Path) -> Preflight:
    local = LocalJob.read(job_file)
    inputs = LocalInputs.of(local)
    from prunery.jobs.checking import check_job

    return check_job(local.job, inputs.locate)


def compare_here(job_file: Path) -> Comparison:
    local = LocalJob.read(job_file)
    inputs = LocalInputs.of(local)
    from prunery.jobs.comparison.cross_validation import compare_models

    return compare_models(local.job, inputs.locate)


def export_here(run_folder: Path, step: int, out: Path) -> Report:
    folder = RunFolder(run_folder)
    if out.resolve() == run_folder.resolve():
        raise InputError(f"That would replace the run's own result in {out}. Choose another --out.")
    if has_shelf(run_folder) and "model" not in (report := folder.report()).job:
        return export_shelved(run_folder, report, step, out)
    local = folder.job()
    inputs = LocalInputs.of(local)
    protect_inputs(inputs.by_key, out)
    with folder.held(), job_progress() as progress, delivering(out) as staging:
        progress.phase("loading")
        from prunery.jobs.running import export_point

        host = LocalHost(folder.checkpoint, inputs.locate, progress.show, lambda: False)
        return export_point(local.job, host, step, staging)


@contextmanager
def _offering_restart(out: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        if error.code != "checkpoint_mismatch":
            raise
        remedy = f"Add --restart to discard the checkpoint in {out}, or choose another --out."
        raise InputError(f"{error}\n{remedy}", code=error.code) from None


@contextmanager
def _stop_on_interrupt() -> Iterator[Callable[[], bool]]:
    """The first Ctrl-C asks the job to stop. The second is an ordinary interrupt."""
    interrupted, announced = threading.Event(), threading.Event()

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        interrupted.set()

    def stop_requested() -> bool:
        # Said here, as a signal handler may have interrupted a write to the same stream.
        if interrupted.is_set() and not announced.is_set():
            announced.set()
            tell("Stopping, to deliver the best model so far. Ctrl-C again quits now.", "yellow")
        return interrupted.is_set()

    before = signal.signal(signal.SIGINT, interrupt)
    try:
        yield stop_requested
    except KeyboardInterrupt:
        tell("Run the same command again to resume from the last checkpoint.")
        raise
    finally:
        signal.signal(signal.SIGINT, before)
