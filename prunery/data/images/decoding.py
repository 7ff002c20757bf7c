"""Single images, through Pillow: reading, converting and resizing."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image

from prunery.data.file_kinds import IMAGE_FORMATS
from prunery.data.samples import fault
from prunery.inference.pictures import in_mode, resize, turned_upright
from prunery.inference.pixels import MODES, Size, centred, resized
from prunery.spec import limits
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import ImageSteps

FORMATS = tuple(IMAGE_FORMATS)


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
        return turned_upright(stored, mode)


def upright_size(folder: Path, file: str) -> Size:
    with opened(folder / file, file) as image:
        return size_when_upright(image)


def size_when_upright(image: Image.Image) -> Size:
    # A PNG would be decoded to look for a tag that hardly any has.
    tags = image.getexif() if image.format != "PNG" or "exif" in image.info else {}
    # Pillow gives a TIFF's size upright already.
    is_turned = image.format != "TIFF" and tags.get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return image.size if is_turned else (image.height, image.width)


def decode_image(
    path: Path, name: str, channels: int, steps: ImageSteps, canvas: Size
) -> np.ndarray:
    """The upright, resized image's centre, as uint8 CHW."""
    pixels = _resized(upright(path, name, MODES[channels]), name, steps)
    return centred(pixels, canvas, steps.crop_rounding)


def convert_batch(batch: np.ndarray, channels: int, steps: ImageSteps) -> np.ndarray:
    """Resize uint8 NCHW pixels, and give them the model's channels."""
    images = (Image.fromarray(one[0] if len(one) == 1 else one.transpose(1, 2, 0)) for one in batch)
    return np.stack(
        [_resized(in_mode(image, MODES[channels]), "An image", steps) for image in images]
    )


def _resized(image: Image.Image, name: str, steps: ImageSteps) -> np.ndarray:
    pixels = math.prod(resized((image.height, image.width), steps))
    limits.check_limit(f"{name}, once resized,", pixels, limits.MAX_IMAGE_PIXELS, "pixels")
    return resize(image, steps)
