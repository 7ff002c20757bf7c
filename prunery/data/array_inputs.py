"""Inputs that are arrays in memory. uint8 images stay uint8 until a batch is taken."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from prunery.data.copies import WIDE, digests, unless_coincidences
from prunery.data.dataset import Features
from prunery.data.images.framing import Framing, check_channels, refuse_zoom, with_its_box
from prunery.data.samples import Raw, Request, fault, listing
from prunery.inference.pixels import MODES, Placement, pair, resized, scaled
from prunery.spec.dataset import IMAGE_KEYS, Augmentation
from prunery.spec.preprocessing import ImageSteps, InputSpec, Preprocessing
from prunery.spec.seams import TASK_FACTS

Take = Callable[[np.ndarray, np.random.Generator | None], np.ndarray]


@dataclass(frozen=True)
class Array:
    name: str
    """Where it is, for messages."""
    values: np.ndarray

    def pixels(self, spec: InputSpec | None) -> np.ndarray | None:
        """An NCHW view, if these are uint8 images and the model takes images."""
        values = self.values
        if values.dtype != np.uint8 or values.ndim not in (3, 4):
            return None
        if spec and not (spec.dtype.startswith("float") and len(spec.shape) == 4):
            return None
        if values.ndim == 3:
            return values[:, None]
        first, last = values.shape[1], values.shape[3]
        if spec and first != last and spec.shape[1] in (first, last):
            channels_last = spec.shape[1] == last
        else:
            channels_last = last in MODES or (first not in MODES and last < first)
        return values.transpose(0, 3, 1, 2) if channels_last else values


class Arrays(Raw):
    kind = "arrays"

    def __init__(
        self, arrays: dict[str, Array], options: frozenset[str], shown_by: ImageSteps | None = None
    ) -> None:
        """`arrays` are by input name. `shown_by` turns image files into the like of float ones."""
        self._arrays, self._shown_by = arrays, shown_by
        self.options = options | IMAGE_KEYS

    def __len__(self) -> int:
        return len(next(iter(self._arrays.values())).values)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        given = request.image_steps and with_its_box(request.image_steps)
        wanted = {spec.name: spec for spec in request.model_inputs or ()}
        inputs, sizes = [], set()
        for name, array in self._arrays.items():
            if (pixels := array.pixels(wanted.get(name))) is None:
                inputs.append(_plain_input(name, array, wanted.get(name)))
            else:
                inputs.append(_image_input(name, pixels, wanted.get(name), given))
                sizes.add(pixels.shape[2:])
        if given and sizes and TASK_FACTS[request.purpose.task].sees_whole_images:
            refuse_zoom(given)
        if not sizes and request.source.preprocessing:
            raise fault(
                "dataset.preprocessing applies to uint8 images; other arrays are fed unchanged. "
                "Remove it, or save the images as uint8.",
                "preprocessing",
            )
        if given and not sizes and (given.mean or given.std or not self._shown_by):
            request.warn(
                "preprocessing_not_used",
                "Arrays of floats are fed unchanged, so the model's own steps for images are "
                "neither applied nor delivered. They need images that are saved as uint8.",
            )
        if request.expects.sound:
            request.warn(
                "preprocessing_not_used",
                "Arrays are fed unchanged, so the model's own steps for sound are neither applied "
                "nor delivered. To use them, give the recordings as files.",
            )
        steps = (given or ImageSteps()) if sizes else self._shown_by
        if steps and len(sizes) == 1 and steps.resize is None:
            steps = steps.model_copy(update={"resize": sizes.pop()})
        return Preprocessing(inputs=inputs, image=steps)

    def picture_size(self, request: Request) -> tuple[int, ...]:
        array = next(iter(self._arrays.values()))
        pixels = array.pixels(request.only_input("images with masks"))
        return (array.values if pixels is None else pixels).shape[-2:]

    def fingerprints(self, *, quick: bool) -> np.ndarray | None:
        arrays = [array.values for array in self._arrays.values()]
        prints = digests(
            b"".join(one.tobytes() for one in row) for row in zip(*arrays, strict=True)
        )
        if sum(array[0].size for array in arrays) > WIDE:
            return prints
        return unless_coincidences(prints, np.hstack([at.reshape(len(at), -1) for at in arrays]))

    def check_like(self, training: Raw, request: Request) -> None:
        assert isinstance(training, Arrays)
        resizes = request.image_steps or request.expects.fitted
        if self._arrays.keys() != training._arrays.keys():
            raise fault(f"Every split must have the same inputs: {listing(training._arrays)}.")
        for name, array in self._arrays.items():
            own, first = array.values, training._arrays[name].values
            if array.pixels(None) is None and training._arrays[name].pixels(None) is None:
                continue
            if own.dtype != first.dtype or (own.shape[1:] != first.shape[1:] and not resizes):
                raise fault(
                    f"{array.name} has {own.dtype} samples of shape {own.shape[1:]}, but training "
                    f"has {first.dtype} {first.shape[1:]}. Save every split in the same way."
                )

    def image_steps(self, preprocessing: Preprocessing) -> ImageSteps | None:
        first = preprocessing.inputs[0]
        return None if self._arrays[first.name].pixels(first) is None else preprocessing.image

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        takes, images, placement = [], 0, None
        for spec in preprocessing.inputs:
            array = self._arrays[spec.name]
            if preprocessing.image and (pixels := array.pixels(spec)) is not None:
                take, placed = _image_take(array, pixels, spec, preprocessing.image, augmentation)
                takes.append(take)
                placement = placement or placed
            else:
                takes.append(_plain_take(array, spec, augmentation))
            images += len(spec.shape) == 4
        augments = bool(augmentation and (augmentation.flip or augmentation.crop))
        if augments and images != 1:
            raise fault(
                "dataset.augmentation needs exactly one input of images: uint8, or float NCHW.",
                "augmentation",
            )
        return ArrayFeatures(takes, augments, placement)


class ArrayFeatures(Features):
    def __init__(self, takes: list[Take], augments: bool, placement: Placement | None) -> None:
        self._takes, self.augments, self._placement = takes, augments, placement

    def frames(self, rows: np.ndarray) -> list[Placement] | None:
        return [self._placement] * len(rows) if self._placement else None

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        return tuple(take(rows, rng) for take in self._takes)


def _plain_input(name: str, array: Array, wanted: InputSpec | None) -> InputSpec:
    shape: list[int | None] = [None, *array.values.shape[1:]]
    if len(shape) == 1 and (wanted is None or len(wanted.shape) == 2):
        shape.append(1)
    if wanted and len(wanted.shape) == len(shape):
        shape = [size and have for size, have in zip(wanted.shape, shape, strict=True)]
    return InputSpec(name=name, dtype=wanted.dtype if wanted else "float32", shape=shape)


def _image_input(
    name: str, pixels: np.ndarray, wanted: InputSpec | None, steps: ImageSteps | None
) -> InputSpec:
    _, channels, height, width = pixels.shape
    if steps:
        height, width = pair(steps.crop or resized((height, width), steps))
        if wanted and wanted.shape[1] in MODES and channels in MODES:
            channels = wanted.shape[1]
        check_channels(steps, channels)
    dtype = wanted.dtype if wanted else "float32"
    return InputSpec(name=name, dtype=dtype, shape=[None, channels, height, width])


def _plain_take(array: Array, spec: InputSpec, augmentation: Augmentation | None) -> Take:
    values = array.values
    values = values[:, None] if values.ndim == 1 and len(spec.shape) == 2 else values
    if values.ndim != len(spec.shape) or any(
        want not in (None, have)
        for want, have in zip(spec.shape[1:], values.shape[1:], strict=True)
    ):
        raise _misfit(array, spec)
    with np.errstate(over="ignore", invalid="ignore"):
        cast = values.astype(spec.dtype, copy=False)
    kept = np.isfinite(cast) if cast.dtype.kind == "f" else cast == values
    if not kept.all():
        raise fault(
            f"{array.name} has values that '{spec.name}', of type {spec.dtype}, cannot hold."
        )
    if cast.ndim == 4 and augmentation:
        framing = Framing.of((cast.shape[2], cast.shape[3]), ImageSteps(), augmentation)
        return lambda rows, rng: np.ascontiguousarray(framing(cast[rows], rng))
    return lambda rows, rng: np.ascontiguousarray(cast[rows])


def _image_take(
    array: Array,
    pixels: np.ndarray,
    spec: InputSpec,
    steps: ImageSteps,
    augmentation: Augmentation | None,
) -> tuple[Take, Placement]:
    _, own_channels, height, width = pixels.shape
    channels, size = spec.shape[1] or own_channels, resized((height, width), steps)
    framing = Framing.of(pair(steps.crop or size), steps, augmentation)
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray
    if (channels, *size) != pixels.shape[1:] or steps.zoom:
        from prunery.data.images.decoding import convert_batch

        if not {channels, own_channels} <= set(MODES):
            raise _misfit(array, spec)
        convert = partial(convert_batch, channels=channels, steps=steps)
    if tuple(spec.shape[2:]) != framing.size:
        raise _misfit(array, spec)
    return (
        lambda rows, rng: scaled(framing(convert(pixels[rows]), rng), steps, spec.dtype),
        Placement.of((height, width), steps, framing.size),
    )


def _misfit(array: Array, spec: InputSpec) -> Exception:
    return fault(
        f"{array.name} has samples of shape {array.values.shape[1:]}, but the input "
        f"'{spec.name}' takes {tuple(spec.shape[1:])}. Give every split that shape."
    )
