"""Crops batches of pixels, at random while training."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from prunery.data.samples import fault
from prunery.inference.pixels import Size, centred, pair
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import ImageSteps

PADDING_SHARE = 8


@dataclass(frozen=True)
class Framing:
    """Takes NCHW batches to `size`: at the centre or, while training, at random."""

    size: Size
    rounding: str
    margin: Size = (0, 0)
    """How far a random crop may move each way."""
    flip: bool = False

    @classmethod
    def of(cls, size: Size, steps: ImageSteps, augmentation: Augmentation | None) -> "Framing":
        if augmentation is None or not augmentation.crop:
            return cls(size, steps.crop_rounding, flip=bool(augmentation and augmentation.flip))
        outer = pair(steps.resize or size)
        rows, columns = (
            (whole - side) // 2 if whole > side + 1 else max(1, side // PADDING_SHARE)
            for whole, side in zip(outer, size, strict=True)
        )
        if steps.crop_rounding == "even":
            # Under an odd margin, the canvas's centre would be a pixel off the image's.
            rows, columns = (max(2, each - each % 2) for each in (rows, columns))
        return cls(size, steps.crop_rounding, (rows, columns), augmentation.flip)

    @property
    def canvas(self) -> Size:
        """The part of an image, about its centre, that a crop can show."""
        return self.size[0] + 2 * self.margin[0], self.size[1] + 2 * self.margin[1]

    @property
    def is_random(self) -> bool:
        return self.flip or any(self.margin)

    def __call__(self, batch: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
        if rng is None or not self.is_random:
            return centred(batch, self.size, self.rounding)
        shown = centred(batch, self.canvas, self.rounding)
        windows = sliding_window_view(shown, self.size, axis=(2, 3))
        tops, lefts = (rng.integers(2 * margin + 1, size=len(batch)) for margin in self.margin)
        batch = windows[np.arange(len(batch)), :, tops, lefts]
        if self.flip:
            mirrored = rng.random(len(batch)) < 0.5
            batch[mirrored] = batch[mirrored, ..., ::-1]
        return batch


def check_channels(steps: ImageSteps, channels: int) -> None:
    if steps.channel_order == "bgr" and channels != 3:
        cause = f"bgr is an order of three channels, but the images have {channels}. Remove it."
        raise fault(cause, "preprocessing.channel_order")
    for key, values in (("mean", steps.mean), ("std", steps.std)):
        if values is not None and len(values) not in (1, channels):
            raise fault(
                f"preprocessing.{key} has {len(values)} values, but the images have {channels} "
                "channels. Give one value for each.",
                f"preprocessing.{key}",
            )


def refuse_zoom(steps: ImageSteps) -> None:
    if steps.zoom:
        raise fault("A mask or a box cannot follow a zoom. Remove it.", "preprocessing.zoom")


def with_its_box(steps: ImageSteps, fixed: Size | None = None) -> ImageSteps:
    """A letterbox has a height and a width: those of `resize`, the model's, or the crop's."""
    if not steps.letterbox:
        return steps
    box = steps.resize or fixed or steps.crop
    return steps.model_copy(update={"resize": box and pair(box)})


def of_one_size(steps: ImageSteps, size: Size | None) -> ImageSteps:
    """Steps that leave the size open give this one, or else a square."""
    steps = with_its_box(steps, size)
    if steps.crop or isinstance(steps.resize, tuple):
        return steps
    return steps.model_copy(update={"crop" if steps.resize else "resize": size or steps.resize})
