"""What a model must score on validation for its budget to hold on new data too.

A search stops at the first score that passes, which is more often a lucky one than not. So the
threshold moves towards the baseline by about as much as luck can give.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from prunery.search.budget import Threshold, Thresholds
from prunery.search.constants import (
    FEWEST_EARLY_SAMPLES,
    JACKKNIFE_GROUPS,
    LARGEST_MARGIN,
    STANDARD_ERRORS,
    SURE_ERRORS,
)
from prunery.search.score import Score


@dataclass(frozen=True)
class PassMark:
    thresholds: Thresholds
    baseline: Sequence[Score] | None = None
    """Its scores on the same samples. Without them no margin is held back."""
    unrounded: Sequence[Score] | None = None
    """For a file in a lower precision, those of the model that was chosen. Rounding is no choice,
    so its bad luck may come out of the margin."""

    def margins(self, scores: Sequence[Score]) -> list[float]:
        """For each budget, in its metric's units."""
        if self.baseline is None:
            return [0.0] * len(scores)
        margins = list(map(_margin, self.thresholds.each, self.baseline, scores))
        if self.unrounded is None:
            return margins
        luck = map(rounding_luck, self.unrounded, scores)
        return [max(margin - each, 0.0) for margin, each in zip(margins, luck, strict=True)]

    @property
    def strictest(self) -> Thresholds:
        """With the largest margins that any model can be given."""
        share = 0.0 if self.baseline is None else LARGEST_MARGIN
        return self.thresholds.holding_back([share * t.allowed_drop for t in self.thresholds.each])

    def for_model(self, scores: Sequence[Score]) -> Thresholds:
        return self.thresholds.holding_back(self.margins(scores))

    def is_met(self, scores: Sequence[Score]) -> bool:
        return self.for_model(scores).are_met([score.value for score in scores])

    def holding_back(self, reserves: Sequence[float]) -> Self:
        return replace(self, thresholds=self.thresholds.holding_back(reserves))


def _margin(threshold: Threshold, baseline: Score, model: Score) -> float:
    largest, error = LARGEST_MARGIN * threshold.allowed_drop, paired_error(baseline, model)
    return min(STANDARD_ERRORS * error, largest) if math.isfinite(error) else largest


def rounding_luck(full: Score, rounded: Score) -> float:
    """What a lower precision may lose by chance, as samples on the edge fall either way."""
    return error if math.isfinite(error := paired_error(full, rounded)) else 0.0


def paired_error(one: Score, other: Score) -> float:
    """The standard error of the difference. Infinite without two scores for each sample."""
    if one.samples is None or other.samples is None or len(one.rows) != len(other.rows):
        return math.inf
    count = len(one.rows)
    if one.statistic is None:
        return float((one.rows.astype(float) - other.rows).std() / math.sqrt(count))
    groups = min(JACKKNIFE_GROUPS, count)
    # Shuffled, as a file's order may put a whole class into one group.
    group_of = np.random.default_rng(0).permutation(count) % groups
    without = (np.flatnonzero(group_of != group) for group in range(groups))
    differences = [one.on(rest).value - other.on(rest).value for rest in without]
    return float(np.std(differences) * math.sqrt(groups - 1))


def surely_missed(threshold: Threshold, baseline: Score, first_rows: np.ndarray) -> float | None:
    """A model's likely score, if its first samples show that it is below the threshold."""
    count = len(first_rows)
    if (
        baseline.samples is None
        or baseline.statistic
        or not FEWEST_EARLY_SAMPLES <= count <= len(baseline.rows) / 2
    ):
        return None
    changes = first_rows.astype(float) - baseline.rows[:count]
    estimate = baseline.value + float(changes.mean())
    doubt = SURE_ERRORS * changes.std() * math.sqrt(1 / count - 1 / len(baseline.rows))
    return estimate if threshold.slack(estimate) + doubt < 0 else None
