"""What is minimised, and how a model is scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np
from torch import Tensor

from prunery.core.feed import Batch
from prunery.core.team import Team
from prunery.models.network import Network
from prunery.search.score import Score
from prunery.spec.preprocessing import Preprocessing

Predictor = Callable[..., tuple[Tensor, ...]]
"""A `Network` or an exported model: input tensors in, a tuple of output tensors out."""


class Objective(Protocol):
    """The training loss, distillation included."""

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        """Run the network on the batch, and return the mean loss."""


@runtime_checkable
class Shareable(Protocol):
    """An objective with work to do up front, which several processes can divide."""

    def prepare(self, team: Team) -> None: ...


@dataclass(frozen=True)
class ByClass:
    metric: str
    members: np.ndarray
    values: np.ndarray
    names: list[str] | None = None
    """None for the output's own classes."""


@dataclass(frozen=True)
class Evaluation:
    """One model on one split."""

    scores: tuple[Score, ...]
    """One for each budget, the main one first."""
    labels: np.ndarray | None = None
    """The main output's true classes, for a classifier."""
    predictions: np.ndarray | None = None
    unlabelled: dict[str, np.ndarray] = field(default_factory=dict)
    """The first values of each output that has no labels, for measuring its drift."""
    by_class: ByClass | None = None
    is_estimate: bool = False
    """From only the first samples, which showed that the model fails."""

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(score.value for score in self.scores)


@runtime_checkable
class Scorer(Protocol):
    """Scores any model on one split."""

    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation: ...
