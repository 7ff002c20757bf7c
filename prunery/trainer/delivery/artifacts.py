"""Writes what a job delivers."""

import json
import shutil
from pathlib import Path
from typing import Any

from prunery.compressors.registry import finished
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Predictor, Scorer
from prunery.core.feed import SplitFeed, Tensors
from prunery.core.heap import return_free_memory
from prunery.core.workload import Workload
from prunery.models.hub.resizing import resized_config
from prunery.models.weights_file import write_weights
from prunery.reporting.html import write_report
from prunery.reporting.result_folder import checksums
from prunery.runtimes.portable import write_portable
from prunery.spec.cuts import Cuts
from prunery.spec.delivered import (
    BASELINE_PREPROCESSING,
    CUTS,
    HUB_SETTINGS,
    PREPROCESSING,
    REPORT,
    REPORT_PAGE,
    WEIGHTS,
    of_the_baseline,
)
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Notice, Report
from prunery.spec.seams import MODEL_FILES, Precision
from prunery.trainer.constants import COMPARED_BATCH, COMPARED_SAMPLES, MOST_RESCORED_MACS
from prunery.trainer.delivery.finalists import Finalist
from prunery.trainer.reference import Reference, earlier_result


def write_model(
    work: Workload,
    winner: Finalist,
    reference: Reference,
    steering: Scorer,
    out: Path,
    portable: bool,
) -> tuple[dict[str, Precision], list[Notice]]:
    """The precision of each model file, and a notice for each that is left out."""
    candidate = finished(winner.candidate)
    files: dict[str, Precision] = {WEIGHTS: "f32"}
    own = MODEL_FILES[work.settings.target.runtime]
    for names, model in ((own, winner.model), (map(of_the_baseline, own), reference.model)):
        for name, file in zip(names, model.files, strict=True):
            shutil.copyfile(file, out / name)
            files[name] = model.precision
    earlier = earlier_result(work)
    documents = {
        PREPROCESSING: candidate.preprocessing.model_dump_json(indent=2),
        CUTS: Cuts(
            cuts=[*(earlier.cuts if earlier else ()), *winner.candidate.cuts]
        ).model_dump_json(),
    }
    if (original := reference.model.preprocessing) != candidate.preprocessing:
        documents[BASELINE_PREPROCESSING] = original.model_dump_json()
    if work.model.hub_settings:
        documents[HUB_SETTINGS] = json.dumps(_hub_settings(work, candidate))
    for name, text in documents.items():
        (out / name).write_text(text, encoding="utf-8")
    write_weights(candidate.network.body, out / WEIGHTS)
    if not portable:
        return files, []
    return_free_memory()

    steps, feed, probes = candidate.preprocessing, work.held_out.validation, list[Tensors]()
    if isinstance(feed, SplitFeed) and len(feed) * work.macs(candidate) > MOST_RESCORED_MACS:
        probes = [batch.inputs for batch in feed.sample(steps, COMPARED_SAMPLES, COMPARED_BATCH)]

    def meets_budget(model: Predictor) -> bool:
        return bool(probes) or reference.promised.are_met(steering(model, steps).values)

    threads = work.choices.threads
    others, warnings = write_portable(
        candidate, work.calibration, out, meets_budget, threads, probes
    )
    return files | others, warnings


def _hub_settings(work: Workload, candidate: Candidate) -> dict[str, Any]:
    settings, body = dict(work.model.hub_settings or {}), candidate.network.body
    if (fitted := resized_config(body)) is not None:
        before: Any = body.config
        sizes = {key: at for key, at in fitted.to_dict().items() if at != before.to_dict().get(key)}
        settings |= {"config.json": settings["config.json"] | sizes, "describes_the_weights": True}
    return settings


def write_reports(report: Report, preprocessing: Preprocessing | None, out: Path) -> Report:
    """The last files of a result. Returns the report with the checksums of the others."""
    write_report(report, preprocessing, out / REPORT_PAGE)
    written = checksums(out, (file.name for file in out.iterdir() if file.name != REPORT))
    report = report.model_copy(update={"checksums": written})
    (out / REPORT).write_text(report.model_dump_json(indent=2), encoding="utf-8")
    return report
