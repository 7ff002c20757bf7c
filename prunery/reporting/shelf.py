"""The other models that passed in a call of `prunery.compress`.

Their class and their data live only in the caller's process, so they are written at once.
"""

import logging
import shutil
from collections.abc import Callable
from pathlib import Path

from prunery.reporting.result_folder import checksums, delivering
from prunery.spec.delivered import REPORT
from prunery.spec.errors import InputError
from prunery.spec.report import Report

log = logging.getLogger(__name__)

SHELF = ".compress-steps"


def shelve(report: Report, out: Path, write: Callable[[int, Path], Report | None]) -> None:
    """`write` gives None once there is no time for it."""
    shutil.rmtree(out / SHELF, ignore_errors=True)
    try:
        (out / SHELF).mkdir()
        for point in reversed(report.frontier):
            if point.rate != report.compression_rate:
                (folder := out / SHELF / str(point.step)).mkdir()
                _without_copies(folder, write(point.step, folder), report)
    except (OSError, InputError) as error:
        log.warning("The result is whole, but not every other model was kept for export: %s", error)


def _without_copies(folder: Path, own: Report | None, delivered: Report) -> None:
    for name, digest in ((own and own.checksums) or {}).items():
        if (delivered.checksums or {}).get(name) == digest:
            (folder / name).unlink()


def has_shelf(result: Path) -> bool:
    return (result / SHELF).is_dir()


def export_shelved(result: Path, delivered: Report, step: int, out: Path) -> Report:
    rates = {point.step: point.rate for point in delivered.frontier}
    source = (
        result if rates.get(step, -1) == delivered.compression_rate else result / SHELF / str(step)
    )
    if step not in rates or not (source / REPORT).exists():
        steps = ", ".join(map(str, rates)) or "none"
        cause = (
            "compress had no time or room to write it" if step in rates else f"they are: {steps}"
        )
        raise InputError(
            f"Step {step} is not among the models to export: {cause}.", code="not_on_frontier"
        )
    report = Report.stored((source / REPORT).read_bytes())
    with delivering(out) as staging:
        for name in (*(report.checksums or ()), REPORT):
            shutil.copyfile((source if (source / name).exists() else result) / name, staging / name)
        is_another_jobs = report.steps != delivered.steps
        if is_another_jobs or checksums(staging, report.checksums or ()) != report.checksums:
            raise InputError(f"The files in {result} have changed since compress wrote them.")
    return report
