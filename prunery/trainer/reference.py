"""The uncompressed model as exported, and the thresholds that follow from its scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

from prunery.core.evaluation import Evaluation, Predictor
from prunery.core.workload import Workload
from prunery.reporting.stored_result import StoredResult
from prunery.runtimes.base import ExportedModel, stored_model
from prunery.search.budget import Threshold, Thresholds
from prunery.search.certification import ONE_STANDARD_ERROR, expected_margin
from prunery.search.pass_mark import PassMark, rounding_luck
from prunery.search.score import Score
from prunery.spec.errors import InputError
from prunery.spec.report import Notice, Report
from prunery.tasks.scoring import Scorers, scorers_for
from prunery.trainer.baseline import Baseline
from prunery.trainer.constants import LARGEST_INT8_RESERVE, NOISE_WITHOUT_SAMPLES, NOTABLE_INT8_LOSS
from prunery.trainer.diagnosis import diagnose_baseline, refuse_undefined
from prunery.trainer.exporter import Exporter


@dataclass(frozen=True)
class Reference:
    model: ExportedModel
    parameters: int
    macs: int
    steering: Evaluation
    promised: Thresholds
    """The user's own, on the part of validation that steers the search."""
    for_exports: PassMark
    for_trials: PassMark
    """Tighter, to leave room for INT8."""
    quickest: Callable[[], Predictor] | None
    """Loads the fastest export of the baseline that scores as it does."""
    warnings: list[Notice]
    int8_alone: tuple[ExportedModel, Evaluation] | None
    """The baseline in the job's lowest precision, with its steering scores."""

    @property
    def int8_alone_holds(self) -> bool:
        return self.int8_alone is not None and self.promised.are_met(self.int8_alone[1].values)

    @cached_property
    def noise(self) -> float:
        """What chance may add to a trial's margin: about one standard error."""
        return max(
            NOISE_WITHOUT_SAMPLES
            if score.samples is None
            else expected_margin(score, ONE_STANDARD_ERROR) / threshold.unit
            for threshold, score in zip(self.promised.each, self.steering.scores, strict=True)
        )


def earlier_result(work: Workload) -> StoredResult | None:
    """Its baseline is what a continued job is judged against, so that budgets do not compound."""
    return StoredResult(work.model.earlier_job) if work.model.earlier_job else None


def earlier_baseline(work: Workload, earlier: StoredResult) -> ExportedModel:
    """Raises `InputError` if this job cannot be judged against it."""
    if (runtime := earlier.report.runtime) != work.settings.target.runtime:
        raise InputError(
            f"The earlier job's baseline is a file for {runtime}, and this job is compared with "
            f"it. Set target.runtime to {runtime}, or start again from the first model.",
            field="target.runtime",
        )
    model = stored_model(earlier, "baseline", work.choices.threads)
    _refuse_steered_certification(work, earlier.report, model)
    return model


def _refuse_steered_certification(work: Workload, earlier: Report, model: ExportedModel) -> None:
    """An earlier search on these samples has seen the half that would be set aside."""
    if work.settings.budget.confidence is None:
        return
    same_half = (
        earlier.certificate and earlier.job["training"]["seed"] == work.settings.training.seed
    )
    if not same_half and _has_the_same_validation(work, earlier, model):
        raise InputError(
            "budget.confidence cannot certify on validation samples that steered the earlier job. "
            "Bring a fresh dataset.validation, or start again from the first model. One of the "
            "same size is known to be fresh only under the same metric.",
            code="cannot_certify",
            field="budget.confidence",
        )


def _has_the_same_validation(work: Workload, earlier: Report, model: ExportedModel) -> bool:
    """By its source or, as other parts of that may have changed, by its size and its score."""
    key = "dataset.validation" if "dataset.validation" in work.sha256 else "dataset"
    if earlier.sha256.get(key) == work.sha256.get(key):
        return True
    if earlier.splits["validation"].samples != work.splits["validation"].samples:
        return False
    if earlier.metric != work.settings.budget.title:
        return True
    score = model.scored_by(scorers_for(work).validation).values[0]
    return math.isclose(score, earlier.baseline.validation, rel_tol=1e-6)


def measure_reference(
    work: Workload, scorers: Scorers, export: Exporter, baseline: Baseline, searches: bool
) -> Reference:
    """Raises `InputError` if the baseline's score shows that the job makes no sense."""
    budget, candidate = work.settings.budget, baseline.candidate
    if earlier := earlier_result(work):
        model = earlier_baseline(work, earlier)
        parameters, macs = earlier.report.baseline.parameters, earlier.report.baseline.macs
    else:
        model, parameters, macs = (
            export(candidate, "f32"),
            candidate.parameters,
            work.macs(candidate),
        )
    steering = model.scored_by(scorers.steering)
    promised = Thresholds.of(work.settings.allowances, scorers.higher_is_better, steering.values)
    refuse_undefined(promised)
    # A job with no budget lets any score pass, but still needs a faithful export and teacher.
    usual = Thresholds.of([budget, *budget.also], scorers.higher_is_better, steering.values)
    if work.model.is_users_code:
        _refuse_unfaithful_export(usual, scorers.in_torch(candidate))
    warnings = (
        diagnose_baseline(work, promised, steering, scorers.chance) if baseline.is_trained else []
    )

    for_exports = PassMark(promised, steering.scores if budget.holds_on == "new_data" else None)
    if budget.confidence is not None:
        # Trials stop just past the threshold, where a bound would leave nothing to certify.
        margins = [expected_margin(score, budget.confidence) for score in steering.scores]
        for_exports = PassMark(promised.holding_back(margins))
    for_trials, quickest = for_exports, None if earlier else model
    int8_alone = None
    if baseline.is_trained and (lowest := export.precisions[-1]) != "f32":
        reduced = export.if_possible(candidate, lowest)
        if isinstance(reduced, ExportedModel):
            after = reduced.scored_by(scorers.steering)
            int8_alone = (reduced, after) if lowest == "int8" else None
            before = (scorers.in_torch(candidate) if earlier else steering).scores
            reserves = list(map(_int8_reserve, for_exports.strictest.each, before, after.scores))
            for_trials = for_exports.holding_back(reserves) if searches else for_exports
            is_worse = any(reserves) or any(map(_int8_reserve, usual.each, before, after.scores))
            quickest = quickest if is_worse else reduced
    teacher = quickest.load if quickest else None
    return Reference(
        model,
        parameters,
        macs,
        steering,
        promised,
        for_exports,
        for_trials,
        teacher,
        [*baseline.warnings, *warnings],
        int8_alone,
    )


def _refuse_unfaithful_export(exported: Thresholds, in_torch: Evaluation) -> None:
    """The budget would otherwise be counted from a score that the conversion has spoilt."""
    for threshold, value in zip(exported.each, in_torch.values, strict=True):
        if -threshold.drop(value) > threshold.unit:
            raise InputError(
                f"The module's {threshold.allowance.title} is {value:.4g} in torch, but "
                f"{threshold.baseline:.4g} once converted. If forward() branches on a tensor's "
                "values, a file keeps only one branch: write it with torch.where.",
                code="export_failed",
                field="module",
            )


def _int8_reserve(threshold: Threshold, in_f32: Score, in_int8: Score) -> float:
    """Pruning that spends a whole budget leaves none for INT8, so hold back what INT8 costs."""
    loss = threshold.sign * (in_f32.value - in_int8.value) - rounding_luck(in_f32, in_int8)
    room = threshold.allowed_drop - threshold.reserve
    return min(loss, LARGEST_INT8_RESERVE * room) if loss > NOTABLE_INT8_LOSS * room else 0.0
