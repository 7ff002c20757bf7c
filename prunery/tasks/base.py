"""What every task answers."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from torch import Tensor

from prunery.core.evaluation import ByClass
from prunery.core.feed import Tensors
from prunery.inference.answers import Answer
from prunery.models.network import Model
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError, suggestion
from prunery.spec.preprocessing import OutputKind, OutputSpec, Preprocessing, class_count
from prunery.spec.seams import TASKS

LabelLoss = Callable[[Any, Any], Tensor]
"""From the model's outputs, in their own structure, and a batch's targets."""


@dataclass(frozen=True)
class Metric:
    output: str
    rows: Callable[[Any, Any], np.ndarray]
    """From a batch's answers and its labels. Tensors come as (samples, positions or values)."""
    statistic: Callable[[np.ndarray], float] | None = None
    """From the rows. None is their mean."""
    higher_is_better: bool = True
    """`metrics_for` sets it, by the task's `errors`."""
    is_judged: bool = False
    """Then `rows` gets this model's `decisions` and the baseline's. `metrics_for` sets it."""
    gather: Callable[[np.ndarray], np.ndarray] | None = None
    """From all the rows to those that are scored, where samples have to be seen together."""
    by_class: Callable[[np.ndarray], ByClass] | None = None


class Task(ABC):
    """What a model's outputs are for. Scores are kept by sample, so any metric can be resampled."""

    has_rich_outputs = False
    """Then a sample's outputs teach so much that the teacher runs on varied samples too."""
    reads_one_token = False
    """Whether, on a text, its answer comes from one token's features."""

    # What `compress` must know of a bare module, if the task has a reader or reads no labels.
    class_axis: ClassVar[Literal[1, -1]] = 1
    joint_outputs: ClassVar[tuple[OutputKind, ...]] = ()
    """What a module's several outputs hold, if they answer together and share their classes."""
    classes_needed: ClassVar[str | None] = None
    """What the classes' names must be, if it reads them."""
    beyond_loaders: ClassVar[str | None] = None
    """What it needs that a loader's batches do not hold."""

    def __init__(self, outputs: Sequence[OutputSpec]) -> None:
        self.outputs = outputs

    @classmethod
    def classes_in(cls, answer: Tensor, by_kind: Mapping[str, Tensor]) -> int:
        """How many classes a module's output scores. `by_kind` has all of its outputs."""
        return class_count(1 if answer.ndim == 1 else answer.shape[cls.class_axis])

    @staticmethod
    def frames_in(targets: Any, needs_labels: bool) -> Any:
        """A loader's targets as the first output's labels. None if they are plain tensors."""
        return None

    def label_loss(self, model: Model, balanced: Mapping[str, np.ndarray] | None) -> LabelLoss:
        """`balanced` has the training labels, if each class is to weigh the same."""
        raise NotImplementedError("Its facts say that it learns no labels.")

    @abstractmethod
    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor | None:
        """None if the teacher's outputs have nothing to teach."""

    def reads_temperature(self, labelled: Collection[str]) -> bool:
        """Whether `distillation_loss` does. By default, for an output of logits that is taught."""
        return any(each.kind == "logits" and each.name in labelled for each in self.outputs)

    @abstractmethod
    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        """Those that can score `output`, by name. `field` is the budget's key, for errors."""

    @abstractmethod
    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Any) -> Any:
        """A batch's outputs as the metrics of the output `name` read them.

        Logits of (samples, 1, classes) also give the report its recall by class.
        """

    def decisions(self, name: str, outputs: Mapping[str, Tensor], frames: Any) -> Any:
        """The same for a judged metric. The baseline's are kept, so they should be small."""
        return self.answers(name, outputs, frames)

    def distance(self, old: Answer, new: Answer) -> float:
        """Between two models' answers, for a task that points at places. As it is, for spans."""
        one, other = ({(s.label, s.start, s.end) for s in each.spans or ()} for each in (old, new))
        return len(one ^ other)

    def text_of(self, frame: Any) -> tuple[str | None, str]:
        """For a task that points at places in texts: what was asked, and the text to mark."""
        return None, frame.text

    def chance(self, metric: Metric, labels: np.ndarray) -> float | None:
        """The score of the best constant answer, if there is one."""
        return None


def task_for(name: str, preprocessing: Preprocessing) -> Task:
    return TASKS.load(name)(preprocessing.outputs)


def chosen_class(allowance: Allowance, classes: Sequence[str], field: str) -> int | None:
    if (name := allowance.class_name) is None:
        return None
    if name in classes:
        return classes.index(name)
    if not classes and name.isdecimal():
        return int(name)
    raise InputError(
        f"'{name}' is not a class of the data. {suggestion(name, classes)}",
        code="unknown_class",
        field=f"{field}.class",
    )


def mean_over_classes(values: np.ndarray, chosen: int | None) -> float:
    """NaN marks a class that the samples cannot score."""
    known = values[np.isfinite(values)] if chosen is None else values[chosen : chosen + 1]
    return float(known.mean()) if len(known) else math.nan


def equal_shares(own: np.ndarray, baselines: np.ndarray) -> np.ndarray:
    return (own == baselines).reshape(len(own), -1).mean(1)
