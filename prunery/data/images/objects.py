"""Detection data: a folder of images, with their boxes."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from prunery.data.annotated import Annotate, AnnotatedImages, canvas_of
from prunery.data.base import Reader
from prunery.data.file_kinds import kind_of, suffix_of
from prunery.data.folders import by_split
from prunery.data.images.box_files import Labelled, Thing, in_pixels, read_coco, read_voc, read_yolo
from prunery.data.images.collections import (
    LEGENDS,
    legend,
    paired,
    split_lists,
    splitter,
    stem,
    unlabelled_images,
    warn_of_unlabelled,
)
from prunery.data.images.decoding import upright_size
from prunery.data.images.files import ImageFiles
from prunery.data.labels import class_finder
from prunery.data.reading import files_in, is_note
from prunery.data.samples import NoLabels, Parts, Request, Samples, fault, listing
from prunery.inference.boxes import NOT_A_DETECTOR, detected_classes
from prunery.inference.pixels import Placement
from prunery.spec.dataset import Augmentation
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import ImageSteps, OutputSpec, Preprocessing

LISTS_OF_ALL = ("trainval", "default")


class ObjectReader(Reader):
    def read(self, path: Path, request: Request, like: Samples | None = None) -> Parts:
        folder, files = files_in(path, request)
        images = [file for file in files if kind_of(file) == "image"]
        if not images and not request.labelled:
            return super().read(path, request, like)
        split = splitter(folder, files, request)
        if not request.labelled:
            return unlabelled_images(folder, images, split, request)
        labelled, listed = _labels(folder, files, images, request)
        if not labelled:
            raise NoLabels(
                f"Found no boxes in {path.name}. Give a folder of images with COCO's JSON, Pascal "
                "VOC's XML or YOLO's text files."
            )
        warn_of_unlabelled(images, labelled, request)
        names = {at.label for each in labelled.values() for at in each.things}
        listed = listed or sorted(name for name in names if isinstance(name, str))
        return {
            name: Samples(
                _Boxed(folder, {at: labelled[at] for at in own}, listed, request), {}, names=own
            )
            for name, own in by_split(
                sorted(labelled), lambda at: labelled[at].split or split(at)
            ).items()
        }

    def outputs(self, train: Samples, request: Request) -> list[OutputSpec]:
        listed = train.raw.names if isinstance(train.raw, _Boxed) else []
        own = request.source.classes or request.model_classes
        count = _class_count(request) or len(request.model_classes or own or ())
        classes = own or listed or [str(at) for at in range(count)]
        if len(classes) != count:
            raise fault(
                f"The model has {count} classes, but there are {len(classes)}: {listing(classes)}. "
                "List the model's own, in its order, in dataset.classes.",
                "classes",
            )
        return [
            OutputSpec(name=name, kind=kind, classes=classes, derived=request.expects.derived)
            for name, kind in request.kinds.items()
        ]


def _class_count(request: Request) -> int | None:
    if request.expects.output_shapes is None:
        return None
    shapes = dict(zip(request.kinds.values(), request.expects.output_shapes, strict=True))
    if count := detected_classes(shapes):
        return count
    raise InputError(
        f"{NOT_A_DETECTOR} This one gives, for each sample: {shapes}.",
        code="model_data_mismatch",
        field="model.outputs",
    )


def _labels(
    folder: Path, files: list[str], images: list[str], request: Request
) -> tuple[dict[str, Labelled], list[str]]:
    def ending(suffix: str) -> list[str]:
        return [file for file in files if suffix_of(file) == suffix]

    if (coco := read_coco(folder, ending("json"), images, request))[0]:
        return coco
    listed = list(legend(folder, files, request))
    if pairs := paired(images, ending("xml"), stem, "file of boxes"):
        # CVAT's list starts with a class that no box has.
        listed = [name for name in listed if name != "background"]
        return {image: read_voc(folder, file) for image, file in pairs.items()}, listed
    lists, stems = split_lists(files), set(map(stem, images))
    texts = [at for at in ending("txt") if at not in lists and _may_hold_boxes(at, stems)]
    if not (pairs := paired(images, texts, stem, "file of boxes")):
        return {}, []
    # YOLO's tools write no file for an image with nothing in it.
    homes = {image.rpartition("/")[0] for image in pairs}
    empty = {at: Labelled([], at) for at in images if at.rpartition("/")[0] in homes}
    return empty | {image: read_yolo(folder, file) for image, file in pairs.items()}, listed


def _may_hold_boxes(file: str, images: set[str]) -> bool:
    """`images` are their stems, so that `licence_plate_7.txt` is taken for no note."""
    is_other = LEGENDS.fullmatch(f"{stem(file)}.txt") or stem(file) in LISTS_OF_ALL or is_note(file)
    return stem(file) in images or not is_other


class _Boxed(AnnotatedImages):
    def __init__(
        self, folder: Path, labelled: dict[str, Labelled], names: list[str], request: Request
    ) -> None:
        super().__init__(ImageFiles(folder, request.scratch, list(labelled)), request.main_output)
        self.names, self._files = names, [each.file for each in labelled.values()]
        self._sizes = [upright_size(folder, image) for image in labelled]
        self._things = list(map(in_pixels, labelled.values(), labelled, self._sizes))
        flat = [
            (file, min(np.subtract(thing.corners[2:], thing.corners[:2])) <= 0)
            for file, things in zip(self._files, self._things, strict=True)
            for thing in things
        ]
        if empty := [file for file, is_empty in flat if is_empty]:
            request.warn("boxes_left_out", f"Boxes with no area are left out of {listing(empty)}.")

    def annotator(
        self, preprocessing: Preprocessing, augmentation: Augmentation | None
    ) -> Annotate:
        """Each image's rows of four corners, a class, and 1 for a crowd. They are only scored."""
        classes = preprocessing.outputs[0].classes or []
        classes = self.names if classes == [str(at) for at in range(len(self.names))] else classes
        place = partial(self._place, classes, class_finder(classes))
        steps, canvas, tables = preprocessing.image or ImageSteps(), canvas_of(preprocessing), []
        for file, size, things in zip(self._files, self._sizes, self._things, strict=True):
            rows = [(*at.corners, place(at, file), at.is_crowd) for at in things]
            table = np.array(rows, float).reshape(-1, 6)
            table[:, :4] = Placement.of(size, steps, canvas).to_canvas(table[:, :4])
            tables.append(table[(table[:, 2:4] > table[:, :2]).all(1)])
        return lambda rows, rng: [tables[row] for row in rows]

    def _place(
        self, classes: list[str], place_of: Callable[[str], int | None], thing: Thing, file: str
    ) -> int:
        label = thing.label
        if isinstance(label, int) and not self.names and label < len(classes):
            return label
        label = self.names[label] if isinstance(label, int) and label < len(self.names) else label
        if isinstance(label, int) or (place := place_of(label)) is None:
            raise fault(
                f"{file} has a box of the class {label!r}, which the model lacks. Its classes are "
                f"{listing(classes)}. Correct the file, or list them in dataset.classes.",
                "classes",
                "unknown_label",
            )
        return place
