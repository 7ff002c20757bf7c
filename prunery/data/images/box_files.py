"""Boxes as COCO, Pascal VOC and YOLO write them."""

import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from prunery.data.folders import split_of
from prunery.data.images.album import Album, plain
from prunery.data.lines import check_size, lines_of
from prunery.data.samples import MALFORMED, Request, fault, listing
from prunery.data.split_names import SplitName
from prunery.data.tables.json_rows import json_document
from prunery.inference.pixels import Size
from prunery.spec import limits
from prunery.spec.errors import InputError

OVERHANG = 0.02
"""Of an image's side. Labelling tools round, and VOC counts from 1."""


@dataclass(frozen=True)
class Thing:
    label: str | int
    """A name, or a position among the classes."""
    corners: tuple[float, ...]
    is_crowd: bool = False
    """Then it is neither missed nor wrongly found."""


@dataclass(frozen=True)
class Labelled:
    """One image's things."""

    things: list[Thing]
    file: str
    """Where they are written."""
    size: Size | None = None
    """The image's, as that file has it. Without one, the corners are shares of the sides."""
    split: SplitName | None = None


@contextmanager
def _reading(file: str, form: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (*MALFORMED, ElementTree.ParseError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise fault(f"{file} is not {form}: {cause}. Correct it, or export it again.") from None


def _side(written: str | float | None) -> int:
    return int(float(written or 0))


def _name(written: str) -> str:
    return unicodedata.normalize("NFC", written.strip())


def read_coco(
    folder: Path, files: list[str], images: list[str], request: Request
) -> tuple[dict[str, Labelled], list[str]]:
    """By image, and the classes in the order of their ids."""
    found: dict[str, Labelled] = {}
    classes: dict[int, str] = {}
    used: set[int] = set()
    album = Album(images, ())
    for file in files:
        document = json_document(folder / file, request.source.encoding)
        if not (isinstance(document, dict) and {"images", "categories"} <= document.keys()):
            continue
        if not document.get("annotations"):
            continue  # A benchmark's test images, whose boxes it keeps to itself.
        with _reading(file, "COCO's JSON"):
            own = {each["id"]: _name(str(each["name"])) for each in document["categories"]}
            by_id, split = {}, split_of(f"{file.removesuffix('.json')}/")
            for each in document["images"]:
                image = _image_named(each["file_name"], file, split, album)
                size = (_side(each.get("height")), _side(each.get("width")))
                if image in found:
                    raise fault(f"{found[image].file} and {file} both list {image}. Keep one.")
                by_id[each["id"]] = found[image] = Labelled([], file, size, split)
            for each in document["annotations"]:
                if each["image_id"] not in by_id or each["category_id"] not in own:
                    raise fault(f"Annotation {each.get('id')} of {file} has no image or no class.")
                x, y, width, height = map(float, each["bbox"])
                corners, label = (x, y, x + width, y + height), own[each["category_id"]]
                by_id[each["image_id"]].things.append(
                    Thing(label, corners, bool(each.get("iscrowd")))
                )
                used.add(each["category_id"])
            # Roboflow lists the project itself as a class, above the real ones.
            parents = {_name(str(each.get("supercategory"))) for each in document["categories"]}
            classes |= {
                at: name for at, name in own.items() if at in used or name not in parents or at
            }
    return found, [classes[at] for at in sorted(classes)]


def _image_named(name: str, file: str, split: SplitName | None, album: Album) -> str:
    # Images that were split afresh keep their old folder in the document.
    fitting = album.named(name) or [
        image
        for image in album.named(plain(name).rpartition("/")[2])
        if split is None or split_of(image) in (None, split)
    ]
    fitting = [image for image in fitting if split_of(image) == split] or fitting
    if len(fitting) != 1:
        cause = f"could be any of {listing(fitting)}" if fitting else "is not there"
        raise fault(f"{file} labels the image {name}, which {cause}.")
    return fitting[0]


def read_voc(folder: Path, file: str) -> Labelled:
    check_size(folder / file, limits.MAX_DOCUMENT_BYTES)
    with _reading(file, "Pascal VOC's XML"):
        root = ElementTree.parse(folder / file).getroot()
        if root.tag != "annotation":
            raise ValueError(f"it holds <{root.tag}>, not <annotation>")
        things = [
            Thing(
                _name(each.findtext("name", "")),
                tuple(
                    float(each.findtext(f"bndbox/{at}", ""))
                    for at in ("xmin", "ymin", "xmax", "ymax")
                ),
                each.findtext("difficult", "").strip() == "1",
            )
            for each in root.findall("object")
        ]
        height, width = (_side(root.findtext(f"size/{at}")) for at in ("height", "width"))
    return Labelled(things, file, (height, width))


def read_yolo(folder: Path, file: str) -> Labelled:
    things = []
    for number, line in enumerate(lines_of(folder / file, None, file), 1):
        if not line.strip():
            continue
        with _reading(f"Line {number} of {file}", "a class and a box, as YOLO writes them"):
            label, *numbers = map(
                float, line.replace(",", "." if len(line.split()) > 4 else " ").split()
            )
            if label < 0 or not label.is_integer():
                raise ValueError("its class is not a whole number")
            if len(numbers) in (4, 5):
                centre, half = np.array(numbers[:2]), np.array(numbers[2:4]) / 2
                corners = (*(centre - half), *(centre + half))
            else:
                outline = np.reshape(numbers, (max(3, len(numbers) // 2), 2))
                corners = (*outline.min(0), *outline.max(0))
        things.append(Thing(int(label), corners))
    return Labelled(things, file)


def in_pixels(labelled: Labelled, image: str, size: Size) -> list[Thing]:
    """Refuses boxes that cannot belong to this image."""
    sides = np.array(size[::-1] * 2)
    if labelled.size and all(labelled.size) and labelled.size != size:
        raise fault(
            f"{labelled.file} says that {image} is {labelled.size[1]}x{labelled.size[0]}, but it "
            f"is {size[1]}x{size[0]}. Export the images and their labels together."
        )
    things = []
    for thing in labelled.things:
        corners = np.array(thing.corners) * (1 if labelled.size else sides)
        slack = np.maximum(OVERHANG * sides, 1)
        if not ((-slack <= corners) & (corners <= sides + slack)).all() or any(
            corners[2:] < corners[:2]
        ):
            raise fault(
                f"{labelled.file} has a box from ({corners[0]:g}, {corners[1]:g}) to "
                f"({corners[2]:g}, {corners[3]:g}), which is not within {image}, of "
                f"{size[1]}x{size[0]}. Correct or remove it."
            )
        things.append(replace(thing, corners=tuple(corners.clip(0, sides))))
    return things
