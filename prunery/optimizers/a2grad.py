"""A2Grad: adaptive and accelerated stochastic gradient (Deng, Cheng and Lan, arXiv:1810.00553)."""

from typing import Any, Literal, get_args

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from prunery.optimizers.probe import Closure
from prunery.spec.optimizers import ExponentialA2GradOptions, check_options

Weighting = Literal["uniform", "incremental", "exponential"]
USUAL = ExponentialA2GradOptions()


class A2Grad(Optimizer):
    """Takes gradients at a point y between the iterate x and the iterates' average.

    After a step the parameters hold y, but the model to score is the average: call `eval()`
    first, and `train()` before the next gradient. A step with a closure calls `train()` itself.
    The noise estimate is summed over each tensor.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        weighting: Weighting = "uniform",
        beta: float = USUAL.beta,
        lipschitz: float = USUAL.lipschitz,
        rho: float = USUAL.rho,
        weight_decay: float = 0.0,
    ) -> None:
        if weighting not in get_args(Weighting):
            raise ValueError(f"weighting must be one of {get_args(Weighting)}, not {weighting!r}.")
        check_options(ExponentialA2GradOptions, beta=beta, lipschitz=lipschitz, rho=rho)
        defaults = {
            "weighting": weighting,
            "beta": beta,
            "lipschitz": lipschitz,
            "rho": rho,
            "weight_decay": weight_decay,
        }
        super().__init__(params, defaults)

    @property
    def step_size(self) -> float:
        """The iterate's last step as a learning rate, averaged over the tensors."""
        steps = [state["step_size"] for state in self.state.values()]
        return sum(steps) / max(1, len(steps))

    @torch.no_grad()
    def eval(self) -> None:
        """Put the average, which is the method's answer, into the parameters."""
        for weights, state in self.state.items():
            weights.copy_(state["average"])

    @torch.no_grad()
    def train(self) -> None:
        """Put the point for the next gradient into the parameters."""
        for weights, state in self.state.items():
            torch.lerp(state["average"], state["iterate"], 2 / (state["k"] + 2), out=weights)

    @torch.no_grad()
    def step(self, closure: Closure | None = None) -> Tensor | None:  # type: ignore[override]
        loss = None
        if closure is not None:
            self.train()
            with torch.enable_grad():
                loss = closure()
        for group in self.param_groups:
            for weights in group["params"]:
                if weights.grad is not None:
                    self._update(weights, weights.grad.to_dense(), group)
        self.train()
        return loss

    def _update(self, y: Tensor, gradient: Tensor, group: dict[str, Any]) -> None:
        state = self.state[y]
        if not state:
            state.update(k=0, v=0.0, u=0.0, iterate=y.clone(), average=y.clone())
            state["mean_gradient"] = torch.zeros_like(y)
        if group["weight_decay"]:
            gradient = gradient.add(y, alpha=group["weight_decay"])

        k = state["k"]
        state["mean_gradient"].lerp_(gradient, 1 / (k + 1))
        noise = (gradient - state["mean_gradient"]).square_().sum().item()
        gamma = 2 * group["lipschitz"] / (k + 1)
        state["step_size"] = 1 / (gamma + group["beta"] * _noise_scale(state, group, noise))
        state["iterate"].add_(gradient, alpha=-state["step_size"])
        state["average"].lerp_(state["iterate"], 2 / (k + 2))
        state["k"] = k + 1


def _noise_scale(state: dict[str, Any], group: dict[str, Any], noise: float) -> float:
    """Takes in this step's squared deviation from the mean gradient, and returns h."""
    k = state["k"]
    if group["weighting"] == "exponential":
        state["u"] = group["rho"] * state["u"] + (1 - group["rho"]) * noise
        state["v"] = max(state["v"], state["u"])
        return ((k + 1) * state["v"]) ** 0.5
    kept = (k / (k + 1)) ** 2 if group["weighting"] == "incremental" else 1.0
    state["v"] = kept * state["v"] + noise
    return state["v"] ** 0.5
