"""Paired intervals and tests: two models on the same samples.

Right-or-wrong scores get a score test (Tango's, generalised to a weighted difference), which
keeps its width when the models agree. Other metrics get a paired bootstrap.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from statistics import NormalDist

import numpy as np
from scipy.optimize import brentq

from prunery.search.budget import Threshold, Thresholds
from prunery.search.constants import RESAMPLED_VALUES
from prunery.search.score import Score
from prunery.spec.report import Drop, Verdict

TWO_SIDED_95 = 0.975
INSIDE = 1 - 1e-9


def drop_with_interval(threshold: Threshold, baseline: Score, compressed: Score) -> Drop:
    """The drop with its 95% interval, and whether the budget holds at both of its ends."""
    threshold = replace(threshold, baseline=baseline.value, reserve=0.0)
    value = threshold.drop(compressed.value)
    if baseline.samples is None or compressed.samples is None:
        return Drop(value=value, low=None, high=None, verdict="inconclusive")
    pair = Paired(threshold, baseline, compressed)
    verdict: Verdict = "inconclusive"
    if pair.slack_bound(TWO_SIDED_95) >= 0:
        verdict = "within"
    elif pair.slack_bound(1 - TWO_SIDED_95) < 0:
        verdict = "outside"
    low, high = pair.drop_bound(1 - TWO_SIDED_95), pair.drop_bound(TWO_SIDED_95)
    return Drop(value=value, low=low, high=high, verdict=verdict)


def is_outside(thresholds: Thresholds, baseline: Sequence[Score], model: Sequence[Score]) -> bool:
    """Whether the samples show that the model misses a budget that they can judge."""
    return any(
        not math.isfinite(after.value)
        or drop_with_interval(threshold, before, after).verdict == "outside"
        for threshold, before, after in zip(thresholds.each, baseline, model, strict=True)
        if math.isfinite(before.value)
    )


def standard_error(score: Score) -> float:
    if score.statistic is None:
        return float(score.rows.std() / math.sqrt(len(score.rows)))
    return float(_resampled([score]).std())


class Paired:
    """One-sided confidence bounds for a compressed model against the baseline."""

    def __init__(self, threshold: Threshold, baseline: Score, compressed: Score) -> None:
        self._threshold = replace(threshold, baseline=baseline.value, reserve=0.0)
        self._counts: np.ndarray | None = None
        if baseline.is_a_proportion and compressed.is_a_proportion:
            cells = (2 * baseline.rows + compressed.rows).astype(int)
            self._counts = np.bincount(cells, minlength=4)
            self._pairs = np.array([[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]])
        else:
            self._pairs = _resampled([baseline, compressed])

    def drop_bound(self, confidence: float) -> float:
        """The true drop is at most this, with that confidence."""
        gains = self._threshold.sign * (self._pairs[:, 1] - self._pairs[:, 0])
        return -self._lower_bound(gains, confidence)

    def slack_bound(self, confidence: float) -> float:
        """The true score beats the true threshold by at least this, with that confidence.

        A relative budget's threshold moves with the baseline's score, which is uncertain too.
        """
        slacks = [replace(self._threshold, baseline=b).slack(c) for b, c in self._pairs]
        return self._lower_bound(np.array(slacks), confidence)

    def _lower_bound(self, values: np.ndarray, confidence: float) -> float:
        if self._counts is None:
            return float(np.quantile(values, 1 - confidence))
        counts, wanted = self._counts, NormalDist().inv_cdf(confidence)
        edge = 1e-7 * np.ptp(values)
        low, high = values.min() + edge, values.max() - edge

        def excess(mean: float) -> float:
            return _score_statistic(values - mean, counts) - wanted

        if excess(low) <= 0:
            return float(values.min())
        return float(values.max() if excess(high) >= 0 else brentq(excess, low, high))


def _score_statistic(deviations: np.ndarray, counts: np.ndarray) -> float:
    """z for the hypothesis that `deviations`, seen `counts` times each, have a mean of 0.

    The likeliest cell probabilities under it are share / (1 + m * deviation) for a Lagrange
    multiplier m, and the variance that they give works out as the observed mean over m.
    """
    shares = counts / counts.sum()
    observed = float(shares @ deviations)

    def constraint(multiplier: float) -> float:
        return float(shares @ (deviations / (1 + multiplier * deviations)))

    limit = -INSIDE / (deviations.min() if observed > 0 else deviations.max())
    # With no root, the rest of the probability lies on an extreme cell that was never seen.
    has_root = constraint(limit) * observed < 0
    multiplier = brentq(constraint, 0, limit) if has_root else limit
    return math.copysign(math.sqrt(abs(counts.sum() * multiplier * observed)), observed)


def _resampled(scores: Sequence[Score]) -> np.ndarray:
    """(resamples, scores): every score on the same seeded resamples, where all are defined."""
    rng, rows = np.random.default_rng(0), scores[0].rows
    resamples = int(np.clip(RESAMPLED_VALUES // rows.size, 200, 2000))
    draws = (rng.integers(len(rows), size=len(rows)) for _ in range(resamples))
    values = np.array([[score.on(draw).value for score in scores] for draw in draws])
    defined = values[np.isfinite(values).all(axis=1)]
    return defined if len(defined) else np.array([[score.value for score in scores]])
