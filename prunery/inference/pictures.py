"""Single images, through Pillow: turning, converting and resizing."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import ImageSteps

from PIL import Image, ImageOps

from .pixels import corner_in_box, fitted, resized

SAMPLED_PIXELS = 100_003
LEAST_CONTRAST = 48
LETTERBOX_GREY = "#727272"


def turned_upright(stored: Image.Image, mode: str) -> Image.Image:
    image = ImageOps.exif_transpose(stored)
    if image.mode == "F":
        raise ValueError("its pixels are floats of unknown range, which belong in an .npz")
    if image.mode.startswith("I"):
        # Pillow's own conversion clips 16-bit values at 255.
        image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype("u1"))
    return in_mode(image.convert("RGBA") if image.mode == "P" else image, mode)


def in_mode(image: Image.Image, mode: str) -> Image.Image:
    """Transparency is dropped, as most training code does, unless the picture would go with it."""
    if mode == "RGBA" or not image.has_transparency_data:
        return image.convert(mode)
    image = image.convert("RGBA")
    pixels = np.asarray(image).reshape(-1, 4)
    pixels = pixels[:: len(pixels) // SAMPLED_PIXELS + 1].astype(int)
    shows = pixels[:, 3] > pixels[:, 3].max() / 2
    if shows.any() and not shows.all():
        ground = np.median(pixels[~shows, :3], axis=0)
        if (abs(pixels[shows, :3] - ground).max(axis=1) < LEAST_CONTRAST).mean() > 0.5:
            contrasting = "white" if ground.mean() < 128 else "black"
            image = Image.alpha_composite(Image.new("RGBA", image.size, contrasting), image)
    return image.convert(mode)


def resize(image: Image.Image, steps: ImageSteps, ground: str = LETTERBOX_GREY) -> np.ndarray:
    """As uint8 CHW."""
    if steps.zoom:
        side = max(int(min(image.size) / steps.zoom), 1)
        left, top = ((whole - side) // 2 for whole in image.size)
        image = image.crop((left, top, left + side, top + side))
    size = image.height, image.width
    image = image.resize(fitted(size, steps)[::-1], Image.Resampling[steps.interpolation.upper()])
    if steps.letterbox:
        box = Image.new(image.mode, resized(size, steps)[::-1], ground)
        box.paste(image, corner_in_box(size, steps)[::-1])
        image = box
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
