"""What the baseline's score says about a job: that it is sound, doubtful or senseless."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array

from prunery.core.evaluation import Evaluation
from prunery.core.workload import Workload
from prunery.data.samples import listing
from prunery.search.budget import Threshold, Thresholds
from prunery.search.certification import ONE_STANDARD_ERROR, expected_margin, samples_needed
from prunery.search.intervals import standard_error
from prunery.search.score import Score
from prunery.spec.errors import InputError
from prunery.spec.progress import Step
from prunery.spec.report import Notice
from prunery.tasks.class_metrics import is_a_class
from prunery.trainer.constants import CLEAR_ERRORS, EXPECTED_BASELINE_TOLERANCE

LIKELY_CAUSES = (
    "Check that the inputs are normalised as in training (dataset.preprocessing) and that the "
    "classes are in the model's order (dataset.classes)."
)


def diagnose_baseline(
    work: Workload, thresholds: Thresholds, scored: Evaluation, chance: float | None
) -> list[Notice]:
    """Raises `InputError` for a job that is not worth running."""
    for threshold, score in zip(thresholds.each, scored.scores, strict=True):
        if work.settings.budget.confidence is not None:
            _refuse_small_certification(threshold, score, work.settings.budget.confidence)
    main, score = thresholds.main, scored.scores[0]
    _refuse_unexpected(main, score, work.settings.budget.expected_baseline)
    if not work.trains_baseline and work.settings.budget.expected_baseline is None:
        _refuse_misordered_classes(work, scored)
    if work.settings.compression.only_trains:
        return []
    return [*_against_chance(main, score, chance, work), *_against_noise(main, score)]


def budget_is_visible(threshold: Threshold, score: Score) -> bool | None:
    if score.samples is None:
        return None
    return expected_margin(score, ONE_STANDARD_ERROR) < threshold.allowed_drop


def beaten_baseline(
    work: Workload, threshold: Threshold, score: Score, steps: Sequence[Step]
) -> Iterator[Notice]:
    gains = [-threshold.drop(step.metric) for step in steps if step.metric is not None]
    if max(gains, default=0) > max(_noise(score), 2 * threshold.allowed_drop):
        cause = LIKELY_CAUSES if work.model.trained else "Train it longer (training.epochs)."
        yield Notice(
            code="baseline_beaten",
            message=f"A pruned model beat the baseline's {threshold.allowance.title} by "
            f"{max(gains):.3g}, so the baseline is weak and the budget too easy. {cause}",
        )


def _noise(score: Score) -> float:
    return 0.0 if score.samples is None else CLEAR_ERRORS * standard_error(score)


def refuse_undefined(thresholds: Thresholds) -> None:
    for threshold in (each for each in thresholds.each if not math.isfinite(each.baseline)):
        raise InputError(
            f"The baseline has no {threshold.allowance.title} on the validation split: its outputs "
            "are not finite, or the split lacks the classes or the variation that this metric "
            "needs. Check the model on a few samples, or bring a larger validation split.",
            code="baseline_not_scored",
            field="budget.metric",
        )


def _refuse_misordered_classes(work: Workload, scored: Evaluation) -> None:
    """Fine-tuning would teach the model the data's order, and its owner's code keeps the old."""
    if scored.labels is None or scored.predictions is None or not (names := work.scored_classes):
        return
    known = is_a_class(scored.labels, len(names))
    labels, answers = scored.labels[known].astype(int), scored.predictions[known].astype(int)
    if (meant := better_order(labels, answers, len(names))) is None:
        return
    order = [names[label] for label in np.argsort(meant)]
    raise InputError(
        f"The model is right for {(answers == labels).mean():.1%} of the validation samples, but "
        f"for {(answers == meant[labels]).mean():.1%} if its outputs are the classes "
        f"[{listing(order, 30)}] in that order. List them in the model's order in dataset.classes, "
        "or number a loader's labels in that order.",
        code="classes_out_of_order",
        field="dataset.classes",
    )


def better_order(labels: np.ndarray, answers: np.ndarray, classes: int) -> np.ndarray | None:
    """Each class's output, if some classes are clearly answered by each other's outputs."""
    counts = coo_array((np.ones(len(labels)), (labels, answers)), (classes, classes)).tocsr()
    usual, own = counts.argmax(axis=1), counts.diagonal()
    most = counts.max(axis=1).toarray().ravel()
    # A weak model answers several classes alike. A misordered one gives each an output of its own.
    wanted = np.bincount(usual[most > 0], minlength=classes)
    moved = (2 * most > counts.sum(axis=1)) & (most > own) & (wanted[usual] == 1)
    gained, lost = most[moved].sum(), own[moved].sum()
    if moved.sum() < 2 or gained - lost <= CLEAR_ERRORS * math.sqrt(gained + lost):
        return None
    meant = np.where((most > 0) & (wanted[usual] == 1), usual, -1)
    meant[meant < 0] = np.setdiff1d(np.arange(classes), meant)
    return meant


def _refuse_unexpected(threshold: Threshold, score: Score, expected: float | None) -> None:
    if expected is None:
        return
    tolerance = max(_noise(score), EXPECTED_BASELINE_TOLERANCE * abs(expected))
    if abs(score.value - expected) > tolerance:
        in_percent = abs(100 * score.value - expected) <= 100 * tolerance and expected > 1
        remedy = f"Write it as a fraction, {expected / 100:g}." if in_percent else LIKELY_CAUSES
        raise InputError(
            f"The baseline's {threshold.allowance.title} is {score.value:.4g} on the validation "
            f"split, not the expected {expected:g}. {remedy}",
            code="unexpected_baseline",
            field="budget.expected_baseline",
        )


def _refuse_small_certification(threshold: Threshold, score: Score, confidence: float) -> None:
    if score.samples is None:
        cause = "needs a score for each sample. Return those from validate_fn"
    elif (needed := samples_needed(threshold, score, confidence)) is None:
        cause = "cannot certify a budget of zero. Allow some drop"
    elif needed > len(score.samples):
        cause = (
            f"needs at least {needed:,} samples to certify {threshold.allowance.title} within "
            f"this budget, but half of the validation split has {len(score.samples):,}. Bring "
            f"{2 * needed:,} or more for validation, or widen the budget"
        )
    else:
        return
    raise InputError(
        f"budget.confidence {cause}.", code="cannot_certify", field="budget.confidence"
    )


def _against_chance(
    threshold: Threshold, score: Score, chance: float | None, work: Workload
) -> Iterator[Notice]:
    metric = threshold.allowance.title
    if chance is None or not math.isfinite(chance):
        return
    if threshold.drop(chance) <= _noise(score):
        cause = LIKELY_CAUSES if work.model.trained else "Check the labels and the features."
        yield Notice(
            code="baseline_near_chance",
            message=f"The baseline's {metric}, {score.value:.4g}, is not clearly better than the "
            f"{chance:.4g} of always giving the same answer. {cause}",
        )
    elif threshold.slack(chance) >= 0 and work.settings.has_budget:
        raise InputError(
            f"Always giving the same answer scores {chance:.4g} in {metric}, which meets the "
            f"threshold of {threshold.value:.4g}, so every model would pass. Tighten the budget "
            "or, if one class dominates, use balanced_accuracy.",
            code="budget_too_loose",
            field="budget",
        )


def _against_noise(threshold: Threshold, score: Score) -> Iterator[Notice]:
    if budget_is_visible(threshold, score) is False:
        needed = samples_needed(threshold, score, ONE_STANDARD_ERROR)
        yield Notice(
            code="validation_too_small",
            message=f"{len(score.rows):,} validation samples cannot tell a drop of "
            f"{threshold.allowed_drop:.3g} from noise, so the budget may not hold on other data."
            + (f" About {needed:,} would." if needed else ""),
        )
