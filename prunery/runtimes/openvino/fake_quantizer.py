"""Rounds a tensor as INT8 inference will, and lets gradients through."""

from typing import Any

import torch
from torch import Tensor, nn


class FakeQuantizer(nn.Module):
    """Rounds to multiples of `step`, from `lowest` to `highest` steps, of an 8-bit type.

    It stands in for NNCF's own quantizer, which compiles a C++ extension when it is first called
    and learns its range, at a scale that suits no optimizer with a single step size.
    """

    step: Tensor
    lowest: Tensor
    highest: Tensor
    zero_point: Tensor
    kept: Tensor | None

    def __init__(self, step: Tensor, lowest: Tensor, highest: Tensor, kept: Tensor | None) -> None:
        """`kept` is False where a sparse weight must stay zero."""
        super().__init__()
        signed = bool(lowest.min() >= -128 and highest.max() <= 127)
        self.limits = (-128, 127) if signed else (0, 255)
        self.is_narrower = bool((highest - lowest < 255).any())
        self.axis = max(range(step.ndim), key=step.size) if step.numel() > 1 else None
        self.register_buffer("step", step)
        self.register_buffer("lowest", lowest)
        self.register_buffer("highest", highest)
        self.register_buffer("zero_point", (0 * lowest if signed else -lowest).flatten().int())
        self.register_buffer("kept", kept)

    def forward(self, x: Tensor) -> Tensor:
        # NNCF's hooks would otherwise inspect each operation in here, at a cost.
        with torch._C.DisableTorchFunction():
            if self.kept is not None:
                x = x * self.kept
            if torch.jit.is_tracing():
                return self._as_openvino_knows_it(x)
            return _RoundThrough.apply(x.float(), self.step, self.lowest, self.highest)

    def _as_openvino_knows_it(self, x: Tensor) -> Tensor:
        if self.is_narrower:
            x = x.clamp(self.lowest * self.step, self.highest * self.step)
        if self.axis is None:
            step, zero_point = float(self.step), int(self.zero_point)
            return torch.fake_quantize_per_tensor_affine(x, step, zero_point, *self.limits)
        return torch.fake_quantize_per_channel_affine(
            x, self.step.flatten(), self.zero_point, self.axis, *self.limits
        )


class _RoundThrough(torch.autograd.Function):
    """The straight-through estimator, from vectorised operators. torch's own has none on a CPU."""

    @staticmethod
    def forward(context: Any, x: Tensor, step: Tensor, lowest: Tensor, highest: Tensor) -> Tensor:
        rounded = (x / step).round_()
        clamped = rounded.clamp(lowest, highest)
        if context.needs_input_grad[0]:
            context.save_for_backward(rounded.eq_(clamped))
        return clamped.mul_(step)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None, None]:
        (in_range,) = context.saved_tensors
        return gradient * in_range, None, None, None
