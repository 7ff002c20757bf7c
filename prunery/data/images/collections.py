"""What folders of annotated images have in common: their splits, and their lists of classes."""

import re
from collections.abc import Callable, Collection
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import pandas as pd

from prunery.data.file_kinds import kind_of, suffix_of
from prunery.data.folders import by_split, split_of
from prunery.data.images.album import plain
from prunery.data.images.files import ImageFiles
from prunery.data.lines import lines_of
from prunery.data.samples import Parts, Request, Samples, fault, listing
from prunery.data.split_names import SPLIT_WORDS, SplitName, split_named, words_of
from prunery.data.tables.table import Table, open_table
from prunery.spec.job_text import from_yaml

Colour = tuple[int, int, int]
LEGENDS = re.compile(r"(labelmap|label_colou?rs|classes|labels)\.txt|.*\.names|_?class\w*\.csv")
COLOUR = re.compile(r"(\d{1,3})[\s,;]+(\d{1,3})[\s,;]+(\d{1,3})")


def stem(file: str) -> str:
    return PurePosixPath(plain(file)).stem


def split_lists(files: list[str]) -> dict[str, SplitName | None]:
    """Those such as `val.txt` or `autosplit_train.txt`, unless an image has that name."""
    images = {stem(file) for file in files if kind_of(file) == "image"}
    texts = (file for file in files if suffix_of(file) == "txt" and stem(file) not in images)
    names = {file: re.sub(r"\d{4}$", "", stem(file)) for file in texts}
    # The split comes last, so `train_001.txt` is no list, and `train_val.txt` is of no one split.
    ending = (file for file, name in names.items() if SPLIT_WORDS.keys() & words_of(name)[-1:])
    return {file: split_named(names[file]) for file in ending}


def splitter(folder: Path, files: list[str], request: Request) -> Callable[[str], SplitName | None]:
    """An image's split: by its folder, or else by a list."""
    listed: dict[str, SplitName] = {}
    for file, split in split_lists(files).items():
        if split is None:
            continue
        lines = lines_of(folder / file, request.source.encoding, file)
        for line in filter(None, map(str.strip, lines)):
            first = line.replace("\\", "/").rpartition("/")[2]
            listed[stem(first) if kind_of(first) == "image" else plain(first)] = split
    return lambda file: (split_of(file) or listed.get(stem(file))) if request.has_splits else None


def legend(folder: Path, files: list[str], request: Request) -> dict[str, Colour | None]:
    """The classes in order, as a labelling tool lists them, each with its colour if it has one."""
    for file in sorted(files, key=lambda file: file.count("/")):
        name = PurePosixPath(file).name.casefold()
        if suffix_of(name) in ("yaml", "yml") and (names := _names_in_yaml(folder / file)):
            return dict.fromkeys(names)
        if LEGENDS.fullmatch(name) and name.endswith(".csv"):
            return _from_table(open_table(folder / file, replace(request, warnings=[]), ["name"]))
        if LEGENDS.fullmatch(name):
            lines = map(str.strip, lines_of(folder / file, request.source.encoding, file))
            return dict(_entry(line) for line in lines if line and not line.startswith("#"))
    return {}


def _from_table(table: Table) -> dict[str, Colour | None]:
    name = next(filter(None, map(table.find, ("name", "class", "class_names", "label"))), None)
    names = table.cells[name or table.column("name", "classes")].tolist()
    channels = [table.find(word) or table.find(word[0]) for word in ("red", "green", "blue")]
    if not all(channels):
        return dict.fromkeys(names)
    values = table.cells[channels].apply(pd.to_numeric, errors="coerce")
    if not values.isin(range(256)).all(axis=None):
        raise fault(f"The colours in {table.name} must be whole numbers from 0 to 255.")
    return dict(zip(names, map(tuple, values.astype(int).to_numpy().tolist()), strict=True))


def _entry(line: str) -> tuple[str, Colour | None]:
    """From `road`, `road:128,64,128::` or `128 64 128 road`."""
    found = COLOUR.search(line)
    name = COLOUR.sub("", line, 1)
    colour = (int(found[1]), int(found[2]), int(found[3])) if found else None
    return name.partition(":")[0].strip(' \t,;"'), colour


def _names_in_yaml(path: Path) -> list[str] | None:
    try:
        document = from_yaml(path.read_bytes())
    except ValueError as error:
        raise fault(f"Cannot read {path.name}: {error}") from None
    names = document.get("names") if isinstance(document, dict) else None
    if isinstance(names, dict) and all(str(key).isdecimal() for key in names):
        names = [names[key] for key in sorted(names, key=int)]
    return list(map(str, names)) if isinstance(names, list) else None


def unlabelled_images(folder: Path, images: list[str], split: Any, request: Request) -> Parts:
    if not images:
        raise fault(f"Found no images in {folder.name}.")
    return {
        name: Samples(ImageFiles(folder, request.scratch, own), {}, names=own)
        for name, own in by_split(images, split).items()
    }


def paired(
    images: list[str], labels: list[str], key: Callable[[str], str], what: str
) -> dict[str, str]:
    """Each image's file of labels, matched by name within its split's folder."""
    by_key: dict[tuple[SplitName | None, str], list[str]] = {}
    for image in images:
        for split in {None, split_of(image)}:
            by_key.setdefault((split, stem(image)), []).append(image)
    pairs: dict[str, str] = {}
    for label in labels:
        found = by_key.get((split_of(label), key(label))) or by_key.get((None, key(label)), [])
        if not found:
            raise fault(f"The {what} {label} has no image of its name. Add that, or remove it.")
        if len(found) > 1 or found[0] in pairs:
            rivals = [*found, *filter(None, [pairs.get(found[0])])]
            raise fault(f"The {what} {label} shares its name with {listing(rivals)}. Rename them.")
        pairs[found[0]] = label
    return pairs


def warn_of_unlabelled(images: list[str], labelled: Collection[str], request: Request) -> None:
    if left_out := [image for image in images if image not in labelled]:
        request.warn(
            "files_left_out",
            f"{len(left_out):,} images have no labels, and are left out: {listing(left_out)}.",
        )
