"""The Search seam: ask for a trial, and tell the search its result."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from prunery.search.schedule import exact
from prunery.spec.report import StopReason
from prunery.spec.settings import Settings

GainAt = Callable[[float], tuple[float, int] | None]
"""Measures an untrained cut's speed-up and bytes. None once the job must end."""


@dataclass(frozen=True)
class Trial:
    phase: Literal["initial", "search", "finishing"]
    rate: float
    step: float
    patience: float
    """The most epochs of fine-tuning."""
    lr_scale: float = 1.0
    direction: int = 0
    """1 if the search went up to reach this rate, -1 if down, 0 in the initial phase."""
    goes_on: bool = False
    """For `Hurry` alone, whose failed models are kept: whether it starts from the last one."""

    def is_on_the_way_to(self, target_rate: float) -> bool:
        """Then the schedule goes on from its model."""
        return self.phase == "initial" and self.rate < target_rate


@dataclass(frozen=True)
class Result:
    passed: bool
    epochs: float
    score: float | None = None
    cost: float = 1.0
    """The share of the baseline's cost that is left."""
    repeated: bool = False
    """Then it was not run, and these are a higher passing rate's results, or an equal cut's."""


@dataclass
class SearchState:
    """All that the search remembers, as plain data."""

    last: Trial | None = None
    passed: bool = False
    best_rate: float = 0.0
    """The highest rate that has passed. Rate 0 is the baseline, which passes for free."""
    trials: int = 0
    epochs: float = 0.0
    aim: float | None = None
    """For a search with a target: the least rate that reaches it."""
    history: list[tuple[Trial, Result]] = field(default_factory=list)
    """All that it has been told, for a searcher that bisects or fits a curve."""


class Searcher(ABC):
    """Keeps all that it remembers in `state`, which is checkpointed."""

    finishes: ClassVar[bool] = False
    """Whether a job goes on to train its best model, and so divides its time limit.
    If that cannot spare an epoch for each trial, `Hurry` picks them in this searcher's place."""
    searches: ClassVar[bool] = True
    """False if it only goes to the user's own rate, which then means MACs."""
    unread_keys: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Settings, state: SearchState) -> None:
        self.settings, self.state = settings, state

    @abstractmethod
    def upcoming(self) -> Trial | StopReason:
        """The next trial, or why there is none. It changes nothing."""

    def prepare(self, gain_at: GainAt) -> None:  # noqa: B027
        """Before any training."""

    @property
    def schedule_steps(self) -> int:
        """How many of `compression.pruning_steps` it has the epochs for."""
        return self.settings.compression.pruning_steps

    @property
    def stop_reason(self) -> StopReason | None:
        return None if isinstance(reason := self.upcoming(), Trial) else reason

    def tell(self, trial: Trial, result: Result) -> None:
        state = self.state
        state.last, state.passed = trial, result.passed
        state.trials += 1
        state.history.append((trial, result))
        state.epochs = exact(state.epochs + result.epochs)
        if result.passed:
            state.best_rate = max(state.best_rate, trial.rate)

    @property
    def epochs_left(self) -> float:
        """In whole epochs, because a trial can be relied on to pause only at the end of one."""
        most = self.settings.search.maximal_total_epochs
        return max(0, math.floor(exact(most - self.state.epochs)))
