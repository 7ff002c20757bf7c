"""Spokoiny's adaptive stochastic gradient method, with mirror descent and with restarts."""

import math
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from prunery.optimizers.geometry import Euclidean, Geometry
from prunery.optimizers.probe import Closure, Probe, required
from prunery.spec.optimizers import (
    LARGEST_BATCH,
    RestartedSpokoinyOptions,
    SpokoinyOptions,
    check_options,
)

USUAL = RestartedSpokoinyOptions()
LOWEST_LIPSCHITZ = 1e-8
LOWEST_TOLERANCE = 1e-30
MOST_DOUBLINGS = 50


class Spokoiny(Optimizer):
    """Halves L, then doubles it until the step 1 / 2L lowers the same batch's loss enough.

    `lipschitz` is the first guess of L, `tolerance` is eps and `variance` is D0. All parameter
    groups share them. Draw `batch_size()` samples for each step, or as many as your loader gives.
    A `geometry` other than the Euclidean one makes it mirror descent.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        lipschitz: float = USUAL.lipschitz,
        tolerance: float = USUAL.tolerance,
        variance: float = USUAL.variance,
        min_batch_size: int = USUAL.min_batch_size,
        max_batch_size: int = USUAL.max_batch_size,
        weight_decay: float = 0.0,
        geometry: Geometry | None = None,
    ) -> None:
        options = {
            "lipschitz": lipschitz,
            "tolerance": tolerance,
            "variance": variance,
            "min_batch_size": min_batch_size,
            "max_batch_size": max_batch_size,
        }
        # Only a job has a limit on its batches.
        sizes = {key: min(options[key], LARGEST_BATCH) for key in options if "batch" in key}
        check_options(SpokoinyOptions, **options | sizes)
        super().__init__(params, options | {"weight_decay": weight_decay})
        self.geometry = geometry or Euclidean()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"geometry": self.geometry}

    @property
    def lipschitz(self) -> float:
        return self.param_groups[0]["lipschitz"]

    @property
    def step_size(self) -> float:
        """The last step, as a learning rate."""
        return 1 / (2 * self.lipschitz)

    def batch_size(self) -> int:
        """r = 2 D0 / (L eps), rounded up and clamped."""
        shared = self.param_groups[0]
        wanted = 2 * shared["variance"] / (self.lipschitz * shared["tolerance"])
        return max(shared["min_batch_size"], math.ceil(min(wanted, shared["max_batch_size"])))

    @torch.no_grad()
    def step(  # type: ignore[override]
        self, closure: Closure | None = None, loss_only: Closure | None = None
    ) -> Tensor:
        """Take one step, or none if no trial is accepted. Returns the loss before it.

        `loss_only`, which computes the same loss with no backward pass, makes trials cheaper.
        """
        decays = {w: group["weight_decay"] for group in self.param_groups for w in group["params"]}
        probe = Probe(list(decays), required(closure, self), loss_only)
        loss = probe.loss.item()
        starts = {w: w.clone() for w in decays if w.grad is not None}
        if not starts or not math.isfinite(loss):
            return probe.loss

        shared = self.param_groups[0]
        lipschitz = max(self.lipschitz / 2, LOWEST_LIPSCHITZ)
        for _ in range(MOST_DOUBLINGS):
            allowed = sum(self._try(w, x, decays[w], lipschitz) for w, x in starts.items())
            trial = probe.again()
            if math.isfinite(trial) and trial <= loss + float(allowed) + shared["tolerance"] / 10:
                shared["lipschitz"] = lipschitz
                self._moved(list(starts))
                return probe.loss
            lipschitz *= 2
        torch._foreach_copy_(list(starts), list(starts.values()))
        return probe.loss

    def _try(self, w: Tensor, x: Tensor, decay: float, lipschitz: float) -> Tensor:
        """Set `w` to the trial from `x`. Returns its share of the change allowed in the loss."""
        assert w.grad is not None
        gradient = w.grad.to_dense()
        penalised = gradient.add(x, alpha=decay) if decay else gradient
        w.copy_(self.geometry.descend(x, penalised, 1 / (2 * lipschitz)))
        move = w - x
        allowed = (gradient * move).sum() + 2 * lipschitz * self.geometry.divergence(w, x)
        # The closure leaves out the L2 penalty, whose curvature uses up some of the allowance.
        return allowed - decay / 2 * move.square_().sum() if decay else allowed

    def _moved(self, parameters: list[Tensor]) -> None:
        """Called after each accepted step."""


class RestartedSpokoiny(Spokoiny):
    """For strongly convex losses: stages of `stage_steps` steps, each with half the tolerance.

    A stage starts from the last one's iterates, averaged with their step sizes as weights. A few
    times L / mu steps halve the error, where mu is the loss's strong convexity.
    """

    def __init__(
        self, params: ParamsT, *, stage_steps: int = USUAL.stage_steps, **options: Any
    ) -> None:
        check_options(RestartedSpokoinyOptions, stage_steps=stage_steps)
        super().__init__(params, **options)
        self.param_groups[0].update(stage_steps=stage_steps, steps_in_stage=0)

    def _moved(self, parameters: list[Tensor]) -> None:
        for w in parameters:
            state = self.state[w]
            state["weight"] = state.get("weight", 0.0) + self.step_size
            if "average" in state:
                state["average"].lerp_(w, self.step_size / state["weight"])
            else:
                state["average"] = w.clone()

        shared = self.param_groups[0]
        shared["steps_in_stage"] += 1
        if shared["steps_in_stage"] == shared["stage_steps"]:
            for w, state in self.state.items():
                w.copy_(state["average"])
            self.state.clear()
            tolerance = max(shared["tolerance"] / 2, LOWEST_TOLERANCE)
            shared.update(steps_in_stage=0, tolerance=tolerance)
