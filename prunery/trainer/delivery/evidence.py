"""Measures the delivered model beside the baseline. Only now is the test split read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from prunery.search.budget import Threshold, Thresholds
from prunery.search.intervals import Paired, drop_with_interval
from prunery.spec.progress import FrontierPoint
from prunery.spec.report import (
    BudgetResult,
    Certificate,
    ClassChange,
    ExportAttempt,
    Measurements,
    Notice,
    Outcome,
    Report,
    StopReason,
    Traffic,
)
from prunery.trainer import provenance
from prunery.trainer.choices import with_choices
from prunery.trainer.delivery.requirements import unmet_requirements
from prunery.trainer.delivery.selection import Delivery, Selection
from prunery.trainer.diagnosis import beaten_baseline
from prunery.trainer.fine_tuning import finite
from prunery.trainer.reference import Deployed
from prunery.trainer.tasks.base import Evaluation

HEADLINE_SECONDS = 0.6
FRONTIER_SECONDS = 0.03


@dataclass(frozen=True)
class _Examined:
    validation: Evaluation
    test: Evaluation | None
    measurements: Measurements


def gather_evidence(
    selection: Selection,
    delivery: Delivery | None,
    stop_reason: StopReason | None,
    *,
    hindsight: bool = False,
) -> Report:
    run, reference = selection.run, selection.reference
    work, settings, rows = run.work, run.settings, run.journal.rows
    models = [reference.model, *([delivery.model] if delivery else [])]
    latencies = selection.latencies(models, HEADLINE_SECONDS)
    before = _examine(
        selection, reference.model, reference.steering, selection.baseline_on_test, latencies[0]
    )
    after = None
    if delivery:
        after = _examine(selection, delivery.model, delivery.steering, delivery.test, latencies[1])
    directions = work.task.higher_is_better
    thresholds = Thresholds.of(settings.budget.allowances, directions, before.validation.values)
    budgets = [
        _budget(n, threshold, delivery.margins[n] if delivery else None, before, after)
        for n, threshold in enumerate(thresholds.each)
    ]
    candidate = delivery.candidate if delivery else selection.compressor.bench.baseline
    structure = selection.compressor.describe(candidate)
    if delivery:
        precision = delivery.model.exported.precision
        settings = with_choices(settings, {"compression.precision": precision})
    outcome: Outcome = "trained" if settings.compression.only_trains else "compressed"
    report = Report(
        outcome=outcome if delivery else "budget_not_met",
        stop_reason=stop_reason or ("budget_met" if delivery else "maximal_rate"),
        metric=settings.budget.title,
        higher_is_better=directions[0],
        threshold=thresholds.main.value,
        margin=budgets[0].margin,
        search_threshold=reference.for_trials.strictest.main.value,
        compression_rate=candidate.rate if delivery else None,
        removed=structure.removed if delivery else None,
        epochs=run.state.search.epochs,
        seconds=run.journal.seconds,
        baseline=before.measurements,
        compressed=after.measurements if after else None,
        test_drop=budgets[0].test_drop,
        budgets=budgets,
        certificate=_certificate(selection, delivery),
        hindsight=hindsight,
        steps=rows.steps,
        history=rows.epochs,
        rounds=rows.rounds,
        frontier=list(_frontier(selection, timed=not hindsight)),
        exports=selection.attempts,
        warnings=[
            *run.warnings,
            *structure.warnings,
            *beaten_baseline(
                work, reference.promised.main, reference.steering.scores[0], rows.steps
            ),
            *_result_warnings(before, after, budgets),
            *_vetoes(selection.attempts, delivery is not None),
        ],
        widths=structure.widths,
        left_whole=structure.left_whole,
        classes=list(_class_changes(selection, before, after)) if after else [],
        drift=_drift(before.validation, after.validation) if after else {},
        traffic=_traffic(selection, delivery),
        splits=work.splits,
        job=settings.model_dump(mode="json"),
        sha256=work.sha256,
        versions=provenance.versions(),
        hardware=provenance.hardware(work),
    )
    unmet = unmet_requirements(settings.require, report)
    return report.model_copy(update={"unmet_requirements": unmet})


def _examine(
    selection: Selection, model: Deployed, steering: Evaluation, test: Evaluation | None, ms: float
) -> _Examined:
    task, threads = selection.run.work.task, selection.run.work.threads
    whole = task.validation is task.steering
    validation = steering if whole else model.scored_by(task.validation, threads)
    measurements = Measurements(
        validation=validation.values[0],
        test=finite(test.values[0]) if test else None,
        parameters=model.parameters,
        macs=model.macs,
        bytes=model.bytes,
        zipped_bytes=model.exported.zipped_bytes() if selection.compressor.leaves_zeros else None,
        latency_ms=ms,
        precision=model.exported.precision,
    )
    return _Examined(validation, test, measurements)


def _budget(
    n: int, threshold: Threshold, margin: float | None, before: _Examined, after: _Examined | None
) -> BudgetResult:
    drop = None
    if after and after.test and before.test:
        pair = before.test.scores[n], after.test.scores[n]
        if all(math.isfinite(score.value) for score in pair):
            drop = drop_with_interval(threshold, *pair)
    return BudgetResult(
        metric=threshold.allowance.title,
        higher_is_better=threshold.higher_is_better,
        baseline=threshold.baseline,
        threshold=threshold.value,
        margin=margin,
        compressed=after.validation.values[n] if after else None,
        test_drop=drop,
    )


def _certificate(selection: Selection, delivery: Delivery | None) -> Certificate | None:
    confidence = selection.run.settings.budget.confidence
    if confidence is None or delivery is None or delivery.certification is None:
        return None
    before, after = selection.baseline_on_certification.scores[0], delivery.certification.scores[0]
    bound = Paired(selection.reference.promised.main, before, after).drop_bound(confidence)
    return Certificate(confidence=confidence, samples=len(before.rows), drop_bound=bound)


def _frontier(selection: Selection, timed: bool) -> Iterator[FrontierPoint]:
    for passed in selection.run.state.frontier:
        point = passed.point
        if timed:
            model = selection.in_f32(passed)
            (latency,) = selection.latencies([model], FRONTIER_SECONDS)
            point = point.model_copy(update={"bytes": model.bytes, "latency_ms": latency})
            selection.run.journal.host.emit(point)
        yield point


def _class_changes(
    selection: Selection, before: _Examined, after: _Examined
) -> Iterator[ClassChange]:
    old, new = before.test or before.validation, after.test or after.validation
    work = selection.run.work
    if old.labels is None or old.predictions is None or new.predictions is None:
        return
    for label, name in enumerate(work.scored_classes):
        members = old.labels == label
        if not members.any():
            continue
        yield ClassChange(
            name=name,
            samples=int(members.sum()),
            baseline=float((old.predictions[members] == label).mean()),
            compressed=float((new.predictions[members] == label).mean()),
        )


def _drift(before: Evaluation, after: Evaluation) -> dict[str, float]:
    return {
        name: float(np.linalg.norm(after.unlabelled[name] - old) / (np.linalg.norm(old) or 1))
        for name, old in before.unlabelled.items()
        if after.unlabelled[name].shape == old.shape
    }


def _traffic(selection: Selection, delivery: Delivery | None) -> Traffic | None:
    per_round = selection.run.work.bytes_per_round
    if per_round is None:
        return None
    return Traffic(
        baseline_bytes_per_round=per_round(selection.compressor.bench.baseline),
        compressed_bytes_per_round=per_round(delivery.candidate) if delivery else None,
        total_bytes=sum(row.bytes_sent for row in selection.run.journal.rows.rounds),
    )


def _result_warnings(
    before: _Examined, after: _Examined | None, budgets: list[BudgetResult]
) -> Iterator[Notice]:
    for budget in budgets:
        if budget.test_drop and budget.test_drop.verdict == "outside":
            yield Notice(
                code="outside_budget_on_test",
                message=f"On the test split, {budget.metric} fell by more than the budget. With "
                "budget.holds_on: new_data, a less compressed model would be delivered.",
            )
    if after and after.measurements.bytes > before.measurements.bytes:
        yield Notice(code="not_smaller", message="The delivered model is larger than the baseline.")


def _vetoes(attempts: list[ExportAttempt], delivered: bool) -> Iterator[Notice]:
    if vetoed := sum(attempt.vetoed for attempt in attempts):
        sequel = "This is the next one, so its test score is a little flattering. " * delivered
        yield Notice(
            code="stepped_back",
            message=f"The test split showed {vetoed} of the models that passed on validation to "
            f"be outside the budget. {sequel}Check that the validation split is as hard as the "
            "test split, and that the model was not trained on it.",
        )
