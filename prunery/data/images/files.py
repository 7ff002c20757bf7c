"""Image files, streamed from disk. Each is decoded once, into a cache file of resized pixels."""

import logging
import math
import os
import shutil
import statistics
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from prunery.data.copies import digests
from prunery.data.dataset import Features
from prunery.data.images.decoding import decode_image, opened, upright
from prunery.data.images.framing import Framing, check_channels
from prunery.data.samples import Raw, Request, fault
from prunery.inference.pictures import MODES
from prunery.inference.pixels import Size, pair, scaled
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import ImageSteps, InputSpec, Preprocessing

logger = logging.getLogger(__name__)

GREY_MODES = frozenset({"1", "L", "LA", "I", "I;16", "I;16B", "I;16L"})
SURVEYED_IMAGES = 2000
LARGEST_SIDE_KEPT = 128
BUILTIN_SIDE = 64
TRAINED_SIDE = 224
THUMBNAIL_SIDE = 64
"""A JPEG decodes several times sooner at about this size."""
DECODING_THREADS = 4
DECODED_AT_ONCE = 256


class ImageFiles(Raw):
    kind = "images"

    def __init__(
        self, folder: Path, scratch: Path, files: list[str], options: frozenset[str] = frozenset()
    ) -> None:
        self.folder, self.scratch, self.files = folder, scratch, files
        self.options = options | {"preprocessing", "augmentation"}

    def __len__(self) -> int:
        return len(self.files)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        wanted = request.only_input("image files")
        shape = wanted.shape if wanted else [None] * 4
        if (
            len(shape) != 4
            or shape[1] not in (None, *MODES)
            or (wanted and "float" not in wanted.dtype)
        ):
            raise fault(
                f"Image files become float inputs of shape (batch, channels, height, width), but "
                f"the model takes {wanted and wanted.dtype} {shape}. Save its inputs as an .npz."
            )
        steps = request.source.preprocessing or request.expects.image or ImageSteps()
        sizes, grey = self._survey(rows)
        channels = shape[1] or (1 if grey and len(steps.mean or steps.std or ()) < 3 else 3)
        check_channels(steps, channels)
        steps = _with_size(steps, (shape[2], shape[3]), sizes, request)
        size = steps.crop or steps.resize
        assert size is not None
        spec = InputSpec(
            name=wanted.name if wanted else "input",
            dtype=wanted.dtype if wanted else "float32",
            shape=[None, channels, *pair(size)],
        )
        return Preprocessing(inputs=[spec], image=steps)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        if preprocessing.image is None or len(preprocessing.inputs) > 1:
            raise fault("This model does not take images alone. Give it data like its own.")
        return CachedImages(self, preprocessing.inputs[0], preprocessing.image, augmentation)

    def fingerprints(self, *, quick: bool) -> np.ndarray:
        """Of the pixels, so that a copy is found under any format or metadata."""

        def content(file: str) -> bytes:
            if quick:
                return file.encode(errors="replace")
            with opened(self.folder / file, file) as image:
                image.draft(None, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
                is_plain = image.mode in ("1", "L", "P", "RGB")
                return (image.convert("RGBA") if is_plain else image).tobytes()

        with ThreadPoolExecutor(min(DECODING_THREADS, os.cpu_count() or 1)) as pool:
            return np.concatenate(list(pool.map(lambda file: digests([content(file)]), self.files)))

    def _survey(self, rows: np.ndarray) -> tuple[Counter[Size], bool]:
        """The sizes of some training images, and whether all of them are grey."""
        sizes: Counter[Size] = Counter()
        grey = True
        for row in rows[:: len(rows) // SURVEYED_IMAGES + 1]:
            with opened(self.folder / self.files[row], self.files[row]) as image:
                sizes[image.height, image.width] += 1
                grey &= image.mode in GREY_MODES
        return sizes, grey


def _with_size(
    steps: ImageSteps, fixed: tuple[int | None, int | None], sizes: Counter[Size], request: Request
) -> ImageSteps:
    """Steps that give every image one size: the job's, the model's, or one from the images."""
    size = (fixed[0], fixed[1]) if fixed[0] and fixed[1] else None
    if steps.crop or isinstance(steps.resize, tuple):
        return steps
    if steps.resize:
        return steps.model_copy(update={"crop": size or steps.resize})
    if size is None and len(sizes) == 1 and max(map(max, sizes)) <= LARGEST_SIDE_KEPT:
        (size,) = sizes
    if size is None:
        largest = TRAINED_SIDE if request.model_inputs else BUILTIN_SIDE
        size = pair(min(largest, statistics.median_low(map(min, sizes.elements()))))
    if set(sizes) != {size}:
        request.warn(
            "images_resized",
            f"Nothing says how to size the images, so each is resized to {size[0]}x{size[1]}. "
            "Set dataset.preprocessing (resize, crop) if they need other steps.",
        )
    return steps.model_copy(update={"resize": size})


class CachedImages(Features):
    """The cache is read, not mapped, so that its pages never count as this process's memory."""

    def __init__(
        self,
        images: ImageFiles,
        spec: InputSpec,
        steps: ImageSteps,
        augmentation: Augmentation | None,
    ) -> None:
        _, channels, height, width = (size or 0 for size in spec.shape)
        self._images, self._steps, self._dtype = images, steps, spec.dtype
        self._framing = Framing.of((height, width), steps, augmentation)
        self.augments = self._framing.is_random
        self._shape = (channels, *self._framing.canvas)
        # Each image's slot starts with a byte that says whether it has been filled.
        self._slot = 1 + math.prod(self._shape)
        self._cache = self._new_cache(self._slot * len(images))

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        batch = np.empty((len(rows), *self._shape), np.uint8)
        for pixels, row in zip(batch, rows.tolist(), strict=True):
            pixels[:] = self._pixels(row)
        return (scaled(self._framing(batch, rng), self._steps, self._dtype),)

    def originals(self, rows: np.ndarray) -> list[Any]:
        files = (self._images.files[row] for row in rows)
        mode = MODES[self._shape[0]]
        return [upright(self._images.folder / file, file, mode) for file in files]

    def check(self, rows: np.ndarray) -> None:
        with ThreadPoolExecutor(min(DECODING_THREADS, os.cpu_count() or 1)) as pool:
            for start in range(0, len(rows), DECODED_AT_ONCE):
                some = rows[start : start + DECODED_AT_ONCE].tolist()
                list(pool.map(lambda row: self._pixels(row).size, some))

    def _new_cache(self, size: int) -> Path | None:
        if size > shutil.disk_usage(self._images.scratch).free // 2:
            logger.warning("No disk for %d MB of resized images; decoding each epoch.", size >> 20)
            return None
        with tempfile.NamedTemporaryFile(dir=self._images.scratch, delete=False) as file:
            file.truncate(size)
        return Path(file.name)

    def _pixels(self, row: int) -> np.ndarray:
        if self._cache is None:
            return self._decode(row)
        with self._cache.open("r+b") as file:
            file.seek(row * self._slot)
            if (slot := file.read(self._slot))[0]:
                return np.frombuffer(slot, np.uint8, offset=1).reshape(self._shape)
            pixels = self._decode(row)
            # The mark goes last, since a forked process may be reading this slot.
            for offset, content in ((1, pixels.tobytes()), (0, b"\1")):
                file.seek(row * self._slot + offset)
                file.write(content)
                file.flush()
        return pixels

    def _decode(self, row: int) -> np.ndarray:
        name = self._images.files[row]
        canvas = self._framing.canvas
        return decode_image(self._images.folder / name, name, self._shape[0], self._steps, canvas)
