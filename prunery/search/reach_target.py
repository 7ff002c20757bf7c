"""Finds the least rate that gives a speed or a size, and trains only that."""

import math
from dataclasses import replace

from prunery.search.base import GainAt, Trial
from prunery.search.constants import AIMING_PROBES, TIMING_HEADROOM
from prunery.search.rates import RateSearch
from prunery.spec.idle_keys import SCHEDULE
from prunery.spec.report import StopReason


class ReachTarget(RateSearch):
    """If a budget binds and the model misses it there, the search goes on at lower rates."""

    unread_keys = (*SCHEDULE, "compression.target_rate")

    def prepare(self, gain_at: GainAt) -> None:
        if self.state.aim is not None:
            return
        target, rate = self.settings.target, 0.0
        low, high = 0.0, self.settings.search.maximal_compression_rate
        for _ in range(1 + AIMING_PROBES):
            if (gain := gain_at(rate)) is None:
                return
            is_fast = gain[0] >= TIMING_HEADROOM * (target.speedup or 0)
            reaches = is_fast and gain[1] <= (target.max_bytes or math.inf)
            low, high = (low, rate) if reaches else (rate, high)
            if not high:
                break
            rate = round(1 - math.sqrt((1 - low) * (1 - high)), 3)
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
