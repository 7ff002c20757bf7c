"""What a stretch of training is after, and when it is over."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from prunery.search.budget import Thresholds
from prunery.trainer.checkpoint.state import Trend

LEVEL_EPOCHS = 5


class Goal(Protocol):
    @property
    def scores_part_way(self) -> bool:
        """Whether it may be reached in the middle of an epoch."""

    def margin(self, scores: Sequence[float]) -> float:
        """Higher is better."""

    def is_over(self, trend: Trend, epochs: float) -> bool:
        """Whether to stop before the most `epochs` that are allowed."""


@dataclass(frozen=True)
class BestScore:
    """For a baseline."""

    higher_is_better: bool
    until_level: bool
    scores_part_way = False

    def margin(self, scores: Sequence[float]) -> float:
        if not math.isfinite(scores[0]):
            return -math.inf
        return scores[0] if self.higher_is_better else -scores[0]

    def is_over(self, trend: Trend, epochs: float) -> bool:
        return self.until_level and trend.epochs - trend.best_at >= LEVEL_EPOCHS


@dataclass(frozen=True)
class WithinBudget:
    """For a trial."""

    thresholds: Thresholds
    may_give_up: bool
    scores_part_way = True

    def margin(self, scores: Sequence[float]) -> float:
        return self.thresholds.margin(scores)

    def is_over(self, trend: Trend, epochs: float) -> bool:
        return trend.best_margin >= 0 or (self.may_give_up and cannot_catch_up(trend, epochs))


def cannot_catch_up(trend: Trend, epochs: float) -> bool:
    return False
