"""Outputs that score classes: their loss against labels, and against a teacher."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.inference.logits import logits_by_position
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import IGNORED, IGNORED_IN_MASKS, OutputSpec
from prunery.tasks.base import Metric, chosen_class
from prunery.tasks.class_metrics import class_metrics, is_a_class, is_scored, multilabel_metrics
from prunery.tasks.head import Head, soft_target_loss


class Logits(Head):
    """Class scores, for a sample or for each of its positions. Two classes may share one."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        logits = self.answers(output, labels)
        return self._cross_entropy(logits.flatten(0, 1), labels.reshape(-1))

    def _cross_entropy(self, logits: Tensor, labels: Tensor) -> Tensor:
        weights = None if self._class_weights is None else self._class_weights.to(logits.device)
        labels = labels.long()
        scored = is_a_class(labels, logits.shape[1])
        total = F.cross_entropy(logits, labels.where(scored, IGNORED), weights, reduction="sum")
        # Dividing by the batch's own weights, as torch's mean does, would undo the balance.
        return total / scored.sum().clamp_min(1)

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        own, taught = (self._classes_second(each) for each in (output, teacher))
        # After a softmax there is no temperature to choose.
        return soft_target_loss(
            own, taught, 1 if self.spec.kind == "probabilities" else temperature
        )

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        """Logits as (samples, positions, classes)."""
        logits = self.by_position(output)
        if logits.shape[:2].numel() != labels.numel():
            raise self._misfit(output, labels)
        self._check_labels(labels, logits.shape[2], is_a_map=logits.shape[1] > 1)
        return logits

    def _check_labels(self, labels: Tensor, classes: int, is_a_map: bool) -> None:
        labels = labels.long()
        ignored = {IGNORED, *((-1, IGNORED_IN_MASKS) if is_a_map else ())}
        others = labels[~is_a_class(labels, classes)]
        if odd := sorted(set(others.unique().tolist() if len(others) else ()) - ignored):
            raise InputError(
                f"The labels include {odd[0]}, but the classes of the output '{self.spec.name}' "
                f"are 0 to {classes - 1}. Number them from 0, and give {IGNORED} to what is not "
                "scored.",
                code="unknown_label",
                field="model.outputs",
            )

    def metrics(self, allowance: Allowance, field: str) -> dict[str, Metric]:
        chosen = chosen_class(allowance, self.spec.classes or [], field) or 0
        return class_metrics(self.spec.name, chosen, allowance.top)

    def decisions(self, output: Tensor) -> Tensor:
        return self.by_position(output).argmax(2).int()

    def constant_answer(self, labels: np.ndarray) -> np.ndarray:
        classes = len(self.spec.classes or ())
        known = labels[is_a_class(labels, classes)].astype(int)
        shares = np.bincount(known, minlength=classes) / len(known)
        return np.broadcast_to(shares, (labels.shape[1], classes))

    def balancing_weights(self, labels: np.ndarray) -> np.ndarray:
        counts = np.bincount(labels.ravel(), minlength=len(self.spec.classes or ()))
        return labels.size / (np.count_nonzero(counts) * counts.clip(min=1))

    def by_position(self, output: Tensor) -> Tensor:
        return logits_by_position(self.spec, output, torch)

    def _classes_second(self, output: Tensor) -> Tensor:
        return self.by_position(output).flatten(0, 1)


class OneAgainstTheRest(Logits):
    """Each class's score is a margin of its own: positive for its members, else negative."""

    def __init__(
        self, spec: OutputSpec, class_weights: Tensor | None, loss: Callable[[Tensor], Tensor]
    ) -> None:
        super().__init__(spec, class_weights)
        self._loss = loss

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        losses = self._loss(output * (2 * F.one_hot(labels, output.shape[1]) - 1)).sum(dim=1)
        if self._class_weights is not None:
            losses = losses * self._class_weights.to(labels.device)[labels]
        return losses.mean()


class Multilabel(Head):
    """One logit for each label. The class weights are those of each label's positives."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        weights = None if self._class_weights is None else self._class_weights.to(output.device)
        logits = self._shaped_like(output, labels)
        scored = is_scored(labels)
        losses = F.binary_cross_entropy_with_logits(
            logits, labels.float() * scored, scored.float(), reduction="sum", pos_weight=weights
        )
        return losses / scored.sum().clamp_min(1)

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        return F.binary_cross_entropy_with_logits(output, teacher.sigmoid())

    def metrics(self, allowance: Allowance, field: str) -> dict[str, Metric]:
        chosen = chosen_class(allowance, self.spec.classes or self.spec.columns or [], field)
        return multilabel_metrics(self.spec.name, chosen or 0)

    def decisions(self, output: Tensor) -> Tensor:
        return output > 0

    def constant_answer(self, labels: np.ndarray) -> np.ndarray:
        return labels.mean(axis=0) - 0.5

    def balancing_weights(self, labels: np.ndarray) -> np.ndarray:
        positives = labels.sum(axis=0)
        return (len(labels) - positives).clip(min=1) / positives.clip(min=1)
