"""The uncompressed model as exported, and the thresholds that follow from its scores."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

from prunery.search.budget import Threshold, Thresholds
from prunery.search.certification import ONE_STANDARD_ERROR, expected_margin
from prunery.search.pass_mark import PassMark
from prunery.spec.errors import InputError
from prunery.spec.events import BaselineScored
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.report import Report
from prunery.trainer.candidate import Candidate
from prunery.trainer.deployed.folder import baseline_steps
from prunery.trainer.diagnosis import diagnose_baseline, refuse_undefined
from prunery.trainer.export.runtime import Exported
from prunery.trainer.run import Run
from prunery.trainer.tasks.base import Evaluation, Predictor, Scorer
from prunery.trainer.workload import Workload, count_parameters

log = logging.getLogger(__name__)

# A smaller loss is within the noise of rounding, and fine-tuning wins it back.
NOTABLE_INT8_LOSS = 0.1
LARGEST_INT8_RESERVE = 0.5
LUCK_WITHOUT_SAMPLES = 0.5


@dataclass(frozen=True)
class Deployed:
    """An exported model, with what it takes to run it."""

    exported: Exported
    preprocessing: Preprocessing
    parameters: int
    macs: int

    @classmethod
    def of(cls, exported: Exported, candidate: Candidate, work: Workload) -> "Deployed":
        sizes = count_parameters(candidate), work.macs(candidate)
        return cls(exported, candidate.preprocessing, *sizes)

    @property
    def bytes(self) -> int:
        return self.exported.bytes + self.preprocessing.counted_bytes

    def scored_by(self, scorer: Scorer, threads: int) -> Evaluation:
        return scorer(self.exported.load(threads), self.preprocessing)


@dataclass(frozen=True)
class Reference:
    model: Deployed
    steering: Evaluation
    promised: Thresholds
    """The user's own, on the part of validation that steers the search."""
    for_exports: PassMark
    for_trials: PassMark
    """Tighter, to leave room for INT8."""
    quickest: Callable[[], Predictor] | None
    """Loads the fastest export of the baseline that scores as it does."""

    @cached_property
    def luck(self) -> float:
        """What chance may add to a trial's margin: about one standard error."""
        return max(
            LUCK_WITHOUT_SAMPLES
            if score.samples is None
            else expected_margin(score, ONE_STANDARD_ERROR) / threshold.unit
            for threshold, score in zip(self.promised.each, self.steering.scores, strict=True)
        )


def first_of_the_chain(work: Workload) -> Deployed | None:
    """What a continued job is judged against, so that budgets do not compound."""
    if work.earlier_job is None:
        return None
    first = Report.model_validate_json((work.earlier_job / "report.json").read_bytes()).baseline
    exported = Exported(work.earlier_job / "baseline.xml", "f32")
    steps = baseline_steps(work.earlier_job) or work.preprocessing
    return Deployed(exported, steps, first.parameters, first.macs)


def _refuse_steered_certification(work: Workload) -> None:
    """An earlier search on these samples has seen the half that would be set aside."""
    if work.earlier_job is None or work.settings.budget.confidence is None:
        return
    earlier = Report.model_validate_json((work.earlier_job / "report.json").read_bytes())
    key = "dataset.validation" if "dataset.validation" in work.sha256 else "dataset"
    same_half = (
        earlier.certificate and earlier.job["training"]["seed"] == work.settings.training.seed
    )
    if earlier.sha256.get(key) == work.sha256.get(key) and not same_half:
        raise InputError(
            "budget.confidence cannot certify on validation samples that steered the earlier job. "
            "Bring a fresh dataset.validation, or start again from the first model.",
            code="cannot_certify",
            field="budget.confidence",
        )


def measure_reference(
    run: Run, baseline: Candidate, searches: bool, trained: bool = True
) -> Reference:
    """Raises `InputError` if the baseline's score shows that the job makes no sense."""
    work, budget = run.work, run.settings.budget
    _refuse_steered_certification(work)
    model = first_of_the_chain(work) or Deployed.of(
        run.exporter.export(baseline, "f32", run.scratch / "baseline"), baseline, work
    )
    steering = model.scored_by(work.task.steering, work.threads)
    promised = Thresholds.of(budget.allowances, work.task.higher_is_better, steering.values)
    refuse_undefined(promised)
    if work.model.may_branch:
        _refuse_unfaithful_export(promised, run.score(baseline))
    if trained:
        run.warnings += diagnose_baseline(work, promised, steering)
    for_exports = PassMark(promised, steering.scores if budget.holds_on == "new_data" else None)
    if budget.confidence is not None:
        # Trials stop just past the threshold, where a bound would leave nothing to certify.
        margins = [expected_margin(score, budget.confidence) for score in steering.scores]
        for_exports = PassMark(promised.holding_back(margins))
    for_trials, quickest = for_exports, None if work.earlier_job else model.exported
    if searches and trained and (int8 := _in_int8(run, baseline)):
        scores = work.task.steering(int8.load(work.threads), baseline.preprocessing).values
        start = run.score(baseline) if work.earlier_job else steering
        reserves = list(map(_int8_reserve, for_exports.strictest.each, start.values, scores))
        for_trials = for_exports.holding_back(reserves)
        quickest = quickest if any(reserves) else int8
    main = promised.main
    log.info("The baseline's %s is %.5g", budget.title, main.baseline)
    run.journal.host.emit(
        BaselineScored(
            budget.title,
            main.higher_is_better,
            main.baseline,
            main.value,
            for_trials.strictest.main.value,
        )
    )
    teacher = partial(quickest.load, work.threads) if quickest else None
    return Reference(model, steering, promised, for_exports, for_trials, teacher)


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


def _in_int8(run: Run, baseline: Candidate) -> Exported | None:
    """None if the job will not deliver INT8, or may do without it and cannot have it."""
    if "int8" not in run.settings.compression.precisions:
        return None
    try:
        return run.exporter.export(baseline, "int8", run.scratch / "baseline-int8")
    except InputError as error:
        if error.code != "int8_failed" or run.settings.compression.precision == "int8":
            raise
        return None


def _int8_reserve(threshold: Threshold, in_f32: float, in_int8: float) -> float:
    """Pruning that spends a whole budget leaves none for INT8, so hold back what INT8 costs."""
    loss, room = threshold.sign * (in_f32 - in_int8), threshold.allowed_drop - threshold.reserve
    return min(loss, LARGEST_INT8_RESERVE * room) if loss > NOTABLE_INT8_LOSS * room else 0.0
