"""Image files, streamed from disk. Each is decoded once, into a cache file of resized pixels."""

import os
import statistics
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from prunery.data.cache import DecodedCache, in_parallel
from prunery.data.copies import digests
from prunery.data.dataset import Features
from prunery.data.images.decoding import (
    decode_image,
    opened,
    size_when_upright,
    upright,
    upright_size,
)
from prunery.data.images.framing import Framing, check_channels, of_one_size, refuse_zoom
from prunery.data.samples import Raw, Request, fault
from prunery.inference.pixels import MODES, Placement, Size, pair, resized, scaled
from prunery.spec.dataset import IMAGE_KEYS, Augmentation
from prunery.spec.preprocessing import ImageSteps, InputSpec, Preprocessing
from prunery.spec.seams import TASK_FACTS

GREY_MODES = frozenset({"1", "L", "LA", "I", "I;16", "I;16B", "I;16L"})
SURVEYED_IMAGES = 2000
LARGEST_SIDE_KEPT = 128
BUILTIN_SIDE = 64
TRAINED_SIDE = 224
THUMBNAIL_SIDE = 64
"""A JPEG decodes several times sooner at about this size."""


class ImageFiles(Raw):
    kind = "images"

    def __init__(
        self, folder: Path, scratch: Path, files: list[str], options: frozenset[str] = frozenset()
    ) -> None:
        self.folder, self.scratch, self.files = folder, scratch, files
        self.options = options | IMAGE_KEYS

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
        steps = request.image_steps or ImageSteps()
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
                return os.fsencode(self.folder.resolve() / file)
            with opened(self.folder / file, file) as image:
                image.draft(None, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
                is_plain = image.mode in ("1", "L", "P", "RGB")
                return (image.convert("RGBA") if is_plain else image).tobytes()

        return np.concatenate(list(in_parallel(lambda file: digests([content(file)]), self.files)))

    def _survey(self, rows: np.ndarray) -> tuple[Counter[Size], bool]:
        """The sizes of some training images, and whether all of them are grey."""
        sizes: Counter[Size] = Counter()
        grey = True
        for row in rows[:: len(rows) // SURVEYED_IMAGES + 1]:
            with opened(self.folder / self.files[row], self.files[row]) as image:
                sizes[size_when_upright(image)] += 1
                grey &= image.mode in GREY_MODES
        return sizes, grey


def _with_size(
    steps: ImageSteps, fixed: tuple[int | None, int | None], sizes: Counter[Size], request: Request
) -> ImageSteps:
    """Steps that give every image one size: the job's, the model's, or one from the images."""
    size = (fixed[0], fixed[1]) if fixed[0] and fixed[1] else None
    if TASK_FACTS[request.purpose.task].sees_whole_images:
        steps = _for_whole_images(steps, size, sizes.most_common(1)[0][0], request)
    if steps.crop or steps.resize or (steps.letterbox and size):
        return of_one_size(steps, size)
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
    return of_one_size(steps, size)


def _for_whole_images(
    steps: ImageSteps, fixed: Size | None, usual: Size, request: Request
) -> ImageSteps:
    """Nothing is cropped unless the job says so. A detector gets a letterbox."""
    refuse_zoom(steps)
    if steps.crop or isinstance(steps.resize, tuple):
        return steps
    asked = request.source.preprocessing
    if fixed and asked and asked.resize not in (None, min(fixed)):
        raise fault(
            f"The model's images are {fixed[0]}x{fixed[1]}. Remove resize or, if it takes other "
            "sizes too, give a height and a width.",
            "preprocessing.resize",
        )
    is_open = "letterbox" not in steps.model_fields_set
    pads = is_open and TASK_FACTS[request.purpose.task].letterboxes
    size = fixed or resized(usual, steps)
    return steps.model_copy(update={"resize": size, "letterbox": steps.letterbox or pads})


class CachedImages(Features):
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
        self._cache = DecodedCache(self._decode, len(images), self._shape, images.scratch)

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        return (scaled(self._framing(self._cache.take(rows), rng), self._steps, self._dtype),)

    def originals(self, rows: np.ndarray) -> list[Any]:
        files = (self._images.files[row] for row in rows)
        mode = MODES[self._shape[0]]
        return [upright(self._images.folder / file, file, mode) for file in files]

    def frames(self, rows: np.ndarray) -> list[Any]:
        files = (self._images.files[row] for row in rows)
        sizes = (upright_size(self._images.folder, file) for file in files)
        return [Placement.of(size, self._steps, self._framing.size) for size in sizes]

    def name(self, row: int) -> str:
        return self._images.files[row]

    def check(self, rows: np.ndarray) -> None:
        self._cache.fill(rows)

    def _decode(self, row: int) -> np.ndarray:
        name = self._images.files[row]
        canvas = self._framing.canvas
        return decode_image(self._images.folder / name, name, self._shape[0], self._steps, canvas)
