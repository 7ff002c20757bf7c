"""The splits and classes of a folder's files, where each class has a folder."""

import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from itertools import chain
from pathlib import PurePosixPath

import numpy as np

from prunery.data.samples import (
    NoLabels,
    Parts,
    Raw,
    RawLabels,
    Request,
    Samples,
    fault,
    listing,
    storable,
)
from prunery.data.split_names import SplitName, split_named
from prunery.spec.errors import InputError

PART = re.compile(r"(.*[\W_])?(part|batch|shard|chunk|images|imgs)[\W_]*\d+", re.IGNORECASE)
"""A folder that holds one piece of a large download."""
UNLABELLED = frozenset({"unsup", "unlabeled", "unlabelled"})
ARRANGE = (
    "Arrange the files as CLASS/FILE, or as train/CLASS/FILE with val and test beside train. "
    "Images may instead have a table beside them, with each one's file name and label"
)

Level = dict[str, list[str]]
"""Files by the folder that holds them at one depth."""


def read_class_folders(
    name: str,
    files: list[str],
    others: list[str],
    read: Callable[[list[str]], Raw],
    request: Request,
) -> Parts:
    """Samples from `files`, labelled by their folders. `others` are files of another kind."""
    if not request.labelled:
        splits = (
            _splits_alone(files, request)
            if request.has_splits
            else by_split(files, lambda file: None)
        )
        parts = {split: Samples(read(own), {}, names=own) for split, own in splits.items()}
        _warn_of_left_out(name, others, parts, request)
        return parts
    parts = {}
    known = request.source.classes or request.model_classes or ()
    unlabelled = UNLABELLED - {label.casefold() for label in known}
    for split, level in _layout(name, files).items():
        if request.source.screen and not request.source.classes:
            _refuse_splits_as_classes(name, level)
        classes = {label: of for label, of in level.items() if label.casefold() not in unlabelled}
        if not classes and split != "train":
            continue
        classes = classes or level
        paths = [path for members in classes.values() for path in members]
        labels = np.repeat(list(map(storable, classes)), list(map(len, classes.values())))
        target = RawLabels(f"The {split} folder of {name}", labels, remedy=ARRANGE)
        parts[split] = Samples(read(paths), {request.main_output: target}, names=paths)
    used = {path for samples in parts.values() for path in samples.names or ()}
    homes = {path.rpartition("/")[0] for path in used}
    # A read-me or a licence above the classes' folders is no sample.
    above = {"", *(str(up) for home in homes for up in PurePosixPath(home).parents)} - homes
    left_out = [path for path in files if path not in used]
    left_out += [path for path in others if path.rpartition("/")[0] not in above]
    _warn_of_left_out(name, left_out, parts, request)
    return parts


def _refuse_splits_as_classes(name: str, level: Level) -> None:
    """As `train` and `holdout` would be, each with a folder for every class."""
    if not (1 < len(level) <= 3 and any(map(split_named, level))):
        return
    first, *others = (
        set(_level([path.partition(f"{label}/")[2] for path in members], 0))
        for label, members in level.items()
    )
    if len(first) > 1 and all(each == first for each in others):
        raise fault(
            f"The folders {listing(level)} of {name} hold the same folders. If they are splits, "
            "call them train, val and test. If they are classes, list them in dataset.classes.",
            "classes",
        )


def _warn_of_left_out(name: str, files: list[str], parts: Parts, request: Request) -> None:
    if files:
        unplaced = "in no class's folder or are " * request.labelled
        request.warn(
            "files_left_out",
            f"{len(files):,} files of {name} are left out, as they are {unplaced}of another kind "
            f"than its {next(iter(parts.values())).raw.kind}: {listing(files)}.",
        )


def split_of(file: str) -> SplitName | None:
    """By the innermost folder that names one. CamVid keeps its masks in `trainannot`."""
    folders = reversed(file.split("/")[:-1])
    return next(filter(None, (split_named(at.removesuffix("annot")) for at in folders)), None)


def split_of_file(file: str) -> SplitName | None:
    """For a file that holds a whole split: by its name, or else by its folder."""
    return split_named(PurePosixPath(file).name) or split_of(file)


def by_split(
    files: list[str], split: Callable[[str], SplitName | None] = split_of
) -> dict[SplitName, list[str]]:
    splits: dict[SplitName, list[str]] = {}
    for file in files:
        splits.setdefault(split(file) or "train", []).append(file)
    return splits if "train" in splits or len(splits) == 1 else {"train": files}


def class_folders(files: list[str]) -> dict[str, str]:
    """Each file's class by its folder. Empty unless the folders look like classes."""
    try:
        splits = _layout("", files).values()
    except InputError:
        return {}
    names = {name for level in splits for name in level}
    if sum(not (split_named(name) or PART.fullmatch(name)) for name in names) < 2:
        return {}
    return {file: name for level in splits for name, members in level.items() for file in members}


def _splits_alone(files: list[str], request: Request) -> dict[SplitName, list[str]]:
    """Where no labels are needed, a class called `valid` or `test_tube` is still no split."""
    with suppress(NoLabels):
        if len(layout := _layout("", files)) > 1 or class_folders(files):
            homes = {
                file: split
                for split, level in layout.items()
                for file in chain.from_iterable(level.values())
            }
            return by_split(files, lambda file: homes.get(file) or split_of(file))
    named = set(map(split_of, files)) - {None}
    has_siblings = any("/" in file and not split_of(file) for file in files)
    if len(named) == 1 and "train" not in named and has_siblings:
        message = "With no folder called train, the folders are not taken for splits."
        request.warn("splits_not_used", f"{message} Rename them, or set dataset.validation.")
        return {"train": files}
    return by_split(files)


def _layout(name: str, files: list[str]) -> dict[SplitName, Level]:
    top, depth = _below_wrappers(files, 0)
    inner = {folder: _level(members, depth + 1) for folder, members in top.items()}
    named = [folder for folder in top if split_named(folder)]
    nested = [folder for folder in top if inner[folder]]
    splits: dict[SplitName, Level] = defaultdict(lambda: defaultdict(list))
    if (
        top
        and all(below and all(map(split_named, below)) for below in inner.values())
        and not named
    ):
        for label, below in inner.items():
            for folder, members in below.items():
                splits[split_named(folder) or "train"][label] += members
    # One class may well be called "train", so a split must have folders within it.
    elif set(named) & set(nested) and (len(named) > 1 or named == nested):
        for folder in named:
            for label, members in _below_wrappers(top[folder], depth + 1)[0].items():
                splits[split_named(folder) or "train"][label] += members
    elif len(top) > len(named) or len(top) == 1:
        splits["train"] = top
    if not splits:
        raise NoLabels(f"{name} has no folder for each class ({listing(files, 3)}). {ARRANGE}.")
    return splits


def _below_wrappers(files: list[str], depth: int) -> tuple[Level, int]:
    """The first level that has several folders, or else the last that has any."""
    level = _level(files, depth)
    while len(level) == 1 and (below := _level(next(iter(level.values())), depth + 1)):
        level, depth = below, depth + 1
    return level, depth


def _level(files: list[str], depth: int) -> Level:
    level = defaultdict(list)
    for path in files:
        if len(parts := path.split("/")) > depth + 1:
            level[parts[depth]].append(path)
    return level
