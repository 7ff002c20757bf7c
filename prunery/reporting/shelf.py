"""The other models that passed in a call of `prunery.compress`.

Their class and their data live only in the caller's process, so they are written at once.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

from prunery.reporting.result_folder import REPORT, checksums, delivering
from prunery.spec.errors import InputError
from prunery.spec.report import Report

SHELF = ".compress-steps"


def shelve(report: Report, out: Path, write: Callable[[int, Path], Report | None]) -> None:
    """`write` gives None once there is no time for it."""
    shutil.rmtree(out / SHELF, ignore_errors=True)
    (out / SHELF).mkdir()
    for point in reversed(report.frontier):
        if point.rate == report.compression_rate:
            continue
        (folder := out / SHELF / str(point.step)).mkdir()
        own = write(point.step, folder)
        for name, digest in ((own and own.checksums) or {}).items():
            if (report.checksums or {}).get(name) == digest:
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
        cause = "the time limit left no time to write it" if step in rates else f"they are: {steps}"
        raise InputError(
            f"Step {step} is not among the models to export: {cause}.", code="not_on_frontier"
        )
    report = Report.model_validate_json((source / REPORT).read_bytes())
    with delivering(out) as staging:
        for name in (*(report.checksums or ()), REPORT):
            shutil.copyfile((source if (source / name).exists() else result) / name, staging / name)
        if checksums(staging, report.checksums or ()) != report.checksums:
            raise InputError(f"The files in {result} have changed since compress wrote them.")
    return report
