"""Runs a job for a host: a worker's child process, or `prunery run`."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.core.isolation import limited_to
from prunery.jobs.fingerprint import fingerprint, fingerprints_in_0_1, input_digests
from prunery.jobs.from_files import load_workload
from prunery.jobs.processes import leading
from prunery.jobs.tracking import require_tracking, run_tracked
from prunery.jobs.workload import device_for, threads_for
from prunery.spec.events import Host, PhaseStarted
from prunery.spec.job import Job
from prunery.spec.report import Report
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.method import Method


def run_job(job: Job, host: Host, out: Path) -> Report:
    """Run or resume the job, and write its artifacts into the empty folder `out`.

    Raises `InputError` for a fault in the job, its model or its data.
    """
    require_tracking(job)
    with _opened(job, host, trains=True) as method:
        return run_tracked(method, out)[0]


def export_point(job: Job, host: Host, step: int, out: Path) -> Report:
    """Deliver the model that passed at `step` of the job whose checkpoint the host holds."""
    with _opened(job, host) as method:
        return method.export_step(step, out)


@contextmanager
def _opened(job: Job, host: Host, trains: bool = False) -> Iterator[Method]:
    digests = input_digests(job, host.locate)
    journal = Journal(
        host,
        job.search.time_limit_seconds,
        fingerprint(job, digests),
        lambda: fingerprints_in_0_1(job, host.locate),
    )
    host.emit(PhaseStarted("loading"))
    earlier = journal.state.choices
    device = device_for(job.training.device, job, earlier)
    with (
        TemporaryDirectory(prefix="prunery-") as scratch,
        limited_to(threads_for(job, earlier)),
        leading(job, host.locate, Path(scratch), device) if trains else nullcontext() as team,
    ):
        work = load_workload(job, host.locate, Path(scratch), device, earlier)
        earlier.update(work.choices.by_key())
        if team is not None:
            team.order(earlier)
        yield Method(replace(work, sha256=digests), journal, Path(scratch), team)
