"""Whole batches of pixels: cropping and scaling, in NumPy alone."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import ImageSteps


MODES = {1: "L", 3: "RGB", 4: "RGBA"}
"""Pillow's, by the number of channels."""
Size = tuple[int, int]
"""Height and width."""


def pair(size: int | Size) -> Size:
    return (size, size) if isinstance(size, int) else size


def resized(size: Size, steps: ImageSteps) -> Size:
    if isinstance(steps.resize, int):
        size = (1, 1) if steps.zoom else size  # A zoom keeps a square.
        return steps.resize * size[0] // min(size), steps.resize * size[1] // min(size)
    return steps.resize or size


def fitted(size: Size, steps: ImageSteps) -> Size:
    """The size of the picture itself, within a letterbox if there is one."""
    outer = resized(size, steps)
    if not steps.letterbox:
        return outer
    scale = min(outer[0] / size[0], outer[1] / size[1])
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


@dataclass(frozen=True)
class Placement:
    """Where an image of `size` lies in a model's `canvas`."""

    size: Size
    canvas: Size
    shown: Size
    corner: Size

    @classmethod
    def of(cls, size: Size, steps: ImageSteps, canvas: Size) -> Placement:
        top, left = (
            inset - _crop_start(box - side, steps.crop_rounding)
            for inset, box, side in zip(
                corner_in_box(size, steps), resized(size, steps), canvas, strict=True
            )
        )
        return cls(size, canvas, fitted(size, steps), (top, left))

    def to_canvas(self, boxes: np.ndarray) -> np.ndarray:
        return boxes * _corners(self.shown) / _corners(self.size) + _corners(self.corner)

    def to_original(self, boxes: np.ndarray) -> np.ndarray:
        boxes = (boxes - _corners(self.corner)) * _corners(self.size) / _corners(self.shown)
        return boxes.clip(0, _corners(self.size))


def _corners(size: Size) -> np.ndarray:
    return np.array(size[::-1] * 2)


def _crop_start(excess: int, rounding: str) -> int:
    return round(excess / 2) if rounding == "even" and excess > 0 else excess // 2


def centred(pixels: np.ndarray, size: Size, rounding: str) -> np.ndarray:
    """The centre of the last two axes, padded with zeros where they are too short."""
    lack = [max(0, want - have) for want, have in zip(size, pixels.shape[-2:], strict=True)]
    if any(lack):
        padding = [(0, 0)] * (pixels.ndim - 2) + [((n + 1) // 2, n // 2) for n in lack]
        pixels = np.pad(pixels, padding)
    top, left = (_crop_start(pixels.shape[at] - size[at], rounding) for at in (-2, -1))
    return pixels[..., top : top + size[0], left : left + size[1]]


def scaled(batch: np.ndarray, steps: ImageSteps, dtype: str) -> np.ndarray:
    """A fresh, contiguous batch of the model's numbers from uint8 RGB or grey NCHW pixels."""
    values = (batch[:, ::-1] if steps.channel_order == "bgr" else batch).astype(dtype, order="C")
    values /= 255
    if steps.mean:
        values -= np.array(steps.mean, dtype)[:, None, None]
    if steps.std:
        values /= np.array(steps.std, dtype)[:, None, None]
    return values


def corner_in_box(size: Size, steps: ImageSteps) -> Size:
    """The top and the left of a picture in its letterbox."""
    (height, width), shown = resized(size, steps), fitted(size, steps)
    return (height - shown[0]) // 2, (width - shown[1]) // 2
