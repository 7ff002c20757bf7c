"""Measures the delivered model beside the baseline."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from prunery.compressors.registry import finished
from prunery.core.candidate import Candidate
from prunery.core.evaluation import Evaluation
from prunery.core.workload import Workload
from prunery.search.budget import Threshold, Thresholds
from prunery.search.intervals import drop_with_interval
from prunery.spec.progress import FrontierPoint
from prunery.spec.report import (
    BudgetResult,
    ClassChange,
    ExportAttempt,
    Measurements,
    Notice,
    binding,
)
from prunery.spec.settings import Target
from prunery.tasks.scoring import Scorers
from prunery.trainer.checkpoint.journal import Journal
from prunery.trainer.constants import FRONTIER_SECONDS, HEADLINE_SECONDS
from prunery.trainer.delivery.differences import differences
from prunery.trainer.delivery.profiles import time_fields
from prunery.trainer.delivery.selection import Selection
from prunery.trainer.exporter import Exporter
from prunery.trainer.fine_tuning import finite
from prunery.trainer.reference import Reference


@dataclass(frozen=True)
class _Examined:
    validation: Evaluation
    test: Evaluation | None
    measurements: Measurements


def gather_evidence(
    work: Workload,
    scorers: Scorers,
    export: Exporter,
    reference: Reference,
    selection: Selection,
    zipped: bool,
) -> dict[str, Any]:
    """The report's fields that compare the two."""
    winner = selection.winner
    models = [reference.model, *([winner.model] if winner else [])]
    plain_int8 = reference.int8_alone[0] if reference.int8_alone else None
    models += [plain_int8] if plain_int8 and plain_int8 is not models[-1] else []
    latencies = export.latencies(models, HEADLINE_SECONDS)

    def examine(
        at: int, steering: Evaluation, test: Evaluation | None, parameters: int, macs: int
    ) -> _Examined:
        model, is_whole = models[at], scorers.validation is scorers.steering
        validation = steering if is_whole else model.scored_by(scorers.validation)
        measurements = Measurements(
            validation=validation.values[0],
            test=finite(test.values[0]) if test else None,
            parameters=parameters,
            macs=macs,
            bytes=model.bytes,
            zipped_bytes=model.zipped_bytes() if zipped else None,
            latency_ms=latencies[at],
            precision=model.precision,
        )
        return _Examined(validation, test, measurements)

    sizes, after = (reference.parameters, reference.macs), None
    before = examine(0, reference.steering, selection.baseline_on_test, *sizes)
    if winner:
        plain = finished(winner.candidate)
        after = examine(1, winner.steering, selection.test, plain.parameters, work.macs(plain))
    int8_alone = None
    if winner and after and winner.model is plain_int8:
        int8_alone = after.measurements
    elif reference.int8_alone:
        test = None if scorers.test is None else models[-1].scored_by(scorers.test)
        sizes = (
            work.original.parameters,
            work.macs(work.original),
        )  # An earlier job may have cut it.
        int8_alone = examine(-1, reference.int8_alone[1], test, *sizes).measurements
    thresholds = Thresholds.of(
        work.settings.allowances, scorers.higher_is_better, before.validation.values
    )
    budgets = [
        _budget(n, threshold, winner.margins[n] if winner else None, before, after)
        for n, threshold in enumerate(thresholds.each)
    ]
    return {
        **budgets[0].model_dump(include={"metric", "higher_is_better", "threshold", "margin"}),
        "search_threshold": reference.for_trials.strictest.main.value,
        "baseline": before.measurements,
        "compressed": after.measurements if after else None,
        "int8_alone": int8_alone,
        **(
            time_fields(export.profile(models[0]), export.profile(winner.model), latencies)
            if winner
            else {}
        ),
        "test_drop": budgets[0].test_drop,
        "budgets": budgets,
        "certificate": selection.certificate,
        "exports": selection.attempts,
        **(_class_changes(work.scored_classes, before, after) if after else {}),
        "differences": differences(work, reference.model, winner.model) if winner else [],
        "drift": _drift(before.validation, after.validation) if after else {},
        "warnings": [
            *selection.warnings,
            *_result_warnings(before, after, binding(budgets, work.settings.has_budget)),
            *_missed_target(work.settings.target, before, after),
            *_vetoes(selection.attempts, winner is not None),
        ],
    }


def timed_frontier(
    journal: Journal, export: Exporter, restore: Callable[[str], Candidate]
) -> Iterator[FrontierPoint]:
    for passed in journal.frontier:
        if journal.seconds_left <= 0:
            yield passed.point
            continue
        model = export.earlier(passed.point.rate, "f32") or export(
            finished(restore(passed.model)), "f32"
        )
        (latency,) = export.latencies([model], FRONTIER_SECONDS)
        yield passed.point.model_copy(update={"bytes": model.bytes, "latency_ms": latency})


def _class_changes(classes: list[str], before: _Examined, after: _Examined) -> dict[str, Any]:
    old, new = ((each.test or each.validation).by_class for each in (before, after))
    if old is None or new is None:
        return {}
    rows = zip(
        old.names or classes,
        old.members.tolist(),
        old.values.tolist(),
        new.values.tolist(),
        strict=False,
    )
    changes = [
        ClassChange(name=name, samples=int(members), baseline=first, compressed=second)
        for name, members, first, second in rows
        if members
    ]
    return {"classes": changes, "class_metric": old.metric}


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


def _drift(before: Evaluation, after: Evaluation) -> dict[str, float]:
    return {
        name: float(np.linalg.norm(after.unlabelled[name] - old) / (np.linalg.norm(old) or 1))
        for name, old in before.unlabelled.items()
        if after.unlabelled[name].shape == old.shape
    }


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


def _vetoes(attempts: Sequence[ExportAttempt], delivered: bool) -> Iterator[Notice]:
    if vetoed := sum(attempt.vetoed for attempt in attempts):
        sequel = "This is the next one, so its test score is a little flattering. " * delivered
        yield Notice(
            code="stepped_back",
            message=f"The test split showed {vetoed} of the models that passed on validation to "
            f"be outside the budget. {sequel}Check that the validation split is as hard as the "
            "test split, and that the model was not trained on it.",
        )


def _missed_target(target: Target, before: _Examined, after: _Examined | None) -> Iterator[Notice]:
    if after is None:
        return
    speedup, size = (
        before.measurements.latency_ms / after.measurements.latency_ms,
        after.measurements.bytes,
    )
    misses = []
    if target.speedup and speedup < target.speedup:
        misses.append(f"is {speedup:.2f} times as fast as the baseline, not {target.speedup:g}")
    if target.max_bytes and size > target.max_bytes:
        misses.append(f"has {size:,} bytes, not {target.max_bytes:,}")
    if misses:
        yield Notice(code="target_missed", message=f"The nearest model {' and '.join(misses)}.")
