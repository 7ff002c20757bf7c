"""One way to drive every optimizer: batch sizes, annealing, closures and checkpoints."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn

from prunery.optimizers.a2grad import A2Grad
from prunery.optimizers.adaptive_sgd import AdaptiveSGD
from prunery.optimizers.probe import Closure
from prunery.optimizers.registry import build_optimizer
from prunery.optimizers.spokoiny import Spokoiny
from prunery.spec.optimizers import OptimizerOptions

Combine = Callable[[Tensor, list[Tensor]], Tensor]
"""From this process's loss to the whole batch's. It does the same to the weights' gradients."""


def _alone(loss: Tensor, weights: list[Tensor]) -> Tensor:
    return loss


def annealed(progress: float) -> float:
    """The fraction of the step that is left at `progress`, 0..1, through a window."""
    return (1 + math.cos(math.pi * min(progress, 1.0))) / 2


class Stepper:
    """Trains `network` in place. `samples` is the size of an epoch.

    `lr_scale` multiplies the learning rate of an optimizer whose options have one.
    """

    def __init__(
        self,
        network: nn.Module,
        options: OptimizerOptions,
        *,
        weight_decay: float,
        lr_scale: float,
        batch_size: int,
        samples: int,
    ) -> None:
        self._parameters: list[Tensor] = [w for w in network.parameters() if w.requires_grad]
        self._optimizer = build_optimizer(self._parameters, options, weight_decay)
        self._batch_size, self._samples = batch_size, samples
        self._full_rate: float | None = self._optimizer.defaults.get("lr")
        if hasattr(options, "lr"):
            self._full_rate = options.lr * lr_scale
        self._anneal(None)

    @property
    def step_size(self) -> float:
        """The last step, as a learning rate."""
        if isinstance(self._optimizer, AdaptiveSGD | Spokoiny | A2Grad):
            return self._optimizer.step_size
        return self._optimizer.param_groups[0]["lr"]

    def batch_size(self) -> int:
        """How many samples the next batch should have."""
        if isinstance(self._optimizer, Spokoiny):
            return min(self._optimizer.batch_size(), self._samples)
        return self._batch_size

    def step(self, loss_fn: Closure, progress: float | None, combine: Combine = _alone) -> float:
        """Train on one batch, and return its loss. `loss_fn` may be called several times.

        `progress` runs from 0 to 1 through the annealing window. None keeps the full step.
        Spokoiny's method and A2Grad follow their own schedules.
        """

        def closure() -> Tensor:
            for weights in self._parameters:
                weights.grad = None
            loss = loss_fn()
            loss.backward()
            return combine(loss.detach(), self._parameters)

        self._anneal(progress)
        step: Any = self._optimizer.step
        backtracks = isinstance(self._optimizer, AdaptiveSGD | Spokoiny)
        return float(step(closure, lambda: combine(loss_fn(), [])) if backtracks else step(closure))

    @contextmanager
    def evaluated(self) -> Iterator[None]:
        """The network holds the weights to score, and keeps them until the next step."""
        if isinstance(self._optimizer, A2Grad):
            self._optimizer.eval()
        yield

    def state_dict(self) -> dict[str, Any]:
        """Nested lists, string-keyed dicts, tensors and plain values."""
        packed = self._optimizer.state_dict()
        by_name = {str(index): state for index, state in packed["state"].items()}
        return {"state": by_name, "param_groups": packed["param_groups"]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        by_index = {int(name): tensors for name, tensors in state["state"].items()}
        self._optimizer.load_state_dict({"state": by_index, "param_groups": state["param_groups"]})

    def _anneal(self, progress: float | None) -> None:
        if self._full_rate is not None:
            left = 1.0 if progress is None else annealed(progress)
            self._optimizer.param_groups[0]["lr"] = self._full_rate * left
