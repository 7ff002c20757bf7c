"""The task seam: what is minimised, and how a model is scored."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from torch import Tensor

from prunery.models.network import Network
from prunery.search.score import Score
from prunery.spec.preprocessing import Preprocessing
from prunery.trainer.candidate import Candidate
from prunery.trainer.feed import Batch

Predictor = Callable[..., tuple[Tensor, ...]]
"""A `Network` or an exported model: input tensors in, a tuple of output tensors out."""


class Objective(Protocol):
    """The training loss, distillation included."""

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        """Run the network on the batch, and return the mean loss."""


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

    @property
    def values(self) -> tuple[float, ...]:
        return tuple(score.value for score in self.scores)


class Scorer(Protocol):
    """Scores any model on one split."""

    def __call__(self, model: Predictor, preprocessing: Preprocessing) -> Evaluation: ...


@dataclass(frozen=True)
class Teaching:
    """The model to distil from."""

    baseline: Candidate
    load_export: Callable[[], Predictor] | None = None
    """Gives the same model in OpenVINO, which is quicker for a whole pass on a CPU."""


@dataclass(frozen=True)
class Task:
    objective: Callable[[Teaching | None], Objective | None]
    """Gives the loss, distilling from a teacher if given one. None when the user trains."""
    higher_is_better: tuple[bool, ...]
    """For each budget."""
    validation: Scorer
    steering: Scorer
    """The part of validation that the search sees: all of it, unless some is set aside."""
    certification: Scorer | None
    test: Scorer | None
    chance: float | None = None
    """The main metric's validation score for the best constant answer, when it is known."""
