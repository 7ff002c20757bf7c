"""What each kind of output means: its loss against labels, and against a teacher."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec

TINY = 1e-12
IGNORED = -100
"""Torch's own label for what is not scored."""
IGNORED_IN_MASKS = (-1, 255)


class Head:
    """One output of the model. `class_weights` is for the kinds that have classes."""

    def __init__(self, spec: OutputSpec, class_weights: Tensor | None = None) -> None:
        self.spec, self._class_weights = spec, class_weights

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        raise NotImplementedError

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        raise NotImplementedError

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        """The output as the metrics read it."""
        raise NotImplementedError

    def _shaped_like(self, output: Tensor, labels: Tensor) -> Tensor:
        if output.numel() != labels.numel():
            raise self._misfit(output, labels)
        return output.reshape(labels.shape)

    def _misfit(self, output: Tensor, labels: Tensor) -> InputError:
        return InputError(
            f"The output '{self.spec.name}' has the shape {tuple(output.shape)}, which as "
            f"{self.spec.kind} does not fit labels of the shape {tuple(labels.shape)}. Check what "
            "kind of output it is said to be, and the labels.",
            code="model_does_not_fit",
            field="model.outputs",
        )


class Logits(Head):
    """Class scores, for a sample or for each of its positions. Two classes may share one."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        logits = self.answers(output, labels)
        weights = None if self._class_weights is None else self._class_weights.to(logits.device)
        logits, labels = logits.flatten(0, 1), labels.reshape(-1).long()
        scored = (labels >= 0) & (labels < logits.shape[1])
        total = F.cross_entropy(logits, labels.where(scored, IGNORED), weights, reduction="sum")
        # Dividing by the batch's own weights, as torch's mean does, would undo the balance.
        return total / scored.sum().clamp_min(1)

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        student, teacher = (
            F.log_softmax(self.by_position(scores).flatten(0, 1) / temperature, dim=1)
            for scores in (output, teacher)
        )
        return F.kl_div(student, teacher, reduction="batchmean", log_target=True) * temperature**2

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        """Logits as (samples, positions, classes)."""
        logits = self.by_position(output)
        if logits.shape[:2].numel() != labels.numel():
            raise self._misfit(output, labels)
        _, positions, classes = logits.shape
        if labels.min() < 0 or int(labels.max()) >= classes:
            ignored = {IGNORED, *(IGNORED_IN_MASKS if positions > 1 else ())}
            if odd := sorted(set(labels.unique().tolist()) - ignored - set(range(classes))):
                raise InputError(
                    f"The labels include {odd[0]}, but the classes of the output "
                    f"'{self.spec.name}' are 0 to {classes - 1}. Number them from 0, and give "
                    f"{IGNORED} to what is not scored.",
                    code="unknown_label",
                    field="model.outputs",
                )
        return logits

    def by_position(self, output: Tensor) -> Tensor:
        if output.ndim == 1:
            output = output.unsqueeze(1)
        if output.ndim > 2 and self.spec.axis_of_classes(output.shape) == 1:
            output = output.movedim(1, -1)
        return self._logits(output.reshape(len(output), -1, output.shape[-1]))

    def _logits(self, scores: Tensor) -> Tensor:
        return F.pad(scores, (1, 0)) if scores.shape[-1] == 1 else scores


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


class Probabilities(Logits):
    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        return super().distillation_loss(output, teacher, 1.0)

    def _logits(self, scores: Tensor) -> Tensor:
        if scores.shape[-1] == 1:
            scores = torch.cat([1 - scores, scores], dim=-1)
        return scores.clamp_min(TINY).log()


class Multilabel(Head):
    """One logit for each label. The class weights are those of each label's positives."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        weights = None if self._class_weights is None else self._class_weights.to(output.device)
        logits = self._shaped_like(output, labels)
        scored = labels != IGNORED
        losses = F.binary_cross_entropy_with_logits(
            logits, labels.float() * scored, scored.float(), reduction="sum", pos_weight=weights
        )
        return losses / scored.sum().clamp_min(1)

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        return F.binary_cross_entropy_with_logits(output, teacher.sigmoid())

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        return self._shaped_like(output, labels).reshape(len(labels), -1)


class Values(Head):
    """Numbers. Errors are divided by the targets' spread, so that their units do not matter."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        errors = (self._shaped_like(output, labels) - labels.float()).reshape(len(labels), -1)
        if self.spec.std and len(self.spec.std) in (1, errors.shape[1]):
            errors = errors / errors.new_tensor(self.spec.std)
        return errors.square().mean()

    def distillation_loss(self, output: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        return self.label_loss(output, teacher) if self.spec.std else drift_loss(output, teacher)

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        return self._shaped_like(output, labels).reshape(len(labels), -1)


def drift_loss(output: Tensor, teacher: Tensor) -> Tensor:
    """Squared error, as a fraction of the teacher's own mean square."""
    known = teacher.isfinite()
    output, teacher = output.where(known, 0), teacher.where(known, 0)
    return F.mse_loss(output, teacher) / teacher.square().mean().clamp_min(TINY)


def head_for(spec: OutputSpec, class_weights: Tensor | None = None) -> Head:
    kinds = {
        "logits": Logits,
        "probabilities": Probabilities,
        "multilabel": Multilabel,
        "values": Values,
    }
    return kinds[spec.kind](spec, class_weights)
