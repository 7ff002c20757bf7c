"""Scores and times a delivered model beside its baseline, on the machine where it will run."""

import tempfile
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from prunery.core.feed import SplitFeed
from prunery.data.dataset import Split
from prunery.data.predicting import samples_at_once
from prunery.data.raw import read_labelled
from prunery.inference.running import cpu_name, usable_threads
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.base import stored_model
from prunery.runtimes.timing import measure_latency
from prunery.search.budget import Threshold
from prunery.search.intervals import drop_with_interval
from prunery.spec.base import Record
from prunery.spec.budget import CUSTOM_METRIC
from prunery.spec.errors import InputError
from prunery.spec.report import Drop
from prunery.spec.seams import Precision
from prunery.spec.settings import Settings
from prunery.spec.walking import digest_of
from prunery.tasks.base import task_for
from prunery.tasks.scoring import FeedScorer, metrics_for


class BudgetCheck(Record):
    """One of the job's budgets, on the given data. Scores are in the metric's units."""

    metric: str
    baseline: float
    compressed: float
    threshold: float | None
    """The budget applied to the baseline's score on this data. Null if the job set none."""
    passed: bool
    drop: Drop
    """With its paired 95% interval."""
    reported: float | None
    """The delivered model's validation score in the job."""


class Verification(Record):
    samples: int
    budgets: list[BudgetCheck]
    """The main budget first."""
    passed: bool
    """Whether every budget holds."""
    precision: Precision
    batch_size: int
    threads: int
    cpu: str
    latency_ms: float
    """The median milliseconds for one batch."""
    baseline_latency_ms: float
    speedup: float


def verify(
    folder: Path,
    data: Path,
    *,
    batch_size: int | None = None,
    threads: int | None = None,
    seconds: float = 2.0,
) -> Verification:
    """`batch_size` and `threads` default to the job's target. Timing takes about `seconds`."""
    stored = StoredResult(folder)
    report = stored.report
    given = {key: report.job[key] for key in ("task", "budget", "target") if key in report.job}
    settings = Settings.model_validate(given | {"search": {"mode": report.job["search"]["mode"]}})
    if any(allowance.metric == CUSTOM_METRIC for allowance in settings.allowances):
        raise InputError(
            "This job was scored by your own function, which is not in its folder. Call that "
            "function on the delivered model yourself.",
            code="custom_metric",
        )
    target = settings.target
    batch_size = batch_size or target.batch_size
    threads = usable_threads(threads or target.threads or report.job["training"]["threads"])

    model, baseline = (
        stored_model(stored, "model", threads),
        stored_model(stored, "baseline", threads),
    )
    task = task_for(settings.task_name, model.preprocessing)

    with stored.loading(*(file.name for file in (*model.files, *baseline.files))):
        loaded, judge = model.load(), (baseline.load(), baseline.preprocessing)
    with tempfile.TemporaryDirectory() as scratch:
        metrics, dataset = settings.purpose.metrics, report.job.get("dataset")
        digest = digest_of(data)
        keys = [key for key, known in report.sha256.items() if known == digest]
        split = read_labelled(data, baseline.preprocessing, Path(scratch), metrics, dataset, keys)
        own = metrics_for(task, settings.allowances, split.labelled)
        scorer = FeedScorer(
            SplitFeed(split), task, own, samples_at_once(model.preprocessing), judge
        )
        before, after = scorer(*judge).scores, scorer(loaded, model.preprocessing).scores
        timed = [
            (each, _batch(split.under(each.preprocessing), batch_size))
            for each in (baseline, model)
        ]
    baseline_ms, latency_ms = measure_latency(timed, threads, seconds)

    checks = []
    for allowance, result, old, new in zip(
        settings.allowances, report.budgets, before, after, strict=True
    ):
        threshold = Threshold(allowance, result.higher_is_better, old.value)
        binds = any(result is each for each in report.binding_budgets)
        check = BudgetCheck(
            metric=result.metric,
            baseline=old.value,
            compressed=new.value,
            threshold=threshold.value if binds else None,
            passed=not binds or threshold.slack(new.value) >= 0,
            drop=drop_with_interval(threshold, old, new),
            reported=result.compressed,
        )
        checks.append(check)
    return Verification(
        samples=len(split),
        budgets=checks,
        passed=all(check.passed for check in checks),
        precision=model.precision,
        batch_size=batch_size,
        threads=threads,
        cpu=cpu_name(),
        latency_ms=latency_ms,
        baseline_latency_ms=baseline_ms,
        speedup=baseline_ms / latency_ms,
    )


def _batch(split: Split, size: int) -> tuple[Tensor, ...]:
    """Samples repeat if there are too few."""
    return tuple(map(torch.from_numpy, split.inputs(np.arange(size) % len(split))))
