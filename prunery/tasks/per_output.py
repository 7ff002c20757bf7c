"""Classification and regression: each output has a head of its kind, and the losses add up."""

import math
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prunery.core.feed import Tensors
from prunery.models.network import Model, tensors_in
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.base import LabelLoss, Metric, Task
from prunery.tasks.classification import Logits, Multilabel, OneAgainstTheRest
from prunery.tasks.constants import MOST_CHANCE_VALUES
from prunery.tasks.head import Head, drift_loss
from prunery.tasks.regression import Values

HEADS: dict[str, type[Head]] = {
    "logits": Logits,
    "probabilities": Logits,
    "multilabel": Multilabel,
    "values": Values,
}


class PerOutput(Task):
    reads_one_token = True

    def __init__(self, outputs: Sequence[OutputSpec]) -> None:
        super().__init__(outputs)
        self.heads = {output.name: self.head_for(output) for output in outputs}

    def head_for(self, output: OutputSpec, class_weights: Tensor | None = None) -> Head:
        return HEADS.get(output.kind, Values)(output, class_weights)

    def label_loss(self, model: Model, balanced: Mapping[str, np.ndarray] | None) -> LabelLoss:
        weights = {} if balanced is None else self._balancing_weights(balanced)
        heads = [
            OneAgainstTheRest(output, weights.get(output.name), model.margin_loss)
            if model.margin_loss
            else self.head_for(output, weights.get(output.name))
            for output in self.outputs
        ]
        return lambda outputs, targets: _total(
            [
                head.label_loss(output, targets[head.spec.name])
                for head, output in zip(heads, tensors_in(outputs), strict=True)
                if head.spec.name in targets
            ]
        )

    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor | None:
        lessons = [
            head.distillation_loss(output, wanted, temperature)
            if head.spec.name in labelled
            else drift_loss(output, wanted)
            # A model may give extra outputs in training, which the teacher has no answer for.
            for head, output, wanted in zip(self.heads.values(), outputs, taught, strict=False)
            if output.is_floating_point() and output.shape == wanted.shape
        ]
        return _total(lessons) if lessons else None

    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        return self.heads[output.name].metrics(allowance, field)

    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Tensor) -> Tensor:
        return self.heads[name].answers(outputs[name], labels)

    def decisions(self, name: str, outputs: Mapping[str, Tensor], frames: Any) -> Tensor:
        return self.heads[name].decisions(outputs[name])

    def chance(self, metric: Metric, labels: np.ndarray) -> float | None:
        labels = labels.reshape(len(labels), -1)
        constant = self.heads[metric.output].constant_answer(labels)
        labels = labels[:: math.ceil(constant.size * len(labels) / MOST_CHANCE_VALUES)]
        rows = metric.rows(np.broadcast_to(constant, (len(labels), *constant.shape)), labels)
        if metric.statistic is not None:
            return float(metric.statistic(rows))
        # One class's recall is 0 or 1 for a constant answer, which says nothing about a model.
        return float(rows.mean()) if len(rows) == len(labels) else None

    def _balancing_weights(self, labels: Mapping[str, np.ndarray]) -> dict[str, Tensor]:
        weights = {
            name: torch.tensor(balance, dtype=torch.float32)
            for name, values in labels.items()
            if (balance := self.heads[name].balancing_weights(values)) is not None
        }
        if not weights:
            raise InputError(
                "training.class_weights needs classes, but this model predicts values. Remove it.",
                field="training.class_weights",
            )
        return weights


def _total(losses: list[Tensor]) -> Tensor:
    return losses[0] if len(losses) == 1 else torch.stack(losses).sum()
