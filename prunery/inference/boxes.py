"""From a detector's raw outputs to the boxes that it means."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from .answers import Box
from .pixels import Placement

if TYPE_CHECKING:
    from prunery.spec.preprocessing import OutputSpec

DUPLICATE_OVERLAP = 0.6
MOST_BOXES, MOST_CANDIDATES = 100, 30_000
LEAST_SCORED, LEAST_BOX_SCORE = 0.001, 0.25
"""For a metric, and for a box that is shown."""
NOT_A_DETECTOR = (
    "A detector's outputs are boxes and scores, or yolo: (batch, anchors, 4) and (batch, anchors, "
    "classes), or (batch, 4 + classes, anchors)."
)


def detected_classes(shapes: Mapping[Any, Sequence[int]]) -> int | None:
    """From one sample's shape for each kind of output. None if they are not a detector's."""
    yolo, boxes, scores = (tuple(shapes.get(kind, ())) for kind in ("yolo", "boxes", "scores"))
    if len(yolo) == 2 and yolo[0] > 4:
        return yolo[0] - 4
    return scores[1] if len(scores) == 2 and boxes == (scores[0], 4) else None


def boxes_and_scores(specs: Sequence[OutputSpec], outputs: Sequence[Any], xp: Any = np) -> Any:
    """As (samples, anchors, 4) corners and (samples, anchors, classes). `xp` may be torch."""
    by_kind = {spec.kind: output for spec, output in zip(specs, outputs, strict=False)}
    if "yolo" not in by_kind:
        return by_kind["boxes"], by_kind["scores"]
    rows = xp.swapaxes(by_kind["yolo"], 1, 2)
    centres, halves = rows[..., :2], rows[..., 2:4] / 2
    return xp.concatenate([centres - halves, centres + halves], -1), rows[..., 4:]


def overlaps(some: np.ndarray, others: np.ndarray, crowds: Any = False) -> np.ndarray:
    """Intersection over union, for each pair. With a crowd, over the first box's own area."""
    one, other = some[:, None], others[None]
    sides = np.minimum(one[..., 2:4], other[..., 2:4]) - np.maximum(one[..., :2], other[..., :2])
    shared = sides.clip(min=0).prod(-1)
    own, theirs = ((box[..., 2:4] - box[..., :2]).clip(min=0).prod(-1) for box in (one, other))
    return shared / np.where(crowds, own, own + theirs - shared).clip(min=1e-12)


def distinct(boxes: np.ndarray, scores: np.ndarray, least: float) -> np.ndarray:
    """One image's boxes without duplicates, the best first: four corners, a class and a score."""
    anchors, classes = np.nonzero(scores > least)
    left = np.column_stack([boxes[anchors], classes, scores[anchors, classes]])
    left, kept = left[np.argsort(-left[:, 5], kind="stable")[:MOST_CANDIDATES]], list[Any]()
    while len(left) and len(kept) < MOST_BOXES:
        kept.append(best := left[0])
        left = left[1:]
        repeats = overlaps(best[None], left)[0] > DUPLICATE_OVERLAP
        left = left[~(repeats & (left[:, 4] == best[4]))]
    return np.array(kept).reshape(-1, 6)


def boxes_in(
    classes: list[str], least: float, boxes: np.ndarray, scores: np.ndarray, place: Placement
) -> tuple[Box, ...]:
    found = distinct(boxes, scores, least)
    corners = place.to_original(found[:, :4]).round(2).tolist()
    return tuple(
        Box(classes[int(label)], round(score, 6), *box)
        for box, (label, score) in zip(corners, found[:, 4:].tolist(), strict=True)
    )
