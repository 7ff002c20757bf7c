"""Segmentation data: images with grey, palette or colour masks, or arrays."""

import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageColor, ImageOps

from prunery.data.annotated import Annotate, AnnotatedImages, canvas_of
from prunery.data.array_inputs import Arrays
from prunery.data.base import Reader
from prunery.data.cache import DecodedCache, in_parallel
from prunery.data.file_kinds import kind_of
from prunery.data.folders import by_split
from prunery.data.images.collections import (
    Colour,
    legend,
    paired,
    splitter,
    stem,
    unlabelled_images,
    warn_of_unlabelled,
)
from prunery.data.images.decoding import opened, upright_size
from prunery.data.images.files import ImageFiles
from prunery.data.images.framing import Framing
from prunery.data.labels import HEX, class_finder, without_colour
from prunery.data.reading import files_in
from prunery.data.samples import NoLabels, Parts, Raw, Request, Samples, fault
from prunery.inference.masks import mapped_classes
from prunery.inference.pictures import resize
from prunery.inference.pixels import centred
from prunery.spec import limits
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import (
    IGNORED,
    IGNORED_IN_MASKS,
    ImageSteps,
    OutputSpec,
    Preprocessing,
    class_count,
)
from prunery.spec.spelling import folded

MASK_FOLDER = re.compile(
    r"(.*[\W_])?(masks?|labels?|annotations?|gt|ground_?truth)([\W_].*)?|.*annot|segmentationclass"
)
MASK_ENDING = re.compile(r"[_.-](mask|label|gt|l)$")
MOST_CLASSES = 254
COLOURED = 1 << 24
"""Added to a pixel's packed colour, to tell it from a class's number."""


class MaskReader(Reader):
    def read(self, path: Path, request: Request, like: Samples | None = None) -> Parts:
        folder, files = files_in(path, request)
        files = [file for file in files if "segmentationobject/" not in file.casefold()]
        pictures = [file for file in files if kind_of(file) == "image"]
        if not pictures:
            parts = super().read(path, request, like)
            return {name: _from_arrays(each, request) for name, each in parts.items()}
        masks = _masks_among(pictures)
        images, split = sorted(set(pictures) - set(masks)), splitter(folder, files, request)
        if not request.labelled:
            return unlabelled_images(folder, images, split, request)
        if not masks:
            raise NoLabels(f"{path.name} has no masks. Put them in masks/, beside images/.")
        stems = set(map(stem, images))

        def image_of(mask: str) -> str:
            return stem(mask) if stem(mask) in stems else MASK_ENDING.sub("", stem(mask))

        pairs = paired(images, masks, image_of, "mask")
        warn_of_unlabelled(images, pairs, request)
        listed = legend(folder, files, request)
        return {
            name: _from_files(folder, {image: pairs[image] for image in own}, listed, request)
            for name, own in by_split(sorted(pairs), split).items()
        }

    def outputs(self, train: Samples, request: Request) -> list[OutputSpec]:
        listed = train.raw.names if isinstance(train.raw, _Masked) else []
        classes, (first, *others) = _classes(request, listed), request.kinds.items()
        main = OutputSpec(
            name=first[0],
            kind=first[1],
            classes=classes,
            class_axis=1,
            first_mask_value=request.first_mask_value,
        )
        return [main, *(OutputSpec(name=name, kind=kind) for name, kind in others)]


def _masks_among(pictures: list[str]) -> list[str]:
    """Those in a folder for masks, or named as another picture is, with `_mask` added."""
    stems = set(map(stem, pictures))
    folders = [set(file.casefold().split("/")[:-1]) for file in pictures]
    shared = set.intersection(*folders)
    return [
        file
        for file, own in zip(pictures, folders, strict=True)
        if any(map(MASK_FOLDER.fullmatch, own - shared))
        or (MASK_ENDING.search(stem(file)) and MASK_ENDING.sub("", stem(file)) in stems)
    ]


def _classes(request: Request, listed: list[str]) -> list[str]:
    """The model says how many there are."""
    given = list(map(without_colour, request.source.classes or ()))
    own, shapes = request.model_classes, request.expects.output_shapes
    if shapes and len(shapes[0]) not in (2, 3):
        raise fault(
            f"A segmenter gives (batch, classes, height, width), but this model {shapes[0]}."
        )
    count = mapped_classes(shapes[0]) if shapes else class_count(len(own)) if own else 0
    limits.check_limit("The model", count, MOST_CLASSES, "classes")
    if given and len(given) != count:
        raise fault(f"The model has {count} classes, but the job lists {len(given)}.", "classes")
    if own and not given and len(own) != count:
        request.warn(
            "classes_not_used",
            f"The model scores {count} classes, so its {len(own)} names are not used. List them "
            "all, with any background, in dataset.classes.",
        )
    numbers = [str(at) for at in range(count)]
    return next(names for names in (given, own, listed, numbers) if len(names or ()) == count) or []


def _from_files(
    folder: Path, pairs: dict[str, str], listed: dict[str, Colour | None], request: Request
) -> Samples:
    images, masks = list(pairs), list(pairs.values())
    for image, mask in pairs.items():
        if (size := upright_size(folder, image)) != (own := upright_size(folder, mask)):
            raise fault(
                f"The mask {mask} is {own[1]}x{own[0]}, but its image {image} is "
                f"{size[1]}x{size[0]}. Save both at one size."
            )
    files = ImageFiles(folder, request.scratch, images)
    raw = _Masked(files, lambda row: _values(folder, masks[row]), masks, listed, request)
    return Samples(raw, {}, names=images)


def _from_arrays(samples: Samples, request: Request) -> Samples:
    if (target := samples.targets.get(request.main_output)) is None:
        return samples
    masks = target.values
    masks = (
        masks.squeeze(1 if masks.shape[1] == 1 else 3)
        if masks.ndim == 4 and 1 in masks.shape[1::2]
        else masks
    )
    if masks.ndim != 3 or masks.dtype.kind not in "biuf" or (masks != masks.round()).any():
        raise fault(f"{target.name} must be whole numbers of shape (samples, height, width).")
    if isinstance(samples.raw, Arrays) and masks.shape[1:] != samples.raw.picture_size(request):
        raise fault(f"{target.name} has masks of {masks.shape[1:]}, unlike its images' size.")
    names = [f"{at} of {target.name[0].lower()}{target.name[1:]}" for at in range(len(masks))]
    raw = _Masked(samples.raw, lambda row: masks[row].astype(int), names, {}, request)
    return replace(samples, raw=raw, targets={})


def _values(folder: Path, file: str) -> np.ndarray:
    with opened(folder / file, file) as stored:
        mask = ImageOps.exif_transpose(stored)
        if len(mask.getbands()) == 1:
            return np.asarray(mask).astype(np.int32)
        red, green, blue = np.asarray(mask.convert("RGB")).astype(np.int32).transpose(2, 0, 1)
    return COLOURED + (red << 16) + (green << 8) + blue


class _Masked(AnnotatedImages):
    def __init__(
        self,
        images: Raw,
        values: Callable[[int], np.ndarray],
        masks: list[str],
        listed: dict[str, Colour | None],
        request: Request,
    ) -> None:
        super().__init__(images, request.main_output, frozenset({"ignore_label"}))
        self._values, self._scratch, self.names = values, request.scratch, list(listed)
        first_with: dict[int, str] = {}
        seen = in_parallel(lambda row: pd.unique(values(row).ravel()).tolist(), range(len(masks)))
        for mask, own in zip(masks, seen, strict=True):
            first_with = dict.fromkeys(own, mask) | first_with
        self._known = np.array(sorted(first_with))
        meanings = _meanings(first_with, listed, request)
        self._codes = np.array([meanings[value] + 1 for value in self._known.tolist()], np.uint8)

    def annotator(
        self, preprocessing: Preprocessing, augmentation: Augmentation | None
    ) -> Annotate:
        steps = (self.images.image_steps(preprocessing) or ImageSteps()).model_copy(
            update={"interpolation": "nearest"}
        )
        size = self._values(0).shape if 0 in canvas_of(preprocessing) else canvas_of(preprocessing)
        framing = Framing.of(size, steps, augmentation)

        def decode(row: int) -> np.ndarray:
            """Each class plus 1, so that padding is not scored."""
            codes = self._codes[np.searchsorted(self._known, self._values(row))]
            codes = resize(Image.fromarray(codes), steps, "black")
            return centred(codes, framing.canvas, steps.crop_rounding)

        cache = DecodedCache(decode, len(self), (1, *framing.canvas), self._scratch)

        def annotate(rows: np.ndarray, rng: np.random.Generator | None) -> np.ndarray:
            codes = framing(cache.take(rows), rng)[:, 0].astype(np.int64)
            return np.where(codes, codes - 1, IGNORED)

        return annotate


def _meanings(
    first_with: dict[int, str], listed: dict[str, Colour | None], request: Request
) -> dict[int, int]:
    """The class of each value in the masks. -1 is not scored."""
    classes, stated = _classes(request, list(listed)), request.source.ignore_label
    first = request.first_mask_value
    numbers = {at: at - first for at in range(first + len(classes))} | {IGNORED: -1}
    numbers[IGNORED_IN_MASKS if stated is None else stated] = -1
    greys = {value: value & 255 if value >= COLOURED else value for value in first_with}
    are_grey = all(value in (grey, COLOURED + 0x010101 * grey) for value, grey in greys.items())
    if len(classes) == 2 and stated != 255 and set(greys.values()) <= {0, 255}:
        numbers[255] = 1
    colours = {at: -1 if n == stated else n for at, n in _colours(classes, listed, request).items()}
    is_numbered = are_grey and not (first_with.keys() <= colours.keys() and len(classes) > 2)
    meanings = {}
    for value, mask in first_with.items():
        by_number = is_numbered or value < COLOURED
        if (found := numbers.get(greys[value]) if by_number else colours.get(value)) is not None:
            meanings[value] = found
        elif by_number:
            raise fault(
                f"The mask {mask} has the value {greys[value]}, but the model's classes are "
                f"{first} to {first + len(classes) - 1}. If that value is not to be scored, set "
                "dataset.ignore_label.",
                "ignore_label",
                "unknown_label",
            )
        else:
            raise fault(
                f"The mask {mask} has the colour #{value - COLOURED:06x}, which no class has. List "
                "the model's classes with their colours in dataset.classes, as in 'road #804080'.",
                "classes",
                "unknown_label",
            )
    return meanings


def _colours(
    classes: list[str], listed: dict[str, Colour | None], request: Request
) -> dict[int, int]:
    """From the job, or else the labelling tool's list, or else Pascal VOC's palette."""
    given = [HEX.search(name) for name in request.source.classes or ()]
    place_of = class_finder(classes)
    known: dict[Any, int] = {
        ImageColor.getrgb(found[1]): at for at, found in enumerate(given) if found
    }
    if not known and len(listed) == len(classes) and set(map(place_of, listed)) == {None}:
        place_of = class_finder(listed)
    unscored = dict.fromkeys(("void", "ignore", "unlabeled", "unlabelled"), -1)
    places = {
        name: unscored.get(folded(name)) if (at := place_of(name)) is None else at
        for name in listed
    }
    known = known or {
        colour: at for name, colour in listed.items() if colour and (at := places[name]) is not None
    }
    known = known or {_voc_colour(at): at for at in range(len(classes))} | {_voc_colour(255): -1}
    return {COLOURED + (r << 16) + (g << 8) + b: at for (r, g, b), at in known.items()}


def _voc_colour(number: int) -> tuple[int, ...]:
    """The number's bits are dealt to the channels in turn, from their highest bit down."""
    return tuple(sum((number >> (3 * at + c) & 1) << (7 - at) for at in range(3)) for c in range(3))
