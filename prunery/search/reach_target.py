"""Finds the least rate that gives a speed or a size, and trains only that."""

import math
from collections.abc import Callable
from dataclasses import replace

from prunery.search.base import Trial
from prunery.search.constants import AIMING_PROBES, TIMING_HEADROOM
from prunery.search.rates import RateSearch
from prunery.spec.report import StopReason


class ReachTarget(RateSearch):
    """If a budget binds and the model misses it there, the search goes on at lower rates."""

    def prepare(self, gain_at: Callable[[float], tuple[float, int]]) -> None:
        target = self.settings.target

        def reaches(rate: float) -> bool:
            speedup, size = gain_at(rate)
            return speedup >= TIMING_HEADROOM * (target.speedup or 0) and size <= (
                target.max_bytes or size
            )

        if self.state.aim is not None:
            return
        low, high = 0.0, 0.0 if reaches(0.0) else self.settings.search.maximal_compression_rate
        for _ in range(AIMING_PROBES if high else 0):
            middle = round(1 - math.sqrt((1 - low) * (1 - high)), 3)
            low, high = (low, middle) if reaches(middle) else (middle, high)
        self.state.aim = high

    def upcoming(self) -> Trial | StopReason:
        aim, search = self.state.aim or 0.0, self.settings.search
        if self.state.best_rate >= aim:
            return "target_reached" if aim < search.maximal_compression_rate else "maximal_rate"
        if (last := self.state.last) is None:
            patience = min(search.initial_training_phase_epochs, self.epochs_left)
            return Trial("search", aim, search.initial_compression_rate_step, patience)
        following = self._following(last)
        return (
            replace(following, rate=min(following.rate, aim))
            if isinstance(following, Trial)
            else following
        )
