"""What a stretch of training is after, and when it is over."""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from prunery.core.evaluation import Evaluation
from prunery.search.pass_mark import PassMark, surely_missed
from prunery.search.score import Score
from prunery.trainer.checkpoint.state import Trend
from prunery.trainer.constants import EARLIEST_SURRENDER, LEVEL_EPOCHS, OPTIMISM


class Goal(ABC):
    scores_part_way = False
    """Whether it may be reached in the middle of an epoch."""
    counts_the_start = True
    """Whether the model as it was given competes with the trained ones."""
    scores_the_start = True
    """False if that model is sure to need training."""
    first_scoring = 0.0
    """The share of its epochs in which the step is too large for a score to be worth its time."""
    keeps_the_latest = False
    """Whether a later model replaces one that scored better."""

    @abstractmethod
    def margin(self, scores: Sequence[Score]) -> tuple[float, float | None]:
        """Higher is better. It comes with the main score that was needed, if one was."""

    def early_verdict(self, first_rows: np.ndarray) -> Evaluation | None:
        return None

    @abstractmethod
    def is_over(self, trend: Trend, epochs: float) -> bool:
        """Whether to stop before the most `epochs` that are allowed."""


@dataclass(frozen=True)
class BestScore(Goal):
    """For a baseline."""

    higher_is_better: bool
    until_level: bool

    def margin(self, scores: Sequence[Score]) -> tuple[float, None]:
        if not math.isfinite(value := scores[0].value):
            return -math.inf, None
        return value if self.higher_is_better else -value, None

    def is_over(self, trend: Trend, epochs: float) -> bool:
        return self.until_level and trend.epochs - trend.best_at >= LEVEL_EPOCHS


@dataclass(frozen=True)
class WithinBudget(Goal):
    """For a trial."""

    pass_mark: PassMark
    noise: float | None
    """What chance may add to a margin. None for a trial that must never give up."""
    scores_part_way: bool = True
    baseline: Sequence[Score] = ()
    """Its scores, if a hopeless model's scoring may end early."""

    def margin(self, scores: Sequence[Score]) -> tuple[float, float]:
        thresholds = self.pass_mark.for_model(scores)
        return thresholds.margin([score.value for score in scores]), thresholds.main.value

    def early_verdict(self, first_rows: np.ndarray) -> Evaluation | None:
        main = self.pass_mark.thresholds.main
        if (
            not self.baseline
            or (estimate := surely_missed(main, self.baseline[0], first_rows)) is None
        ):
            return None
        return Evaluation((Score(estimate), *self.baseline[1:]), is_estimate=True)

    def is_over(self, trend: Trend, epochs: float) -> bool:
        if self.noise is None or trend.epochs < EARLIEST_SURRENDER * epochs:
            return trend.best_margin >= 0
        return trend.best_margin >= 0 or forecast_margin(trend, epochs) + self.noise < 0


@dataclass(frozen=True)
class CarriedOn(WithinBudget):
    """For a trial whose model is trained on if it fails, so that a lucky score must not undo it."""

    scores_the_start: bool = True
    keeps_the_latest = True
    first_scoring = 0.5


@dataclass(frozen=True)
class TrainedOut(WithinBudget):
    """Trains on to the end. The start is left out, as the search picked it for a lucky score."""

    counts_the_start = False

    def is_over(self, trend: Trend, epochs: float) -> bool:
        return False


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
    now = max(trend.best_margin, trend.recent[-1][1])
    return now + OPTIMISM * (now - best) * doublings
