"""From a map of class scores to a mask of the original image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from .answers import Answer, Mask
from .logits import as_logits
from .pixels import Placement

if TYPE_CHECKING:
    from prunery.spec.preprocessing import OutputSpec


def mapped_classes(shape: Sequence[int]) -> int:
    """From one sample's shape. Two classes may share one map."""
    return max(2, shape[0] if len(shape) > 2 else 1)


def mask_answer(spec: OutputSpec, scores: np.ndarray, place: Placement) -> Answer:
    maps = scores.reshape(-1, *scores.shape[-2:])
    if maps.shape[1:] != place.canvas:
        size, smooth = place.canvas[::-1], Image.Resampling.BILINEAR
        maps = np.stack([np.asarray(Image.fromarray(each).resize(size, smooth)) for each in maps])
    classes = as_logits(spec, maps, 0, np).argmax(0)
    rows, columns = (
        np.floor(corner + (np.arange(size) + 0.5) * shown / size).astype(int).clip(-1, side)
        for size, shown, corner, side in zip(
            place.size, place.shown, place.corner, place.canvas, strict=True
        )
    )
    # A place outside the canvas, on either side, falls on this border.
    whole = np.pad(classes, (0, 1), constant_values=-1)[np.ix_(rows, columns)]
    names = spec.classes or []
    shares = np.bincount(whole[whole >= 0], minlength=len(names)) / whole.size
    values = {
        f"share.{name}": round(float(share), 6) for name, share in zip(names, shares, strict=True)
    }
    return Answer(spec.name, values=values, mask=Mask.of(whole))
