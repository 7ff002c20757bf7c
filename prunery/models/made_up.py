"""Inputs for a model whose data is not at hand."""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

from prunery.spec.preprocessing import InputSpec


def made_up(
    specs: Sequence[InputSpec], shapes: Iterable[Sequence[int]], device: str = "cpu"
) -> list[Tensor]:
    """Seeded. Integers are 0 or 1, which suit any embedding, and mostly 1, which suits a mask."""
    generator, inputs = torch.Generator().manual_seed(0), []
    for spec, shape in zip(specs, shapes, strict=True):
        dtype, values = (
            getattr(torch, spec.dtype),
            torch.rand(shape, generator=generator, device=device),
        )
        inputs.append((values if dtype.is_floating_point else values < 0.9).to(dtype))
    return inputs
