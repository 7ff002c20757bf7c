"""One output of a model, for tasks whose outputs each mean something alone."""

from abc import ABC, abstractmethod

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.base import Metric


class Head(ABC):
    """One output of the model. `class_weights` is for the kinds that have classes."""

    def __init__(self, spec: OutputSpec, class_weights: Tensor | None = None) -> None:
        self.spec, self._class_weights = spec, class_weights

    @abstractmethod
    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor: ...

    @abstractmethod
    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor: ...

    @abstractmethod
    def metrics(self, allowance: Allowance, field: str) -> dict[str, Metric]: ...

    @abstractmethod
    def constant_answer(self, labels: np.ndarray) -> np.ndarray:
        """The best one for these labels, which are (samples, positions or values)."""

    def decisions(self, output: Tensor) -> Tensor:
        """What two models must share to agree. Only the heads that score classes have any."""
        raise NotImplementedError

    def balancing_weights(self, labels: np.ndarray) -> np.ndarray | None:
        return None

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        """The output as the metrics read it."""
        return self._shaped_like(output, labels).reshape(len(labels), -1)

    def _shaped_like(self, output: Tensor, labels: Tensor) -> Tensor:
        if output.numel() != labels.numel():
            raise self._misfit(output, labels)
        return output.reshape(labels.shape)

    def _misfit(self, output: Tensor, labels: Tensor) -> InputError:
        return InputError(
            f"The output '{self.spec.name}' has the shape {tuple(output.shape)}, which as "
            f"{self.spec.kind} does not fit labels of the shape {tuple(labels.shape)}. Check what "
            "kind of output it is said to be, and the labels.",
            code="model_does_not_fit",
            field="model.outputs",
        )


def soft_target_loss(logits: Tensor, teacher: Tensor, temperature: float) -> Tensor:
    """The mean divergence from the teacher, with the classes along the second axis."""
    own, taught = (F.log_softmax(each / temperature, 1) for each in (logits, teacher))
    return (taught.exp() * (taught - own)).sum(1).mean() * temperature**2


def drift_loss(output: Tensor, teacher: Tensor) -> Tensor:
    """Squared error, as a fraction of the teacher's own mean square."""
    known = teacher.isfinite()
    output, teacher = output.where(known, 0), teacher.where(known, 0)
    return F.mse_loss(output, teacher) / teacher.square().mean().clamp_min(1e-12)
