"""From a map of class scores to a mask of the original image."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from .answers import Answer, Mask
from .pixels import Placement

if TYPE_CHECKING:
    from prunery.spec.preprocessing import OutputSpec


def mask_answer(spec: OutputSpec, scores: np.ndarray, place: Placement) -> Answer:
    maps = scores.reshape(-1, *scores.shape[-2:])
    if maps.shape[1:] != place.canvas:
        size, smooth = place.canvas[::-1], Image.Resampling.BILINEAR
        maps = np.stack([np.asarray(Image.fromarray(each).resize(size, smooth)) for each in maps])
    middle = 0.5 if spec.kind == "probabilities" else 0
    classes = maps.argmax(0) if len(maps) > 1 else (maps[0] > middle).astype(int)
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
