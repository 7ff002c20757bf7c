"""How far a change moves a model's outputs: the unit in which all harms are given."""

from collections.abc import Sequence

import torch
from torch import Tensor

from prunery.core.feed import Tensors
from prunery.models.network import Network


def outputs_of(network: Network, inputs: Tensors) -> list[Tensor]:
    given = network(*(tensor.clone() for tensor in inputs))
    return [
        torch.atleast_1d(each).float().nan_to_num(0, 0, 0)
        for each in given
        if each.is_floating_point()
    ]


def drift(before: Sequence[Tensor], after: Sequence[Tensor]) -> float:
    """As a share of each output's variance. A change that every sample shares is soon undone."""
    total = 0.0
    for old, new in zip(before, after, strict=True):
        change = new - old
        own = change - change.mean(0) if len(change) > 1 else change
        spread = old.var() if old.numel() > 1 else old.square().sum()
        total += float(own.square().mean() / spread.clamp(min=1e-24))
    return total
