"""What an optimizer is given to minimise."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks.optimizers.samples import Samples
from prunery.spec.settings import Distillation

FUNCTION_STEPS = 500
DIMENSIONS = 20


@dataclass(frozen=True)
class Classification:
    """Scored by accuracy. With `teacher`, the logits for `train`, it distils as a job does."""

    network: nn.Module
    train: Samples
    validation: Samples
    test: Samples
    epochs: int
    teacher: Tensor | None = None
    distillation: Distillation = Distillation()  # noqa: RUF009 (it is frozen)

    @property
    def samples(self) -> int:
        return len(self.train.labels)

    def loss(self, network: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        """The mean loss, and whether each sample was classified correctly."""
        logits, labels = network(self.train.inputs[rows]), self.train.labels[rows]
        loss = F.cross_entropy(logits, labels)
        if self.teacher is not None:
            heat = self.distillation.temperature
            student, taught = (
                F.log_softmax(logits / heat, 1),
                F.softmax(self.teacher[rows] / heat, 1),
            )
            lesson = heat**2 * F.kl_div(student, taught, reduction="batchmean")
            loss = loss.lerp(lesson, self.distillation.weight)
        return loss, logits.argmax(1) == labels

    def scores(self, network: nn.Module) -> tuple[float, float]:
        return self.validation.accuracy(network), self.test.accuracy(network)


@dataclass(frozen=True)
class Function:
    """A function whose minimum is 0, with exact gradients. An epoch is one step."""

    value: Callable[[Tensor], Tensor]
    epochs: int = FUNCTION_STEPS
    samples: int = 1

    @property
    def network(self) -> nn.Module:
        return nn.ParameterList([torch.linspace(-1.2, 0.5, DIMENSIONS, dtype=torch.float64)])

    def loss(self, network: nn.Module, rows: Tensor) -> tuple[Tensor, Tensor | None]:
        return self.value(next(network.parameters())), None

    def scores(self, network: nn.Module) -> tuple[float, float]:
        """Negated, so that higher is better here too."""
        score = -self.value(next(network.parameters())).item()
        return score, score


Problem = Classification | Function


def convex(x: Tensor) -> Tensor:
    """A quartic, flat at its minimum."""
    return (x - 1).pow(4).sum()


def strongly_convex(x: Tensor) -> Tensor:
    """A quadratic whose Hessian is tridiagonal, so that no diagonal scaling solves it."""
    error = x - 1
    return (error.square().sum() + 25 * error.diff().square().sum()) / 2


def rosenbrock(x: Tensor) -> Tensor:
    return (100 * (x[1:] - x[:-1].square()).square() + (1 - x[:-1]).square()).sum()
