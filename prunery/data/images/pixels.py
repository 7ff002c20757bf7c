"""Whole batches of pixels: cropping, augmentation and scaling, in NumPy alone."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from prunery.data.samples import fault
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import ImageSteps

Size = tuple[int, int]
"""Height and width."""

PADDING_SHARE = 8


def pair(size: int | Size) -> Size:
    return (size, size) if isinstance(size, int) else size


def resized(size: Size, steps: ImageSteps) -> Size:
    if isinstance(steps.resize, int):
        return steps.resize * size[0] // min(size), steps.resize * size[1] // min(size)
    return steps.resize or size


def centred(pixels: np.ndarray, size: Size) -> np.ndarray:
    """The centre of the last two axes, padded with zeros where they are too short."""
    lack = [max(0, want - have) for want, have in zip(size, pixels.shape[-2:], strict=True)]
    if any(lack):
        padding = [(0, 0)] * (pixels.ndim - 2) + [((n + 1) // 2, n // 2) for n in lack]
        pixels = np.pad(pixels, padding)
    top, left = (pixels.shape[-2] - size[0]) // 2, (pixels.shape[-1] - size[1]) // 2
    return pixels[..., top : top + size[0], left : left + size[1]]


@dataclass(frozen=True)
class Framing:
    """Takes NCHW batches to `size`: at the centre or, while training, at random."""

    size: Size
    margin: Size = (0, 0)
    """How far a random crop may move each way."""
    flip: bool = False

    @classmethod
    def of(cls, size: Size, steps: ImageSteps, augmentation: Augmentation | None) -> "Framing":
        if augmentation is None or not augmentation.crop:
            return cls(size, flip=bool(augmentation and augmentation.flip))
        outer = pair(steps.resize or size)
        rows, columns = (
            (whole - side) // 2 if whole > side + 1 else max(1, side // PADDING_SHARE)
            for whole, side in zip(outer, size, strict=True)
        )
        return cls(size, (rows, columns), augmentation.flip)

    @property
    def canvas(self) -> Size:
        """The part of an image, about its centre, that a crop can show."""
        return self.size[0] + 2 * self.margin[0], self.size[1] + 2 * self.margin[1]

    @property
    def is_random(self) -> bool:
        return self.flip or any(self.margin)

    def __call__(self, batch: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None or not self.is_random:
            return centred(batch, self.size)
        windows = sliding_window_view(centred(batch, self.canvas), self.size, axis=(2, 3))
        tops, lefts = (rng.integers(2 * margin + 1, size=len(batch)) for margin in self.margin)
        batch = windows[np.arange(len(batch)), :, tops, lefts]
        if self.flip:
            mirrored = rng.random(len(batch)) < 0.5
            batch[mirrored] = batch[mirrored, ..., ::-1]
        return batch


def scaled(batch: np.ndarray, steps: ImageSteps, dtype: str) -> np.ndarray:
    """A fresh, contiguous batch of the model's numbers from uint8 RGB or grey NCHW pixels."""
    values = (batch[:, ::-1] if steps.channel_order == "bgr" else batch).astype(dtype, order="C")
    values /= 255
    if steps.mean:
        values -= np.array(steps.mean, dtype)[:, None, None]
    if steps.std:
        values /= np.array(steps.std, dtype)[:, None, None]
    return values


def check_channels(steps: ImageSteps, channels: int) -> None:
    for key, values in (("mean", steps.mean), ("std", steps.std)):
        if values is not None and len(values) not in (1, channels):
            raise fault(
                f"preprocessing.{key} has {len(values)} values, but the images have {channels} "
                "channels. Give one value for each.",
                f"preprocessing.{key}",
            )
