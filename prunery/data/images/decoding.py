"""Single images, through Pillow: reading, converting and resizing."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from prunery.data.images.pixels import Size, centred, resized
from prunery.data.samples import fault
from prunery.spec import limits
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import ImageSteps

# Pillow's other formats include some that it hands to outside programs.
FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM", "AVIF")
MODES = {1: "L", 3: "RGB", 4: "RGBA"}
SAMPLED_PIXELS = 100_003
LEAST_CONTRAST = 48


@contextmanager
def opened(path: Path, name: str) -> Iterator[Image.Image]:
    """An image whose header has been read. A fault in it, now or on decoding, is named."""
    try:
        with Image.open(path, formats=FORMATS) as image:
            limits.check_limit(name, image.width * image.height, limits.MAX_IMAGE_PIXELS, "pixels")
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise limits.exceeded(name, limits.MAX_IMAGE_PIXELS, "pixels") from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        cause = "it is no image" if isinstance(error, Image.UnidentifiedImageError) else error
        raise fault(
            f"Cannot read the image {name}: {cause}. Replace or remove it.", code="unreadable_image"
        ) from None


def upright(path: Path, name: str, mode: str) -> Image.Image:
    with opened(path, name) as stored:
        image = ImageOps.exif_transpose(stored)
        if image.mode == "F":
            raise ValueError("its pixels are floats of unknown range, which belong in an .npz")
        if image.mode.startswith("I"):
            # Pillow's own conversion clips 16-bit values at 255.
            image = Image.fromarray((np.asarray(image).clip(0, 65535) / 257).round().astype("u1"))
        return _in_mode(image.convert("RGBA") if image.mode == "P" else image, mode)


def decode(path: Path, name: str, channels: int, steps: ImageSteps, canvas: Size) -> np.ndarray:
    """The upright, resized image's centre, as uint8 CHW."""
    return centred(_resized(upright(path, name, MODES[channels]), name, steps), canvas)


def convert_batch(batch: np.ndarray, channels: int, steps: ImageSteps) -> np.ndarray:
    """Resize uint8 NCHW pixels, and give them the model's channels."""
    images = (Image.fromarray(one[0] if len(one) == 1 else one.transpose(1, 2, 0)) for one in batch)
    return np.stack(
        [_resized(_in_mode(image, MODES[channels]), "An image", steps) for image in images]
    )


def _in_mode(image: Image.Image, mode: str) -> Image.Image:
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


def _resized(image: Image.Image, name: str, steps: ImageSteps) -> np.ndarray:
    if steps.zoom:
        side = max(int(min(image.size) / steps.zoom), 1)
        left, top = ((whole - side) // 2 for whole in image.size)
        image = image.crop((left, top, left + side, top + side))
    height, width = resized((image.height, image.width), steps)
    limits.check_limit(f"{name}, once resized,", height * width, limits.MAX_IMAGE_PIXELS, "pixels")
    resampling = Image.Resampling[steps.interpolation.upper()]
    image = image.resize((width, height), resampling)
    return np.atleast_3d(np.asarray(image)).transpose(2, 0, 1)
