"""A class for each pixel."""

from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from prunery.core.evaluation import ByClass
from prunery.inference.answers import Answer
from prunery.inference.logits import as_logits
from prunery.inference.masks import mapped_classes
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import ONE_OF_CLASSES, OutputSpec
from prunery.tasks.base import Metric, chosen_class, equal_shares, mean_over_classes
from prunery.tasks.class_metrics import f1, iou, is_a_class, tally
from prunery.tasks.classification import Logits
from prunery.tasks.head import Head
from prunery.tasks.per_output import PerOutput
from prunery.tasks.regression import Values


class Segmentation(PerOutput):
    has_rich_outputs = True

    @classmethod
    def classes_in(cls, answer: Tensor, by_kind: Mapping[str, Tensor]) -> int:
        return mapped_classes(answer.shape[1:])

    def head_for(self, output: OutputSpec, class_weights: Tensor | None = None) -> Head:
        if output.name != self.outputs[0].name:
            return Values(output)
        if output.kind not in ONE_OF_CLASSES:
            cause = f"A segmenter's map holds logits or probabilities, not {output.kind}."
            raise InputError(cause, field="model.outputs")
        return _Map(output)

    def distance(self, old: Answer, new: Answer) -> float:
        assert old.mask and new.mask
        return float((old.mask.pixels() != new.mask.pixels()).mean())


class _Map(Logits):
    """It may be smaller than its image, as SegFormer's is."""

    def label_loss(self, output: Tensor, labels: Tensor) -> Tensor:
        return self._cross_entropy(self._checked(output, labels), labels.flatten(0, -3))

    def answers(self, output: Tensor, labels: Tensor) -> Tensor:
        return self._checked(output, labels).max(1).indices.flatten(1)

    def decisions(self, output: Tensor) -> Tensor:
        logits = self._logits(output)
        return logits.max(1).indices.to(torch.uint8 if logits.shape[1] <= 256 else torch.int32)

    def metrics(self, allowance: Allowance, field: str) -> dict[str, Metric]:
        name, classes = self.spec.name, self.spec.classes or []
        chosen, rows = chosen_class(allowance, classes, field), partial(_counts, len(classes))

        def metric(title: str, of: Callable[[np.ndarray], np.ndarray]) -> Metric:
            return Metric(
                name,
                rows,
                lambda rows: mean_over_classes(of(rows.sum(0)), chosen),
                by_class=lambda rows: ByClass(title, rows[:, 1].sum(0), of(rows.sum(0))),
            )

        return {
            "mean_iou": metric("iou", iou),
            "dice": metric("dice", f1),
            "agreement": Metric(name, equal_shares),
        }

    def _classes_second(self, output: Tensor) -> Tensor:
        return self._logits(output)

    def _logits(self, output: Tensor, labels: Tensor | None = None) -> Tensor:
        maps = output[:, None] if output.ndim == 3 else output
        if maps.ndim != 4 or (labels is not None and labels.ndim not in (3, 4)):
            raise self._misfit(output, output if labels is None else labels)
        if labels is not None and maps.shape[2:] != labels.shape[-2:]:
            maps = F.interpolate(maps, labels.shape[-2:], mode="bilinear")
        return as_logits(self.spec, maps, 1, torch)

    def _checked(self, output: Tensor, labels: Tensor) -> Tensor:
        logits = self._logits(output, labels)
        self._check_labels(labels, logits.shape[1], is_a_map=True)
        return logits


def _counts(classes: int, answers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For each image and class: the pixels that are right, that have it, and that are given it."""
    known = is_a_class(labels, classes)
    each = zip(labels.astype(np.int64), answers, known, strict=True)
    return np.array([tally(true[kept], given[kept], classes) for true, given, kept in each])
