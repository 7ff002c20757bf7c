"""Mirror maps: how a step is taken, and how its length is measured."""

from dataclasses import dataclass
from typing import Protocol

import torch
from torch import Tensor

from prunery.spec.optimizers import MirrorSpokoinyOptions, check_options


class Geometry(Protocol):
    """The Bregman divergence V of a mirror map, on one tensor."""

    def descend(self, x: Tensor, gradient: Tensor, step: float) -> Tensor:
        """The w that minimises step * <gradient, w> + V(w, x)."""

    def divergence(self, w: Tensor, x: Tensor) -> Tensor:
        """V(w, x)."""


@dataclass(frozen=True)
class Euclidean:
    """V is half the squared distance: a plain gradient step."""

    def descend(self, x: Tensor, gradient: Tensor, step: float) -> Tensor:
        return x.add(gradient, alpha=-step)

    def divergence(self, w: Tensor, x: Tensor) -> Tensor:
        return (w - x).square_().sum() / 2


@dataclass(frozen=True)
class PNorm:
    """The mirror map is half the squared p-norm of each tensor."""

    p: float = MirrorSpokoinyOptions().p

    def __post_init__(self) -> None:
        check_options(MirrorSpokoinyOptions, p=self.p)

    def descend(self, x: Tensor, gradient: Tensor, step: float) -> Tensor:
        dual = _link(x.double(), self.p) - step * gradient
        return _link(dual, self.p / (self.p - 1)).to(x.dtype)

    def divergence(self, w: Tensor, x: Tensor) -> Tensor:
        # The terms nearly cancel, which single precision would not survive.
        w, x = w.double(), x.double()
        rise = (w.norm(self.p).square() - x.norm(self.p).square()) / 2
        return rise - (_link(x, self.p) * (w - x)).sum()


@dataclass(frozen=True)
class Entropy:
    """V is the Kullback-Leibler divergence. Each row must start positive and sum to 1."""

    def descend(self, x: Tensor, gradient: Tensor, step: float) -> Tensor:
        return torch.softmax(x.log() - step * gradient, dim=-1)

    def divergence(self, w: Tensor, x: Tensor) -> Tensor:
        w, x = w.double(), x.double()
        return (torch.xlogy(w, w) - torch.xlogy(w, x) - w + x).sum()


def _link(x: Tensor, p: float) -> Tensor:
    """The gradient of half the squared p-norm. The conjugate order's is its inverse."""
    norm = x.norm(p).clamp_min(torch.finfo(x.dtype).tiny)
    return (x.abs() / norm).pow_(p - 1).mul_(norm).copysign_(x)
