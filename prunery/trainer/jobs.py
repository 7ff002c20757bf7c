"""Runs a job for a host: a worker's child process, or `prunery run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.spec.events import Host, PhaseStarted, Resolved
from prunery.spec.job import Job
from prunery.spec.report import Report
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.choices import machine_choices
from prunery.trainer.job_workload import load_workload
from prunery.trainer.method import compress_within_budget, export_frontier_point
from prunery.trainer.provenance import fingerprint, fingerprint_without_label, input_digests
from prunery.trainer.run import Run, confined


def run_job(job: Job, host: Host, out: Path) -> Report:
    """Run or resume the job, and write its artifacts into the empty folder `out`.

    Raises `InputError` for a fault in the job, its model or its data.
    """
    with _opened(job, host) as run:
        run.journal.checkpoint()
        return compress_within_budget(run, out)[0]


def export_point(job: Job, host: Host, step: int, out: Path) -> Report:
    """Deliver the model that passed at `step` of the job whose checkpoint the host holds."""
    with _opened(job, host) as run:
        return export_frontier_point(run, step, out)


@contextmanager
def _opened(job: Job, host: Host) -> Iterator[Run]:
    digests = input_digests(job, host.locate)
    journal = Journal(host, fingerprint(job, digests), fingerprint_without_label(job, digests))
    host.emit(PhaseStarted("loading"))
    choices = journal.state.choices = machine_choices(job, journal.state.choices)
    with TemporaryDirectory(prefix="prunery-") as scratch, confined(choices["training.threads"]):
        work = replace(load_workload(job, host.locate, choices, Path(scratch)), sha256=digests)
        host.emit(Resolved(work.settings.model_dump(mode="json")))
        yield Run(work, journal, Path(scratch))
