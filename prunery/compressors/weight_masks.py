"""NNCF's sparsity masks, held by the layers whose weights they mask.

NNCF applies masks from a hook on the root module, which slows every operator and is bypassed
when a user's own loop calls the body. As parametrizations, they apply wherever a weight is read.
"""

from collections.abc import Iterator, Mapping
from typing import Self

import torch
from nncf.torch.function_hook.pruning.magnitude.modules import UnstructuredPruningMask
from nncf.torch.function_hook.pruning.rb.modules import apply_rb_binary_mask
from torch import Tensor, nn
from torch.nn.utils import parametrize

from prunery.models.unwrapping import store_parametrized


class Gates(nn.Module):
    """NNCF's regularization-based mask: a gate for each weight, drawn at random while training.

    NNCF's own module needs an optimizer with a far larger step for the gates than for the weights.
    Here a gate's logit is `score / unit`, with `unit` of the weights' size, so one step suits both.
    """

    unit: Tensor

    def __init__(self, shape: torch.Size, rate: float, peers: list["Gates"]) -> None:
        """`peers` is shared by all the gates of one network, of which `rate` are to be shut."""
        super().__init__()
        self.score = nn.Parameter(torch.ones(shape))
        self.register_buffer("unit", torch.ones(()))
        self.rate = rate
        self.peers = peers
        peers.append(self)

    @property
    def logits(self) -> Tensor:
        return self.score / self.unit

    def forward(self, weight: Tensor) -> Tensor:
        return apply_rb_binary_mask(weight, self.logits, self.training)

    def train(self, mode: bool = True) -> Self:
        if not mode and self is self.peers[0]:
            self._shut_exactly_the_rate()
        return super().train(mode)

    @torch.no_grad()
    def _shut_exactly_the_rate(self) -> None:
        """The penalty holds the rate only roughly, and a model must not pass by being denser."""
        logits = torch.cat([gates.logits.flatten() for gates in self.peers])
        shut = max(1, round(self.rate * len(logits)))
        if int((logits.sigmoid() <= 0.5).sum()) != shut:
            last_shut = logits.kthvalue(shut).values
            for gates in self.peers:
                gates.score.sub_(last_shut * gates.unit)


def attach(body: nn.Module, masks: Mapping[str, nn.Module]) -> None:
    """Mask the named parameters, in every layer that shares one."""
    by_weight = {body.get_parameter(name): mask for name, mask in masks.items()}
    # All of them first: registering one of the gates looks at every other.
    by_weight = {weight: mask.to(weight.device) for weight, mask in by_weight.items()}
    for layer in list(body.modules()):
        for name, weight in list(layer.named_parameters(recurse=False)):
            if (mask := by_weight.get(weight)) is not None:
                parametrize.register_parametrization(layer, name, mask)


def masked_weights(body: nn.Module) -> Iterator[tuple[nn.Module, str]]:
    """Each layer that has one of these masks, with the weight's name."""
    for layer in list(body.modules()):
        if parametrize.is_parametrized(layer):
            for name, steps in list(layer.get_submodule("parametrizations").named_children()):
                if isinstance(next(steps.children()), Gates | UnstructuredPruningMask):
                    yield layer, name


def write_zeros(body: nn.Module) -> None:
    """Replace the masks by zeros in the weights, and give the layers their own classes back."""
    for layer, name in masked_weights(body.eval()):
        store_parametrized(layer, name)
