"""What can be known about a job in seconds, before any training."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.compressors.registry import untimed_compressor
from prunery.core.isolation import limited_to
from prunery.core.workload import Workload
from prunery.jobs.fingerprint import input_digests
from prunery.jobs.from_files import load_workload
from prunery.jobs.tracking import require_tracking
from prunery.jobs.workload import device_for, threads_for
from prunery.search.budget import Thresholds
from prunery.spec.job import Job
from prunery.spec.preflight import Preflight
from prunery.spec.report import BudgetResult, Notice
from prunery.spec.seams import TASK_FACTS
from prunery.spec.sources import Locate
from prunery.tasks.scoring import Scorers, scorers_for
from prunery.trainer.diagnosis import budget_is_visible, diagnose_baseline, refuse_undefined
from prunery.trainer.exporter import Exporter
from prunery.trainer.pace import epoch_seconds
from prunery.trainer.reference import earlier_baseline, earlier_result
from prunery.tuning.registry import tuner_for


def check_job(job: Job, locate: Locate) -> Preflight:
    """Raises the `InputError` that running the job would raise before it trains."""
    require_tracking(job)
    # A check may run on a machine without the GPU that the job will wait for.
    device = device_for("cpu" if job.training.device == "cpu" else "auto", job, {})
    with TemporaryDirectory(prefix="prunery-") as scratch, limited_to(threads_for(job, {})):
        work = load_workload(job, locate, Path(scratch), device, {}, quick=True)
        if job.model.job and job.budget.confidence is not None:
            # Only these tell whether the samples steered the earlier job.
            work = replace(work, sha256=input_digests(job, locate))
        answer = _check(work)
        Exporter(work, Path(scratch))(work.original, "f32")
        return answer


def _check(work: Workload) -> Preflight:
    original, scorers = work.original, scorers_for(work)
    tuner_for(work).close()
    structure = untimed_compressor(work).describe(original)
    answer = Preflight(
        parameters=original.parameters,
        macs=work.macs(original),
        needs_baseline_training=work.trains_baseline,
        has_budget=work.settings.has_budget,
        splits=work.splits,
        prunable=structure.widths,
        left_whole=structure.left_whole,
        left_whole_share=structure.whole_share,
        epoch_seconds=epoch_seconds(work, original),
        budget_is_visible=None,
        warnings=[*work.warnings, *structure.warnings],
    )
    if not answer.needs_baseline_training:
        return _with_scores(work, scorers, answer)
    if earlier := earlier_result(work):
        earlier_baseline(work, earlier)
    return answer.model_copy(update={"warnings": [*answer.warnings, *_too_coarse(work)]})


def _too_coarse(work: Workload) -> Iterator[Notice]:
    """What can be said of the split before there is a baseline to score."""
    budget, samples = work.settings.allowances[0], work.held_out.size
    if (
        samples
        and not work.settings.compression.only_trains
        and TASK_FACTS[work.settings.task_name].picks_one_class
        and budget.allowed_drop(1) * samples < 1
    ):
        message = f"One of the {samples:,} validation samples is more than the whole budget."
        yield Notice(code="validation_too_small", message=f"{message} Bring more, or widen it.")


def _with_scores(work: Workload, scorers: Scorers, answer: Preflight) -> Preflight:
    if earlier := earlier_result(work):
        scored = earlier_baseline(work, earlier).scored_by(scorers.steering)
    else:
        scored = scorers.in_torch(work.original)
    allowances, main = work.settings.allowances, scored.scores[0]
    thresholds = Thresholds.of(allowances, scorers.higher_is_better, scored.values)
    refuse_undefined(thresholds)
    warnings = diagnose_baseline(work, thresholds, scored, scorers.chance)
    budgets = [
        BudgetResult(
            metric=threshold.allowance.title,
            higher_is_better=threshold.higher_is_better,
            baseline=threshold.baseline,
            threshold=threshold.value,
        )
        for threshold in thresholds.each
    ]
    return answer.model_copy(
        update={
            "budgets": budgets,
            "scored_samples": len(main.rows),
            "budget_is_visible": budget_is_visible(thresholds.main, main)
            if answer.has_budget
            else None,
            "warnings": [*answer.warnings, *warnings],
        }
    )
