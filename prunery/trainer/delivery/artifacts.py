"""Writes what a job delivers."""

import shutil
from pathlib import Path

from safetensors.torch import save

from prunery.reporting.html import write_report
from prunery.reporting.result_folder import REPORT, checksums
from prunery.spec.cuts import Cut, Cuts
from prunery.spec.report import Report
from prunery.trainer.checkpoint.store import plain_copy
from prunery.trainer.compressors.registry import finished
from prunery.trainer.delivery.selection import Delivery, Selection
from prunery.trainer.export.portable import write_portable
from prunery.trainer.export.runtime import Exported
from prunery.trainer.heap import return_free_memory
from prunery.trainer.tasks.base import Predictor
from prunery.trainer.workload import Workload


def write_artifacts(
    selection: Selection, delivery: Delivery | None, report: Report, out: Path | None
) -> Report:
    """Fills the empty folder `out`, if any, and returns the report completed with its files."""
    if out is None:
        return report
    if delivery is not None:
        report = _write_model(selection, delivery, report, out)
    report = report.model_copy(update={"seconds": selection.run.journal.seconds})
    write_report(report, delivery.model.preprocessing if delivery else None, out / "report.html")
    written = checksums(out, (file.name for file in out.iterdir()))
    report = report.model_copy(update={"checksums": written})
    (out / REPORT).write_text(report.model_dump_json(indent=2), encoding="utf-8")
    return report


def _write_model(selection: Selection, delivery: Delivery, report: Report, out: Path) -> Report:
    work, candidate = selection.run.work, finished(delivery.candidate)
    _copy(delivery.model.exported, out / "model")
    _copy(selection.reference.model.exported, out / "baseline")
    preprocessing = candidate.preprocessing.model_dump_json(indent=2)
    (out / "preprocessing.json").write_text(preprocessing, encoding="utf-8")
    if (original := selection.reference.model.preprocessing) != candidate.preprocessing:
        (out / "baseline_preprocessing.json").write_text(
            original.model_dump_json(), encoding="utf-8"
        )
    cuts = Cuts(cuts=[*_earlier_cuts(work), *delivery.candidate.cuts])
    (out / "cuts.json").write_text(cuts.model_dump_json(), encoding="utf-8")
    weights = candidate.network.body.state_dict()
    # `save_file` would leave a file that only its owner can read.
    (out / "weights.safetensors").write_bytes(save({k: plain_copy(w) for k, w in weights.items()}))
    return_free_memory()

    def meets_budget(model: Predictor) -> bool:
        scored = work.task.steering(model, candidate.preprocessing)
        return selection.reference.promised.are_met(scored.values)

    portable, warnings = write_portable(
        candidate, work.calibration, out, meets_budget, work.threads
    )
    precision = delivery.model.exported.precision
    files = {"model.xml": precision, "model.bin": precision, **portable}
    files |= dict.fromkeys(("weights.safetensors", "baseline.xml", "baseline.bin"), "f32")
    return report.model_copy(update={"files": files, "warnings": [*report.warnings, *warnings]})


def _copy(exported: Exported, stem: Path) -> None:
    for file in exported.files:
        shutil.copyfile(file, stem.with_suffix(file.suffix))


def _earlier_cuts(work: Workload) -> list[Cut]:
    if work.earlier_job is None:
        return []
    return Cuts.model_validate_json((work.earlier_job / "cuts.json").read_bytes()).cuts
