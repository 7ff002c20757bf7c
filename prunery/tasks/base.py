"""What every task answers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from torch import Tensor

from prunery.core.feed import Tensors
from prunery.models.network import Model
from prunery.spec.budget import Allowance
from prunery.spec.preprocessing import OutputSpec, Preprocessing
from prunery.spec.seams import TASKS

LabelLoss = Callable[[Any, Any], Tensor]
"""From the model's outputs, in their own structure, and a batch's targets."""


@dataclass(frozen=True)
class Metric:
    output: str
    rows: Callable[[np.ndarray, np.ndarray], np.ndarray]
    """From a batch's answers and its labels, as (samples, positions or values)."""
    statistic: Callable[[np.ndarray], float] | None = None
    """From the rows. None is their mean."""
    higher_is_better: bool = True


class Task(ABC):
    """What a model's outputs are for. Scores are kept by sample, so any metric can be resampled."""

    def __init__(self, outputs: Sequence[OutputSpec]) -> None:
        self.outputs = outputs

    @abstractmethod
    def label_loss(self, model: Model, balanced: Mapping[str, np.ndarray] | None) -> LabelLoss:
        """`balanced` has the training labels, if each class is to weigh the same."""

    @abstractmethod
    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor | None:
        """None if the teacher's outputs have nothing to teach."""

    @abstractmethod
    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        """Those that can score `output`, by name. `field` is the budget's key, for errors."""

    @abstractmethod
    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Tensor) -> Tensor:
        """A batch's outputs as the metrics of the output `name` read them."""

    def chance(self, metric: Metric, labels: np.ndarray) -> float | None:
        """The score of the best constant answer, if there is one."""
        return None


def task_for(name: str, preprocessing: Preprocessing) -> Task:
    return TASKS.load(name)(preprocessing.outputs)
