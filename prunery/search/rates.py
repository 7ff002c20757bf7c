"""The search for the highest passing rate."""

import math

from prunery.search.base import Searcher, Trial
from prunery.search.schedule import exact, exponential_rate
from prunery.spec.idle_keys import STEPS
from prunery.spec.report import StopReason


class RateSearch(Searcher):
    finishes = True

    def upcoming(self) -> Trial | StopReason:
        last = self.state.last
        if last is None:
            return self._scheduled()
        if last.is_on_the_way_to(self.settings.compression.target_rate):
            return self._scheduled() if self.epochs_left else "maximal_total_epochs"
        return self._following(last)

    @property
    def _initial_epochs(self) -> int:
        return self.settings.search.initial_training_phase_epochs

    @property
    def schedule_steps(self) -> int:
        most = min(self._initial_epochs - 1, self.settings.search.maximal_total_epochs)
        return max(0, min(self.settings.compression.pruning_steps, most))

    def _scheduled(self) -> Trial:
        """Each rate on the way has one epoch, and the target has the rest of the phase."""
        compression, length = self.settings.compression, self._initial_epochs
        target, steps = compression.target_rate, self.schedule_steps
        rate = exponential_rate(compression.initial_rate, target, steps, self.state.trials)
        patience = 1.0 if rate < target else math.floor(exact(length - self.state.epochs))
        step = self.settings.search.initial_compression_rate_step
        return Trial("initial", rate, step, min(patience, self.epochs_left))

    def _following(self, last: Trial) -> Trial | StopReason:
        search = self.settings.search
        direction = 1 if self.state.passed else -1
        step, lr_scale = last.step, last.lr_scale
        if direction == -last.direction:
            step = exact(step * search.compression_rate_step_reduction_factor)
            lr_scale *= search.lr_reduction_factor
        if self.state.best_rate >= search.maximal_compression_rate:
            return "maximal_rate"
        if step < search.minimal_compression_rate_step:
            return "minimal_step"
        if not self.epochs_left:
            return "maximal_total_epochs"
        rate = min(max(0.0, exact(last.rate + direction * step)), search.maximal_compression_rate)
        patience = min(search.patience_epochs, self.epochs_left)
        return Trial("search", rate, step, patience, lr_scale, direction)


class EarlyExit(RateSearch):
    """Only the initial phase, with all of the epochs."""

    finishes = searches = False
    unread_keys = STEPS

    @property
    def _initial_epochs(self) -> int:
        return self.settings.search.maximal_total_epochs

    def _following(self, last: Trial) -> Trial | StopReason:
        return "budget_met" if self.state.passed else "maximal_total_epochs"
