"""A source that is one file, or a folder with a file for each split."""

from collections.abc import Callable, Collection
from pathlib import Path

from prunery.data.file_kinds import suffix_of
from prunery.data.folders import split_of_file
from prunery.data.reading import files_in, files_of_splits
from prunery.data.samples import Parts, Request, Samples, fault, listing
from prunery.data.split_sources import read_splits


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
    splits = {split_of_file(file) or "train": file for file in files}
    if len(splits) != len(files) or not files:
        raise fault(
            f"{path.name} must hold one file, or one named for each split, but has "
            f"{listing(files) or 'none'}. Set dataset.train, .validation and .test."
        )
    return read_splits(splits, lambda file, train: {"train": read(folder / file)}, request)
