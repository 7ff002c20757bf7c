"""The default optimizer: backtracking for L, with momentum and a guard."""

import math

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from prunery.trainer.optimizers.probe import Closure, Probe, required

GUARD = 0.002
SMALLEST_NORM = 1.0
MOST_DOUBLINGS = 20
SLACK = 1e-4


class AdaptiveSGD(Optimizer):
    """Heavy-ball SGD whose step 1 / 2L is found by backtracking every few steps.

    Each group's `lr` starts at 1 and multiplies the step, so that torch's schedulers anneal it.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        momentum: float = 0.9,
        backtrack_every: int = 16,
        weight_decay: float = 0.0,
    ) -> None:
        super().__init__(params, {"lr": 1.0, "momentum": momentum, "weight_decay": weight_decay})
        self.param_groups[0].update(
            backtrack_every=backtrack_every, steps=0, lipschitz=10.0, gradient_norm=0.0
        )

    @property
    def step_size(self) -> float:
        return self.param_groups[0]["lr"] / (2 * self.param_groups[0]["lipschitz"])

    @torch.no_grad()
    def step(  # type: ignore[override]
        self, closure: Closure | None = None, loss_only: Closure | None = None
    ) -> Tensor:
        shared = self.param_groups[0]
        everything = [w for group in self.param_groups for w in group["params"]]
        probe = Probe(everything, required(closure, self), loss_only)
        if shared["steps"] % shared["backtrack_every"] == 0:
            self._backtrack(probe, [w for w in everything if w.grad is not None])
        shared["steps"] += 1
        for group in self.param_groups:
            for w in group["params"]:
                if w.grad is not None:
                    velocity = self.state[w].setdefault("velocity", torch.zeros_like(w))
                    velocity.mul_(group["momentum"]).add_(w.grad)
                    velocity.add_(w, alpha=group["weight_decay"])
                    w.add_(velocity, alpha=-group["lr"] / (2 * shared["lipschitz"]))
        return probe.loss

    def _backtrack(self, probe: Probe, weights: list[Tensor]) -> None:
        shared = self.param_groups[0]
        gradients = [w.grad for w in weights if w.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients).item()
        shared["gradient_norm"] = 0.7 * (shared["gradient_norm"] or norm) + 0.3 * norm
        reach = GUARD * max(torch.nn.utils.get_total_norm(weights).item(), SMALLEST_NORM)
        lipschitz = max(shared["lipschitz"] / 2, shared["gradient_norm"] / (2 * reach), 1e-8)
        starts = [w.clone() for w in weights]
        for _ in range(MOST_DOUBLINGS):
            torch._foreach_add_(weights, gradients, alpha=-1 / (2 * lipschitz))
            trial = probe.again()
            torch._foreach_copy_(weights, starts)
            allowed = probe.loss.item() - norm**2 / (4 * lipschitz) + SLACK
            if math.isfinite(trial) and trial <= allowed:
                break
            lipschitz *= 2
        shared["lipschitz"] = lipschitz
