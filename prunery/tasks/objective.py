"""The training loss: labels, and the baseline as a teacher."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.core.evaluation import Objective
from prunery.core.feed import Batch, SplitFeed, Tensors
from prunery.core.workload import Workload
from prunery.models.network import Network, tensors_in
from prunery.tasks.base import LabelLoss, task_for
from prunery.tasks.teacher import Teacher, Teaching


def objective_for(work: Workload, teaching: Teaching | None = None) -> Objective | None:
    """None when the user's own loop trains."""
    if work.user.train_epoch or work.train is None:
        return None
    task, training = task_for(work.settings.task_name, work.preprocessing), work.settings.training
    balanced = None
    if training.class_weights and isinstance(work.train, SplitFeed):
        balanced = work.train.split.labels
    label_loss = work.user.loss or task.label_loss(work.model, balanced)
    if teaching is None or not training.distillation.weight:
        return TrainingLoss(label_loss)
    teacher = Teacher(teaching, work.train, work.accelerator)

    def lesson(outputs: Tensors, batch: Batch) -> Tensor | None:
        temperature = training.distillation.temperature
        return task.distillation_loss(outputs, teacher(batch), work.labelled, temperature)

    return TrainingLoss(label_loss, lesson, training.distillation.weight)


@dataclass(frozen=True)
class TrainingLoss:
    label_loss: LabelLoss
    lesson: Callable[[Tensors, Batch], Tensor | None] = lambda outputs, batch: None
    weight: float = 0.0
    """The lesson's share."""

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        outputs = _in_full_precision(network.call_body(*batch.inputs))
        # Only the network runs in mixed precision: some losses refuse to.
        with torch.autocast(batch.inputs[0].device.type, enabled=False):
            loss = self.label_loss(outputs, batch.targets)
            lesson = self.lesson(tensors_in(outputs), batch)
        return loss if lesson is None else (1 - self.weight) * loss + self.weight * lesson


def _in_full_precision(outputs: Any) -> Any:
    def widened(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.is_floating_point() else tensor

    if isinstance(outputs, Tensor):
        return widened(outputs)
    return pytree.tree_map_only(Tensor, widened, outputs)
