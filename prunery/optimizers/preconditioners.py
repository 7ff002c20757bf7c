"""How `AdaptiveSGD` turns one tensor's gradient into a direction whose entries are about 1.

Each keeps its tensors in the optimizer's `state` for those weights. `steps` counts from 1.
"""

from typing import Any, Protocol

import torch
from torch import Tensor

State = dict[str, Any]

SQUARES_KEPT = 0.99
TINY = 1e-8

MOST_WHITENED_INPUTS = 640
MOST_WHITENING_MACS = 2**24
COVARIANCE_KEPT = 0.9
COVARIANCE_EVERY = 4
WHITEN_EVERY = 32
DAMPING = 1e-3
EARLY_DAMPING = 0.1
EARLY_STEPS = 16


class Preconditioner(Protocol):
    def observe(self, gradient: Tensor, state: State, steps: int) -> None:
        """Called at each step, before the other two."""

    def direction(self, gradient: Tensor, state: State, steps: int) -> Tensor:
        """The preconditioned gradient, without momentum."""

    def move(
        self, w: Tensor, gradient: Tensor, state: State, steps: int, size: float, momentum: float
    ) -> None:
        """Add the direction to the momentum, and move `w` by `size` times that."""


class Diagonal:
    """Divides each entry by its running root mean square, in one fused pass."""

    def observe(self, gradient: Tensor, state: State, steps: int) -> None:
        if "squares" not in state:
            state.update(velocity=torch.zeros_like(gradient), squares=torch.zeros_like(gradient))
        # The fused kernel ignores strides, and a checkpoint may have changed them.
        if state["squares"].stride() != gradient.stride():
            for name in ("velocity", "squares"):
                state[name] = torch.empty_like(gradient).copy_(state[name])

    def direction(self, gradient: Tensor, state: State, steps: int) -> Tensor:
        squares = state["squares"].lerp(gradient.square(), 1 - SQUARES_KEPT)
        return gradient / squares.div_(1 - SQUARES_KEPT**steps).sqrt_().add_(TINY)

    def move(
        self, w: Tensor, gradient: Tensor, state: State, steps: int, size: float, momentum: float
    ) -> None:
        torch._fused_adam_(
            [w],
            [gradient],
            [state["velocity"]],
            [state["squares"]],
            [],
            [torch.full((), steps, dtype=torch.float32, device=w.device)],
            lr=size,
            beta1=momentum,
            beta2=SQUARES_KEPT,
            weight_decay=0.0,
            eps=TINY,
            amsgrad=False,
            maximize=False,
        )


class Whitening:
    """Multiplies a layer's gradient G by the inverse square root of the running mean of G'G.

    Neighbouring pixels and channels are strongly correlated, so a plain gradient points almost
    wholly along a few directions. Whitening lets a narrow layer learn in all of them at once.
    """

    @staticmethod
    def is_cheap_for(w: Tensor) -> bool:
        """Only a kernel, being applied at every position, has work that dwarfs this."""
        inputs = w.shape[1:].numel()
        if w.ndim < 2 or not 1 < inputs <= MOST_WHITENED_INPUTS or w.element_size() < 4:
            return False
        return w.ndim > 2 or w.numel() * inputs <= MOST_WHITENING_MACS

    def observe(self, gradient: Tensor, state: State, steps: int) -> None:
        if "covariance" not in state:
            inputs = gradient.shape[1:].numel()
            state["covariance"] = gradient.new_zeros(inputs, inputs)
            state["velocity"] = gradient.new_zeros(len(gradient), inputs)
        early, first = steps < EARLY_STEPS, "whitener" not in state
        if first or early or steps % COVARIANCE_EVERY == 0:
            rows = gradient.flatten(1)
            state["covariance"].addmm_(rows.T, rows, beta=COVARIANCE_KEPT)
        if first or steps in (4, EARLY_STEPS) or steps % WHITEN_EVERY == 0:
            # A few gradients span few directions, and say little about the rest.
            state["whitener"] = _inverse_root(
                state["covariance"], EARLY_DAMPING if early else DAMPING
            )

    def direction(self, gradient: Tensor, state: State, steps: int) -> Tensor:
        whitened = _product(gradient.flatten(1), state["whitener"])
        root_mean_square = torch.linalg.vector_norm(whitened).mul_(whitened.numel() ** -0.5)
        return whitened.div_(root_mean_square.add_(TINY)).view(gradient.shape)

    def move(
        self, w: Tensor, gradient: Tensor, state: State, steps: int, size: float, momentum: float
    ) -> None:
        direction = self.direction(gradient, state, steps).flatten(1)
        state["velocity"].lerp_(direction, 1 - momentum)
        w.add_(direction.lerp_(state["velocity"], momentum).view(w.shape), alpha=-size)


def _inverse_root(covariance: Tensor, damping: float) -> Tensor:
    """Of the covariance scaled to a mean variance of 1, plus `damping` in every direction."""
    damped = (covariance / covariance.diagonal().mean()).nan_to_num_(0, 0, 0)
    # Damping first also spares the solver the exact zeros of dead inputs, on which it can fail.
    damped.diagonal().add_(damping)
    variances, axes = torch.linalg.eigh(damped)
    return _product(axes * variances.clamp_min(damping).rsqrt(), axes.T)


def _product(left: Tensor, right: Tensor) -> Tensor:
    """Given `out`, the product keeps its precision inside a user's autocast block."""
    return torch.mm(left, right, out=left.new_empty(len(left), right.shape[1]))
