"""The processes of one job, and the few messages that pass between them."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, distributed


@dataclass
class Team:
    group: Any
    is_in_a_step: bool = False
    """On rank 0: whether the others are training, and so would take an order for a gradient."""

    @property
    def rank(self) -> int:
        return distributed.get_rank(self.group)

    @property
    def size(self) -> int:
        return distributed.get_world_size(self.group)

    def order(self, *words: Any) -> tuple[Any, ...]:
        """Rank 0's words, on every rank."""
        message = [words]
        distributed.broadcast_object_list(message, 0, self.group, torch.device("cpu"))
        return message[0]

    def agreed(self, opinion: bool) -> bool:
        distributed.broadcast(flag := torch.tensor(int(opinion)), 0, self.group)
        return bool(flag)

    def dealt(self, parts: list[Any] | None) -> Any:
        """This rank's, of the parts that rank 0 holds."""
        distributed.scatter_object_list(own := [None], parts, 0, self.group)
        return own[0]

    def gathered(self, own: Any) -> list[Any]:
        distributed.all_gather_object(each := [None] * self.size, own, self.group)
        return each

    def copy(self, tensor: Tensor) -> None:
        """Makes it rank 0's."""
        distributed.broadcast(tensor, 0, self.group)

    def add_up(self, tensor: Tensor) -> None:
        distributed.all_reduce(tensor, group=self.group)

    def average(self, tensors: list[Tensor]) -> None:
        if tensors:
            self.add_up(flat := torch.cat(tensors) / self.size)
            torch._foreach_copy_(tensors, flat.split([len(each) for each in tensors]))

    def combine(self, share: float, loss: Tensor, weights: list[Tensor]) -> Tensor:
        """In one message. DistributedDataParallel would not cover a trial's loss, which has no
        backward pass."""
        used = loss.new_tensor([each.grad is not None for each in weights])
        grads = (torch.zeros_like(w) if w.grad is None else w.grad.to_dense() for w in weights)
        flat = share * torch.cat([each.flatten().float() for each in (loss.detach(), used, *grads)])
        self.add_up(flat)
        total, used, *sums = flat.split([1, len(weights), *map(Tensor.numel, weights)])
        for each, is_used, gradient in zip(weights, used.tolist(), sums, strict=True):
            each.grad = torch.empty_like(each).copy_(gradient.view(each.shape)) if is_used else None
        return total[0].clone()
