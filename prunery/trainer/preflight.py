"""What can be known about a job in seconds, before any training."""

import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.search.budget import Thresholds
from prunery.spec.job import Job
from prunery.spec.preflight import Preflight
from prunery.spec.report import BudgetResult
from prunery.spec.sources import Locate
from prunery.trainer.choices import machine_choices, with_choices
from prunery.trainer.diagnosis import budget_is_visible, diagnose_baseline, refuse_undefined
from prunery.trainer.job_workload import load_workload
from prunery.trainer.method import compressor_on
from prunery.trainer.reference import first_of_the_chain
from prunery.trainer.run import confined
from prunery.trainer.tasks.base import Evaluation
from prunery.trainer.workload import Workload, count_parameters

TIMED_BATCHES = 8
TIMING_SECONDS = 1.0


def check_job(job: Job, locate: Locate) -> Preflight:
    """Raises the `InputError` that running the job would raise before it trains."""
    # A check may run on a machine without the GPU that the job will wait for.
    choices = machine_choices(with_choices(job, {"training.device": "auto"}), {})
    with TemporaryDirectory(prefix="prunery-") as scratch, confined(choices["training.threads"]):
        return _check(load_workload(job, locate, choices, Path(scratch), quick=True))


def _check(work: Workload) -> Preflight:
    original = work.original
    epoch_seconds = _epoch_seconds(work)
    structure = compressor_on(work, original).describe(original)
    answer = Preflight(
        parameters=count_parameters(original),
        macs=work.macs(original),
        needs_baseline_training=work.trains_baseline,
        splits=work.splits,
        prunable=structure.widths,
        left_whole=structure.left_whole,
        epoch_seconds=epoch_seconds,
        budget_is_visible=None,
        warnings=[*work.warnings, *structure.warnings],
    )
    return answer if answer.needs_baseline_training else _with_scores(work, answer)


def _with_scores(work: Workload, answer: Preflight) -> Preflight:
    scored = _score_baseline(work)
    allowances, main = work.settings.budget.allowances, scored.scores[0]
    thresholds = Thresholds.of(allowances, work.task.higher_is_better, scored.values)
    refuse_undefined(thresholds)
    warnings = diagnose_baseline(work, thresholds, scored)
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
            "budget_is_visible": budget_is_visible(thresholds.main, main),
            "warnings": [*answer.warnings, *warnings],
        }
    )


def _score_baseline(work: Workload) -> Evaluation:
    if first := first_of_the_chain(work):
        return first.scored_by(work.task.steering, work.threads)
    return work.task.steering(work.accelerator.predictor(work.model.network), work.preprocessing)


def _epoch_seconds(work: Workload) -> float | None:
    """From the fastest of a few passes forward and back, on a copy."""
    objective, size = work.task.objective(None), work.settings.training.batch_size or 1
    if objective is None:
        return None
    network = work.original.copy().network.train()
    batches = work.calibration.shuffled(work.preprocessing, lambda: size, 0)
    per_sample: list[float] = []
    began = last = time.perf_counter()
    for batch in islice(batches, TIMED_BATCHES):
        with work.accelerator.mixed_precision():
            objective(network, batch.to(work.accelerator.device)).backward()
        now = time.perf_counter()
        per_sample.append((now - last) / len(batch))
        last = now
        if now - began > TIMING_SECONDS:
            break
    return min(per_sample) * (work.splits["train"].samples or 0)
