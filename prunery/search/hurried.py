"""The search when a time limit cannot spare an epoch for each trial.

No training is thrown away while there is hope: a model that misses is trained on, for twice as
long, and one that passes is cut again. So the time limit may fall anywhere.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from prunery.search.base import Trial
from prunery.search.budget import Threshold
from prunery.search.constants import (
    BOLD_SHARE,
    LAST_WINDOW,
    LONG_STRIDE,
    RECOVERY_POWER,
    SHORT_STRIDE,
)
from prunery.search.schedule import exact
from prunery.spec.idle_keys import SCHEDULE, STEPS
from prunery.spec.progress import Step
from prunery.spec.settings import Settings

UNREAD_KEYS = (
    *SCHEDULE,
    *(key for key in STEPS if "minimal" not in key),
    "search.initial_training_phase_epochs",
)


@dataclass(frozen=True)
class Clock:
    """In epochs of the latest model."""

    left: float
    turn: float
    """What a new cut gets at first."""
    share_left: float


@dataclass(frozen=True)
class Hurry:
    settings: Settings
    main: Threshold
    noise: float
    """What chance may add to the main score."""
    aim: float | None = None
    """The one rate that is wanted, if there is one."""

    def upcoming(self, steps: Sequence[Step], clock: Clock) -> Trial | None:
        """None once the highest rate has passed."""
        search = self.settings.search
        highest = self.aim or search.maximal_compression_rate
        if not steps:
            rate = self.aim or self.settings.compression.target_rate
            return _trial(rate, 0, clock.turn, clock, goes_on=False)
        last = steps[-1]
        same = [step for step in steps if step.rate == last.rate]
        best = max((step.rate for step in steps if step.passed), default=0.0)
        is_early = clock.share_left > BOLD_SHARE
        is_near = best > 0 and self._miss(last) <= self.noise and is_early
        if (last.passed or is_near) and last.rate < highest:
            was_easy = last.passed and len(same) == 1 and (is_early or not last.epochs)
            stride = LONG_STRIDE if was_easy else SHORT_STRIDE
            rate = min(_further(last, stride), highest)
            return _trial(rate, last.rate, max(clock.turn, last.epochs), clock, goes_on=True)
        if last.passed:
            return None
        has_room = last.rate - best >= 2 * search.minimal_compression_rate_step
        if has_room and self._is_hopeless(same, clock.left):
            rate = round((best + last.rate) / 2, 3)
            return _trial(rate, best, max(clock.turn, last.epochs), clock, goes_on=False)
        return _trial(last.rate, last.rate, max(clock.turn, 2 * last.epochs), clock, goes_on=True)

    def _miss(self, step: Step) -> float:
        """Infinite if the main score does not say, as when another budget is the one missed."""
        if step.metric is None or step.threshold is None or len(self.settings.allowances) > 1:
            return math.inf
        return self.main.sign * (step.threshold - step.metric)

    def _is_hopeless(self, tries: Sequence[Step], left: float) -> bool:
        """A first try gets the benefit of the doubt."""
        step, trained = tries[-1], sum(each.epochs for each in tries)
        if step.metric is None or step.threshold is None:
            return True
        forecast = self.main.drop(step.metric) * (trained / (trained + left)) ** RECOVERY_POWER
        return forecast > self.main.drop(step.threshold) + self.noise * (len(tries) == 1)


def _trial(rate: float, before: float, epochs: float, clock: Clock, goes_on: bool) -> Trial:
    epochs = clock.left if clock.left < LAST_WINDOW * epochs else epochs
    return Trial(
        "search", rate, exact(rate - before), max(round(epochs, 3), 0.001), goes_on=goes_on
    )


def _further(last: Step, stride: float) -> float:
    """What is left of the cost goes as a power of what is left of the widths, from 1 to 2."""
    power = math.log(1 - last.removed) / math.log(1 - last.rate) if last.removed < 1 else 2
    return round(1 - (1 - last.rate) * stride ** (1 / min(max(power, 1), 2)), 3)
