"""The default optimizer: backtracking for L, with preconditioning, momentum and a guard."""

import math
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.optim.optimizer import Optimizer, ParamsT

from prunery.optimizers.preconditioners import Diagonal, Preconditioner, State, Whitening
from prunery.optimizers.probe import Closure, Probe, required
from prunery.spec.optimizers import AdaptiveSgdOptions, check_options

USUAL = AdaptiveSgdOptions()
# Momentum spreads each gradient's push over many steps, so it can be longer than a lone step.
STRIDE = 4.0
EARLY_SEARCHES = (1, 4, 16)
MOST_DOUBLINGS = 40
# The share of the loss by which a trial may miss. It also covers bf16's rounding.
SLACK = 0.002
VECTOR_SCALE = 0.1
GUARD_PER_STEP = 0.02
WIDEST_GUARD = 0.5
SMALLEST_SIZE = 0.3
SIZE_OF_ZEROS = 0.1

DIAGONAL, WHITENING = Diagonal(), Whitening()


@dataclass(slots=True)
class Part:
    """One tensor's share of a step."""

    weights: Tensor
    gradient: Tensor
    """With weight decay, and laid out like the weights."""
    preconditioner: Preconditioner
    state: State
    group: dict[str, Any]


class AdaptiveSGD(Optimizer):
    """Momentum SGD that needs no learning rate.

    Every `backtrack_every` steps it halves L, then doubles it until a step of 1 / 2L along the
    preconditioned gradient lowers the same batch's loss enough. A guard keeps each tensor's
    step below a share of its weights' first size. That share starts small and grows.

    Each group's `lr` starts at 1 and multiplies the step, so that torch's schedulers anneal it.
    `whiten` is whether to whiten small layers' gradients. None does so in convolutional networks.
    """

    def __init__(
        self,
        params: ParamsT,
        *,
        momentum: float = USUAL.momentum,
        backtrack_every: int = USUAL.backtrack_every,
        whiten: bool | None = None,
        weight_decay: float = 0.0,
    ) -> None:
        check_options(AdaptiveSgdOptions, momentum=momentum, backtrack_every=backtrack_every)
        super().__init__(params, {"lr": 1.0, "momentum": momentum, "weight_decay": weight_decay})
        if whiten is None:
            whiten = any(w.ndim > 2 for group in self.param_groups for w in group["params"])
        # What all groups share lives in the first, so that `state_dict` holds it.
        self.param_groups[0].update(
            backtrack_every=backtrack_every,
            whiten=whiten,
            steps=0,
            lipschitz=None,
            smoothed_lipschitz=None,
            step_size=0.0,
        )

    @property
    def lipschitz(self) -> float | None:
        """The last L that was accepted, in the preconditioner's metric."""
        return self.param_groups[0]["lipschitz"]

    @property
    def step_size(self) -> float:
        """The last step, averaged over the tensors. It compares with Adam's learning rate."""
        return self.param_groups[0]["step_size"]

    @torch.no_grad()
    def step(  # type: ignore[override]
        self, closure: Closure | None = None, loss_only: Closure | None = None
    ) -> Tensor:
        """Take one step, or none if the loss is not finite. Returns the loss before it.

        `loss_only`, which computes the same loss with no backward pass, makes trials cheaper.
        """
        everything = [w for group in self.param_groups for w in group["params"]]
        probe = Probe(everything, required(closure, self), loss_only)
        loss, parts = probe.loss.item(), self._parts()
        if not parts or not math.isfinite(loss):
            return probe.loss

        shared = self.param_groups[0]
        steps = shared["steps"] = shared["steps"] + 1
        for part in parts:
            part.preconditioner.observe(part.gradient, part.state, steps)
        due = steps in EARLY_SEARCHES or steps % shared["backtrack_every"] == 0
        # A loss that is all rounding error fails every trial, and L would grow without end.
        precision = torch.promote_types(probe.loss.dtype, torch.float32)
        if self.lipschitz is None or (due and abs(loss) > 100 * torch.finfo(precision).eps):
            self._backtrack(probe, loss, parts)
        if self.lipschitz is not None:
            self._move(parts)
        return probe.loss

    def _parts(self) -> list[Part]:
        parts = []
        for group in self.param_groups:
            for w in group["params"]:
                if (gradient := w.grad) is None or not w.numel():
                    continue
                if gradient.is_sparse or gradient.stride() != w.stride():
                    gradient = torch.empty_like(w).copy_(gradient.to_dense())
                if group["weight_decay"]:
                    gradient = gradient.add(w, alpha=group["weight_decay"])
                if not (state := self.state[w]):
                    whitened = self.param_groups[0]["whiten"] and Whitening.is_cheap_for(w)
                    state.update(_units_of(w), whitened=whitened)
                preconditioner = WHITENING if state["whitened"] else DIAGONAL
                parts.append(Part(w, gradient, preconditioner, state, group))
        return parts

    def _backtrack(self, probe: Probe, loss: float, parts: list[Part]) -> None:
        shared = self.param_groups[0]
        weights = [part.weights for part in parts]
        directions = [
            part.preconditioner.direction(part.gradient, part.state, shared["steps"])
            * part.state["scale"]
            for part in parts
        ]
        slope = float(sum((d * w.grad).sum() for d, w in zip(directions, weights, strict=True)))
        if not 0 < slope < math.inf:
            return

        # At a lower L the guard would set every tensor's step, so L could only collapse.
        longest = WIDEST_GUARD * max(part.state["size"] / part.state["scale"] for part in parts)
        lipschitz = max((self.lipschitz or 0) / 2, 1 / (2 * longest))
        starts = [w.clone() for w in weights]
        for _ in range(MOST_DOUBLINGS):
            required_fall = slope / (4 * lipschitz)
            # A positive loss is taken to stay positive, which spares the hopeless trials.
            if not 0 < loss < required_fall:
                torch._foreach_add_(weights, directions, alpha=-1 / (2 * lipschitz))
                try:
                    trial = probe.again()
                finally:
                    torch._foreach_copy_(weights, starts)
                if math.isfinite(trial) and trial <= loss - required_fall + SLACK * abs(loss):
                    break
            lipschitz *= 2
        else:
            return
        # One batch's L is rough, so the step follows a running geometric mean.
        smoothed = math.sqrt(lipschitz * (shared["smoothed_lipschitz"] or lipschitz))
        shared.update(lipschitz=lipschitz, smoothed_lipschitz=smoothed)

    def _move(self, parts: list[Part]) -> None:
        shared = self.param_groups[0]
        step = STRIDE / (2 * shared["smoothed_lipschitz"])
        guard = min(GUARD_PER_STEP * shared["steps"], WIDEST_GUARD)
        total = 0.0
        for part in parts:
            state, group = part.state, part.group
            size = group["lr"] * min(step * state["scale"], guard * state["size"])
            part.preconditioner.move(
                part.weights, part.gradient, state, shared["steps"], size, group["momentum"]
            )
            total += size
        shared["step_size"] = total / len(parts)


def _units_of(w: Tensor) -> dict[str, float]:
    """A tensor's share of the step, and its size for the guard.

    A layer with n inputs gets 1 / sqrt(n), the scale of its weights. The size is the root mean
    square at the start: one that followed the weights would let them grow without bound.
    """
    size = torch.linalg.vector_norm(w).item() / w.numel() ** 0.5
    if w.ndim < 2:
        return {"scale": VECTOR_SCALE, "size": max(size, VECTOR_SCALE)}
    scale = w.shape[1:].numel() ** -0.5
    # Weights that start at zero have no size to go by. A larger one overfits sparse features.
    return {"scale": scale, "size": max(size, SMALLEST_SIZE * scale) if size else SIZE_OF_ZEROS}
