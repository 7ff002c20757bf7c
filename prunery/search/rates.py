"""The search for the highest passing rate: ask for a trial, tell it the result."""

import math
from dataclasses import dataclass
from typing import Literal

from prunery.search.schedule import exact, exponential_rate
from prunery.spec.report import StopReason
from prunery.spec.settings import Compression, Search


@dataclass(frozen=True)
class Trial:
    phase: Literal["initial", "search"]
    rate: float
    step: float
    patience: float
    """The most epochs of fine-tuning."""
    lr_scale: float = 1.0
    direction: int = 0
    """1 if the search went up to reach this rate, -1 if down, 0 in the initial phase."""


@dataclass
class SearchState:
    """All that the search remembers, as plain data."""

    last: Trial | None = None
    passed: bool = False
    best_rate: float = 0.0
    """The highest rate that has passed. Rate 0 is the baseline, which passes for free."""
    trials: int = 0
    epochs: float = 0.0


class RateSearch:
    def __init__(self, search: Search, compression: Compression, state: SearchState) -> None:
        self._search, self._compression = search, compression
        self.state = state

    def ask(self) -> Trial | None:
        """The next trial, or None when the search is over. It changes nothing."""
        upcoming = self._upcoming()
        return upcoming if isinstance(upcoming, Trial) else None

    def tell(self, trial: Trial, passed: bool, epochs: float) -> None:
        state = self.state
        state.last, state.passed = trial, passed
        state.trials += 1
        state.epochs = exact(state.epochs + epochs)
        if passed:
            state.best_rate = max(state.best_rate, trial.rate)

    @property
    def stop_reason(self) -> StopReason | None:
        upcoming = self._upcoming()
        return None if isinstance(upcoming, Trial) else upcoming

    @property
    def _exits_early(self) -> bool:
        return self._search.mode == "early_exit"

    @property
    def _epochs_left(self) -> float:
        """In whole epochs, because a trial can be relied on to pause only at the end of one."""
        return max(0, math.floor(exact(self._search.maximal_total_epochs - self.state.epochs)))

    def _upcoming(self) -> Trial | StopReason:
        last = self.state.last
        if last is None:
            return self._scheduled()
        if last.phase == "initial" and last.rate < self._compression.target_rate:
            return self._scheduled() if self._epochs_left else "maximal_total_epochs"
        if self._exits_early:
            return "budget_met" if self.state.passed else "maximal_total_epochs"
        return self._following(last)

    def _scheduled(self) -> Trial:
        """Each rate on the way has one epoch, and the target has the rest of the phase."""
        search, compression = self._search, self._compression
        length = search.maximal_total_epochs
        if not self._exits_early:
            length = search.initial_training_phase_epochs
        steps = min(compression.pruning_steps, max(length - 1, 0))
        target = compression.target_rate
        rate = exponential_rate(compression.initial_rate, target, steps, self.state.trials)
        patience = 1.0 if rate < target else math.floor(exact(length - self.state.epochs))
        step = search.initial_compression_rate_step
        return Trial("initial", rate, step, min(patience, self._epochs_left))

    def _following(self, last: Trial) -> Trial | StopReason:
        search = self._search
        direction = 1 if self.state.passed else -1
        step, lr_scale = last.step, last.lr_scale
        if direction == -last.direction:
            step = exact(step * search.compression_rate_step_reduction_factor)
            lr_scale *= search.lr_reduction_factor
        if self.state.best_rate >= search.maximal_compression_rate:
            return "maximal_rate"
        if step < search.minimal_compression_rate_step:
            return "minimal_step"
        if not self._epochs_left:
            return "maximal_total_epochs"
        rate = min(max(0.0, exact(last.rate + direction * step)), search.maximal_compression_rate)
        patience = min(search.patience_epochs, self._epochs_left)
        return Trial("search", rate, step, patience, lr_scale, direction)
