"""Boxes around objects. A cut detector learns from the teacher alone, so it needs no loss."""

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from prunery.core.evaluation import ByClass
from prunery.core.feed import Tensors
from prunery.inference.answers import Answer
from prunery.inference.boxes import (
    LEAST_BOX_SCORE,
    LEAST_SCORED,
    MOST_BOXES,
    NOT_A_DETECTOR,
    boxes_and_scores,
    detected_classes,
    distinct,
    overlaps,
)
from prunery.spec.budget import Allowance
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import OutputSpec
from prunery.tasks.base import Metric, Task, chosen_class, mean_over_classes
from prunery.tasks.constants import BOX_WEIGHT, LEAST_CHANCE, SCORE_SLACK

OVERLAPS = np.linspace(0.5, 0.95, 10)
RECALLS = np.linspace(0, 1, 101)


class Detection(Task):
    has_rich_outputs = True
    joint_outputs = ("boxes", "scores")

    @classmethod
    def classes_in(cls, answer: Tensor, by_kind: Mapping[str, Tensor]) -> int:
        if count := detected_classes({kind: each.shape[1:] for kind, each in by_kind.items()}):
            return count
        raise InputError(NOT_A_DETECTOR, field="outputs")

    @staticmethod
    def frames_in(targets: Any, needs_labels: bool) -> list[np.ndarray] | None:
        """From torchvision's form: for each image, a dict of `boxes` and `labels`."""
        if not needs_labels:
            return None
        try:
            return [
                np.column_stack(
                    [
                        np.reshape(each["boxes"].tolist(), (-1, 4)),
                        each["labels"].tolist(),
                        each.get("iscrowd", 0 * each["labels"]).tolist(),
                    ]
                )
                for each in targets
            ]
        except (TypeError, LookupError, AttributeError, ValueError):
            raise InputError(
                "A detector's batch is the images, and a list with a dict for each: `boxes` as "
                "x1, y1, x2, y2 in pixels, and `labels` from 0.",
                code="invalid_loader",
            ) from None

    def distillation_loss(
        self, outputs: Tensors, taught: Tensors, labelled: Collection[str], temperature: float
    ) -> Tensor:
        (boxes, scores), (places, chances) = (
            boxes_and_scores(self.outputs, each, torch) for each in (outputs, taught)
        )
        scores, chances = (each.clamp(LEAST_CHANCE, 1 - LEAST_CHANCE) for each in (scores, chances))
        surprise = chances * (chances / scores).log()
        surprise = surprise + (1 - chances) * ((1 - chances) / (1 - scores)).log()
        # Only a box that may be shown matters, and a small one to the pixel.
        weights, sides = chances.amax(-1), (places[..., 2:] - places[..., :2]).clamp(min=1)
        shifts = ((boxes - places).abs() / sides.repeat(1, 1, 2)).sum(-1)
        total = surprise.sum() + BOX_WEIGHT * (weights * shifts).sum()
        return total / weights.sum().clamp(min=1)

    def answers(self, name: str, outputs: Mapping[str, Tensor], labels: Any) -> list[np.ndarray]:
        return self._found(outputs, LEAST_SCORED)

    def decisions(self, name: str, outputs: Mapping[str, Tensor], frames: Any) -> list[np.ndarray]:
        return self._found(outputs, LEAST_BOX_SCORE)

    def metrics(self, allowance: Allowance, output: OutputSpec, field: str) -> dict[str, Metric]:
        classes = output.classes or []
        chosen = chosen_class(allowance, classes, field)

        def metric(title: str, overlaps: np.ndarray) -> Metric:
            def rows(found: list[np.ndarray], true: list[np.ndarray]) -> np.ndarray:
                return np.stack(list(map(partial(_row, overlaps, len(classes)), found, true)))

            precisions = partial(_average_precisions, len(overlaps))
            return Metric(
                output.name,
                rows,
                lambda rows: mean_over_classes(precisions(rows), chosen),
                by_class=lambda rows: ByClass(
                    title, rows[:, 4 * MOST_BOXES :].sum(0), precisions(rows)
                ),
            )

        def agreements(own: list[np.ndarray], baselines: list[np.ndarray]) -> np.ndarray:
            return np.array(list(map(_agreement, own, baselines)))

        return {
            "map": metric("ap", OVERLAPS),
            "map_50": metric("ap_50", OVERLAPS[:1]),
            "agreement": Metric(output.name, agreements),
        }

    def distance(self, old: Answer, new: Answer) -> float:
        pair = [list(each.boxes or ()) for each in (old, new)]
        names = sorted({box.label for boxes in pair for box in boxes})
        rows = ([(b.x1, b.y1, b.x2, b.y2, names.index(b.label), 0) for b in at] for at in pair)
        one, other = (np.array(each).reshape(-1, 6) for each in rows)
        return len(one) + len(other) - 2 * int(matched(other, one, OVERLAPS[:1])[0].sum())

    def _found(self, outputs: Mapping[str, Tensor], least: float) -> list[np.ndarray]:
        boxes, scores = boxes_and_scores(self.outputs, [y.numpy() for y in outputs.values()])
        if scores.min() < -SCORE_SLACK or scores.max() > 1 + SCORE_SLACK:
            raise InputError(
                f"The detector's scores reach {scores.min():.3g} and {scores.max():.3g}, but must "
                "be probabilities. Export it with its sigmoid or softmax.",
                code="model_does_not_fit",
                field="model.outputs",
            )
        return [distinct(own, chances, least) for own, chances in zip(boxes, scores, strict=True)]


def matched(
    found: np.ndarray, true: np.ndarray, least: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """COCO's rule, as (boxes, overlaps): which are right, and which fall on a crowd."""
    crowds = true[:, 5] > 0
    shares = overlaps(found, true, crowds) * (found[:, 4, None] == true[:, 4])
    right, free = np.zeros((len(found), len(least)), bool), np.tile(~crowds, (len(least), 1))
    for at in np.flatnonzero(shares.max(1, initial=0) >= least[0]):
        offers = shares[at] * free
        right[at] = offers.max(1) >= least
        free[right[at], offers.argmax(1)[right[at]]] = False
    return right, ~right & ((shares * crowds).max(1, initial=0)[:, None] >= least)


def _row(least: np.ndarray, classes: int, found: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Each box's class, score and two sets of bits from `matched`; then each class's objects."""
    bits, boxes = 2 ** np.arange(len(least)), np.full((MOST_BOXES, 4), -1.0)
    boxes[: len(found)] = np.column_stack(
        [found[:, 4:], *(at @ bits for at in matched(found, true, least))]
    )
    objects = np.bincount(true[true[:, 5] == 0, 4].astype(int), minlength=classes)
    return np.concatenate([boxes.ravel(), objects]).astype(np.float32)


def _average_precisions(overlaps: int, rows: np.ndarray) -> np.ndarray:
    """For each class, at 101 recalls. NaN for one with no objects."""
    boxes, objects = rows[:, : 4 * MOST_BOXES].reshape(-1, 4), rows[:, 4 * MOST_BOXES :].sum(0)
    boxes = boxes[boxes[:, 0] >= 0]
    boxes = boxes[np.lexsort((-boxes[:, 1], boxes[:, 0]))].astype(np.int32)
    starts, averages = (
        np.searchsorted(boxes[:, 0], np.arange(len(objects) + 1)),
        np.full(len(objects), np.nan),
    )
    for label in np.flatnonzero(objects):
        own = boxes[starts[label] : starts[label + 1]]
        right, ignored = (own[:, at] >> np.arange(overlaps)[:, None] & 1 for at in (2, 3))
        hits = right.cumsum(1)
        precision = np.pad(hits / (1 - ignored).cumsum(1).clip(min=1), ((0, 0), (0, 1)))
        best = np.maximum.accumulate(precision[:, ::-1], 1)[:, ::-1]
        reached = (np.searchsorted(row / float(objects[label]), RECALLS) for row in hits)
        averages[label] = np.mean([row[at] for row, at in zip(best, reached, strict=True)])
    return averages


def _agreement(own: np.ndarray, baselines: np.ndarray) -> float:
    """The share of both models' boxes that have a partner."""
    true = baselines * [1, 1, 1, 1, 1, 0]
    total = len(own) + len(true)
    return 2 * matched(own, true, OVERLAPS[:1])[0].sum() / total if total else 1.0
