"""The training loss: labels, and the baseline as a teacher."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.models.network import Network, tensors_in
from prunery.spec.settings import Distillation
from prunery.trainer.feed import Batch
from prunery.trainer.tasks.outputs import Head, drift_loss

LabelLoss = Callable[[Any, Any], Tensor]
"""From the model's outputs, in their own structure, and a batch's targets."""


def loss_of_heads(heads: Sequence[Head]) -> LabelLoss:
    """The sum of each labelled output's own loss."""

    def loss(outputs: Any, targets: dict[str, Tensor]) -> Tensor:
        return _total(
            [
                head.label_loss(output, targets[head.spec.name])
                for head, output in zip(heads, tensors_in(outputs), strict=True)
                if head.spec.name in targets
            ]
        )

    return loss


@dataclass(frozen=True)
class DistillingObjective:
    label_loss: LabelLoss
    heads: Sequence[Head]
    labelled: Collection[str]
    distillation: Distillation
    teacher: Callable[[Batch], Sequence[Tensor]] | None

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        outputs = _in_full_precision(network.call_body(*batch.inputs))
        # Only the network runs in mixed precision: some losses refuse to.
        with torch.autocast(batch.inputs[0].device.type, enabled=False):
            return self._loss(outputs, batch)

    def _loss(self, outputs: Any, batch: Batch) -> Tensor:
        loss = self.label_loss(outputs, batch.targets)
        weight, temperature = self.distillation.weight, self.distillation.temperature
        if self.teacher is None or not weight:
            return loss
        # A model may give extra outputs in training, which the teacher has no answer for.
        triples = zip(self.heads, tensors_in(outputs), self.teacher(batch), strict=False)
        lessons = [
            head.distillation_loss(output, taught, temperature)
            if head.spec.name in self.labelled
            else drift_loss(output, taught)
            for head, output, taught in triples
            if output.is_floating_point() and output.shape == taught.shape
        ]
        return (1 - weight) * loss + weight * _total(lessons) if lessons else loss


def _total(losses: list[Tensor]) -> Tensor:
    return losses[0] if len(losses) == 1 else torch.stack(losses).sum()


def _in_full_precision(outputs: Any) -> Any:
    def widened(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.is_floating_point() else tensor

    if isinstance(outputs, Tensor):
        return widened(outputs)
    return pytree.tree_map_only(Tensor, widened, outputs)
