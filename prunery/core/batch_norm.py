"""Estimate batch-norm statistics afresh."""

from collections.abc import Iterable

from torch import Tensor
from torch.nn.modules.batchnorm import _BatchNorm

from prunery.core.isolation import without_side_effects
from prunery.models.network import Network


def batch_norms(network: Network) -> list[_BatchNorm]:
    return [module for module in network.modules() if isinstance(module, _BatchNorm)]


def reestimate_batch_norms(network: Network, batches: Iterable[tuple[Tensor, ...]]) -> None:
    """Set every running mean and variance to its average over the batches, with dropout off."""
    norms = {m: m.momentum for m in batch_norms(network.eval())}
    seen = 0
    for inputs in batches if norms else ():
        if (samples := len(inputs[0])) > 1:
            seen += samples
            for norm in norms:
                norm.train().momentum = samples / seen
            with without_side_effects(inputs[0].device):
                network(*inputs)
    for norm, momentum in norms.items():
        norm.eval().momentum = momentum
