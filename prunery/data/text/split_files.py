"""A source that is one file, or a folder with a file for each split."""

from collections.abc import Callable, Collection
from pathlib import Path

from prunery.data.file_kinds import suffix_of
from prunery.data.reading import files_in, files_of_splits
from prunery.data.samples import Parts, Request, Samples, fault, listing
from prunery.data.split_sources import file_for_each_split, read_splits


def read_each(
    path: Path,
    request: Request,
    like: Samples | None,
    suffixes: Collection[str],
    read: Callable[[Path], Samples],
) -> Parts:
    folder, files = files_in(path, request)
    named = files_of_splits(files, request.has_splits and like is None)
    files = named or [file for file in files if len(files) == 1 or suffix_of(file) in suffixes]
    if not (splits := file_for_each_split(path.name, files, "train")):
        raise fault(f"{path.name} must hold a file of {listing(suffixes)}, or one for each split.")
    return read_splits(splits, lambda file, train: {"train": read(folder / file)}, request)
