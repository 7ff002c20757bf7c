"""The training loss: labels, and the baseline as a teacher."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils import _pytree as pytree

from prunery.core.evaluation import Objective
from prunery.core.feed import Batch, SplitFeed, Tensors
from prunery.core.team import Team
from prunery.core.workload import Workload
from prunery.models.network import Network, tensors_in
from prunery.spec.text import TokenizerSteps
from prunery.tasks.base import LabelLoss, task_for
from prunery.tasks.constants import (
    CHEAP_TEACHER_MACS,
    FEATURE_WEIGHT,
    OVERHEAD_MACS,
    VARIED_COPIES,
    VARIED_SHARE,
)
from prunery.tasks.features import Feature, feature_loss, tapped
from prunery.tasks.head import drift_loss
from prunery.tasks.teacher import Teacher
from prunery.tasks.variation import Variation, variation_for


def objective_for(
    work: Workload, teacher: Teacher | None = None, feature: Feature | None = None
) -> Objective | None:
    """None when the user's own loop trains, or when there is neither a teacher nor a label."""
    if work.user.train_epoch or work.train is None:
        return None
    task, training = task_for(work.settings.task_name, work.preprocessing), work.settings.training
    balanced, label_loss = None, work.user.loss
    if training.class_weights and isinstance(work.train, SplitFeed):
        balanced = work.train.split.labels
    if label_loss is None and work.learns_labels:
        label_loss = task.label_loss(work.model, balanced)
    if teacher is None or not training.distillation.weight:
        return None if label_loss is None else LabelObjective(label_loss)
    is_augmented = isinstance(work.train, SplitFeed) and work.train.split.features.augments
    is_cheap = work.macs(teacher.baseline) <= CHEAP_TEACHER_MACS
    runs_anyway = feature is not None or task.has_rich_outputs or is_cheap
    varies = runs_anyway and not (is_augmented or training.federated or teacher.reads_its_own)
    return DistillingObjective(
        label_loss,
        partial(
            task.distillation_loss,
            labelled=work.taught,
            temperature=training.distillation.temperature,
        ),
        training.distillation.weight,
        teacher,
        feature,
        variation_for(work.preprocessing) if varies else None,
        VARIED_COPIES if work.macs(teacher.baseline) <= OVERHEAD_MACS else 0,
        isinstance(work.preprocessing.text, TokenizerSteps) and task.reads_one_token,
    )


@dataclass(frozen=True)
class LabelObjective:
    label_loss: LabelLoss

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        outputs = _in_full_precision(network.call_body(*batch.inputs))
        with _unmixed(batch):
            return self.label_loss(outputs, batch.targets)


@dataclass(frozen=True)
class DistillingObjective:
    label_loss: LabelLoss | None
    lesson: Callable[[Tensors, Tensors], Tensor | None]
    weight: float
    """The teacher's share of the loss."""
    teacher: Teacher
    feature: Feature | None
    variation: Variation | None
    copies: int = 0
    """Varied ones that join every batch. With none, some whole batches are varied instead."""
    reads_one_token: bool = False
    """Then the features of all the others would drown out the outputs."""

    def prepare(self, team: Team) -> None:
        if self.feature is None and not (self.variation and self.copies):
            self.teacher.stored(team)

    def __call__(self, network: Network, batch: Batch) -> Tensor:
        feature, vary, is_varied, count = self.feature, self.variation, False, len(batch)
        if vary is not None and self.copies:
            each = zip(batch.inputs, *(vary(batch.inputs) for _ in range(self.copies)), strict=True)
            batch = replace(batch, inputs=tuple(map(torch.cat, each)), rows=None)
        elif vary is not None and (is_varied := float(torch.rand(())) < VARIED_SHARE):
            batch = replace(batch, inputs=vary(batch.inputs), rows=None)
        with tapped(network.body, feature.own if feature else None) as own:
            outputs = _in_full_precision(network.call_body(*batch.inputs))
        with _unmixed(batch):
            with tapped(
                self.teacher.baseline.network.body, feature.taught if feature else None
            ) as taught:
                answers = self.teacher(batch, live=feature is not None)
            lesson = self.lesson(tensors_in(outputs), answers)
            inner = feature_loss(feature, own[0], taught[0]) if feature and own and taught else 0
            if feature and self.reads_one_token:
                inner = inner + FEATURE_WEIGHT * drift_loss(tensors_in(outputs)[0], answers[0])
            if lesson is not None and (is_varied or not (self.label_loss and batch.is_labelled)):
                return lesson + inner
            assert self.label_loss is not None
            if len(batch) > count:
                outputs = pytree.tree_map_only(Tensor, lambda y: y[:count], outputs)
            loss = self.label_loss(outputs, batch.targets)
            return inner + (
                loss if lesson is None else (1 - self.weight) * loss + self.weight * lesson
            )


def _unmixed(batch: Batch) -> torch.autocast:
    """Only the network runs in mixed precision: some losses refuse to."""
    return torch.autocast(batch.inputs[0].device.type, enabled=False)


def _in_full_precision(outputs: Any) -> Any:
    def widened(tensor: Tensor) -> Tensor:
        return tensor.float() if tensor.is_floating_point() else tensor

    if isinstance(outputs, Tensor):
        return widened(outputs)
    return pytree.tree_map_only(Tensor, widened, outputs)
