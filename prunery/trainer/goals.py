"""What a stretch of training is after, and when it is over."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from prunery.search.pass_mark import PassMark
from prunery.search.score import Score
from prunery.trainer.checkpoint.state import Trend
from prunery.trainer.constants import EARLIEST_SURRENDER, LEVEL_EPOCHS, OPTIMISM


class Goal(Protocol):
    @property
    def scores_part_way(self) -> bool:
        """Whether it may be reached in the middle of an epoch."""

    def margin(self, scores: Sequence[Score]) -> tuple[float, float | None]:
        """Higher is better. It comes with the main score that was needed, if one was."""

    def is_over(self, trend: Trend, epochs: float) -> bool:
        """Whether to stop before the most `epochs` that are allowed."""


@dataclass(frozen=True)
class BestScore:
    """For a baseline."""

    higher_is_better: bool
    until_level: bool
    scores_part_way = False

    def margin(self, scores: Sequence[Score]) -> tuple[float, None]:
        if not math.isfinite(value := scores[0].value):
            return -math.inf, None
        return value if self.higher_is_better else -value, None

    def is_over(self, trend: Trend, epochs: float) -> bool:
        return self.until_level and trend.epochs - trend.best_at >= LEVEL_EPOCHS


@dataclass(frozen=True)
class WithinBudget:
    """For a trial."""

    pass_mark: PassMark
    noise: float | None
    """What chance may add to a margin. None for a trial that must never give up."""
    scores_part_way: bool = True

    def margin(self, scores: Sequence[Score]) -> tuple[float, float]:
        thresholds = self.pass_mark.for_model(scores)
        return thresholds.margin([score.value for score in scores]), thresholds.main.value

    def is_over(self, trend: Trend, epochs: float) -> bool:
        if self.noise is None or trend.epochs < EARLIEST_SURRENDER * epochs:
            return trend.best_margin >= 0
        return trend.best_margin >= 0 or forecast_margin(trend, epochs) + self.noise < 0


def forecast_margin(trend: Trend, epochs: float) -> float:
    """A generous forecast of the margin after `epochs`.

    Recovery gains about the same with each doubling of its time, so the last doubling's gain
    is carried forward.
    """
    earlier = [(at, best) for at, best in trend.recent if 0 < at <= trend.epochs / 2]
    if not earlier:
        return math.inf
    at, best = earlier[-1]
    doublings = math.log(epochs / trend.epochs) / math.log(trend.epochs / at)
    return trend.best_margin + OPTIMISM * (trend.best_margin - best) * doublings
