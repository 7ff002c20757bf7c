"""What travels between the server and a client: one flat vector of weights."""

import torch
from torch import Tensor, nn

from prunery.tuning.base import can_be_averaged


class SharedWeights:
    """The part of a network that training changes and that can be averaged.

    That is its trainable parameters and its real-valued buffers, such as batch-norm statistics.
    """

    def __init__(self, network: nn.Module) -> None:
        self._tensors: list[Tensor] = [w for w in network.parameters() if w.requires_grad]
        self._local: list[tuple[Tensor, Tensor]] = []
        for buffer in network.buffers():
            if can_be_averaged(buffer):
                self._tensors.append(buffer)
            else:
                self._local.append((buffer, buffer.clone()))
        self._sizes = [tensor.numel() for tensor in self._tensors]

    @property
    def bytes(self) -> int:
        return sum(tensor.nbytes for tensor in self._tensors)

    def read(self) -> Tensor:
        return torch.cat([tensor.detach().flatten() for tensor in self._tensors])

    @torch.no_grad()
    def write(self, weights: Tensor) -> None:
        """Also resets the other buffers, so that no counter passes from one client to the next."""
        for tensor, values in zip(self._tensors, weights.split(self._sizes), strict=True):
            tensor.copy_(values.view(tensor.shape))
        for buffer, original in self._local:
            buffer.copy_(original)
