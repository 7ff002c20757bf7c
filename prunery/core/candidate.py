"""A model on its way to being compressed."""

from copy import deepcopy
from dataclasses import dataclass, replace
from typing import Self

import torch

from prunery.models.copying import moved
from prunery.models.network import Network
from prunery.spec.cuts import Cut
from prunery.spec.preprocessing import Preprocessing


@dataclass(frozen=True)
class Candidate:
    """A network, the preprocessing that feeds it and the cuts that made it."""

    network: Network
    preprocessing: Preprocessing
    cuts: tuple[Cut, ...] = ()

    @property
    def rate(self) -> float:
        return self.cuts[-1].rate if self.cuts else 0.0

    def copy(self) -> Self:
        return replace(self, network=deepcopy(self.network))

    @property
    def parameters(self) -> int:
        return sum(weights.numel() for weights in self.network.parameters())


def cpu_copy(network: Network) -> Network:
    moved(copy := deepcopy(network).eval(), torch.device("cpu"))
    copy.zero_grad()
    for tensor in (*copy.parameters(), *copy.buffers()):
        # With one channel, a channels-last tensor also counts as contiguous.
        if tensor.ndim > 3 or not tensor.is_contiguous():
            tensor.data = tensor.data.clone(memory_format=torch.contiguous_format)
    return copy
