"""Tells what a file or folder holds, and hands it to the right reader.

Readers are imported when needed: a job on arrays never pays for pandas or Pillow.
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from prunery.data.arrays import read_array_files, read_npz
from prunery.data.file_kinds import MEDIA, SUFFIXES, kind_of, may_hold_lines, suffix_of
from prunery.data.folders import read_class_folders, split_of_file
from prunery.data.idx import read_idx
from prunery.data.media import media_files
from prunery.data.samples import Parts, Raw, Request, Samples, fault, listing
from prunery.data.split_names import words_of
from prunery.data.split_sources import file_for_each_split, read_splits
from prunery.spec.archives import unpack
from prunery.spec.walking import list_files

FORMS = (
    "Prunery reads .npz arrays, IDX files, a table (CSV, TSV, Excel, Parquet, JSON), a folder or "
    "zip of images (JPEG, PNG, WebP and the like), recordings (WAV, FLAC) or texts with one folder "
    "for each class, and images or recordings with a table of their labels."
)
MOST_TABLES = 12
"""Beside images. More are notes on single images, not lists of them."""
NOTES = frozenset({"readme", "license", "licence"})
ASIDES = NOTES | {"info", "metadata", "config", "labels", "classes", "vocab"}


def read_parts(path: Path, request: Request, like: Samples | None = None) -> Parts:
    """The splits in one source. `like` is the training split, whose columns a table follows."""
    if folder := as_folder(path, request):
        return _read_folder(folder, path.resolve().name, request, like)
    kind = kind_of(path.name)
    if kind in ("npz", "npy"):
        return read_npz(path, request)
    if kind == "idx":
        return read_idx(path.parent, path.name, [path.name], request)
    if kind in MEDIA:
        read = partial(media_files, path.parent, request)
        return read_class_folders(path.name, [path.name], [], read, request)
    if kind == "pickle":
        raise fault(f"{path.name} is a pickle, which is never loaded. {FORMS}")
    if kind == "foreign":
        raise fault(f"{path.name} is in a format that is not read. {FORMS}")
    is_plain = may_hold_lines(path.name) and not request.source.texts
    if is_plain and not request.labelled and request.reads_tokens:
        from prunery.data.text.files import read_lines

        return {"train": read_lines(path, request)}
    from prunery.data.tables.reader import read_table

    return read_table(path, request, like)


def as_folder(path: Path, request: Request) -> Path | None:
    """The folder itself, or a zip's contents. None for any other file."""
    if not path.exists():
        raise fault(f"There is no file or folder {path}. Correct the path.")
    if path.is_dir() or kind_of(path.name) != "zip":
        return path if path.is_dir() else None
    folder = Path(tempfile.mkdtemp(prefix="unpacked-", dir=request.scratch))
    unpack(path, folder)
    return folder


def files_in(path: Path, request: Request) -> tuple[Path, list[str]]:
    """A folder, and the files below it that `path` stands for."""
    folder = as_folder(path, request)
    return (folder, list_files(folder, path.name)) if folder else (path.parent, [path.name])


def _read_folder(folder: Path, name: str, request: Request, like: Samples | None) -> Parts:
    files = list_files(folder, name)
    found: dict[str | None, list[str]] = {kind: [] for kind in (*SUFFIXES, "idx", None)}
    for file in files:
        found[kind_of(file)].append(file)
    whole = found["npz"] or found["table"]
    texts = [file for file in found["text"] if "/" in file or not request.labelled]
    if found["idx"]:
        return read_idx(folder, name, found["idx"], request)
    # A read-me or a picture may lie beside tables or arrays; samples come in many files.
    beside = 3 * len(whole or found["npy"])
    media = max((found[kind] for kind in MEDIA), key=len)
    read: Callable[[list[str]], Raw]
    if len(media) > beside and len(media) * 2 >= len(texts):
        samples, read = media, partial(media_files, folder, request)
        if request.labelled and (tables := _tables_beside_images(files, found["table"])):
            from prunery.data.images.listed import read_listed_images

            if parts := read_listed_images(folder, samples, tables, request, like):
                return parts
    elif request.has_splits and not request.labelled and (lists := _lists_of_lines(texts)):
        return _read_split_files(folder, name, lists, request, like)
    elif len(texts) > beside:
        from prunery.data.text.files import read_text_files

        samples, read = texts, partial(read_text_files, folder, request.source.encoding)
    elif found["npy"] and not whole:
        return read_array_files(folder, name, found["npy"], request)
    elif whole := whole or _likely_tables(files, request.has_splits and like is None):
        return _read_split_files(folder, name, whole, request, like)
    else:
        raise fault(f"Found no data in {name}, among: {listing(files) or 'no files'}. {FORMS}")
    others = sorted(set(files) - set(samples))
    # Where no labels are needed, those that lie about are no loss.
    others = [at for at in others if request.labelled or kind_of(at) in (*MEDIA, "foreign")]
    return read_class_folders(name, samples, others, read, request)


def _tables_beside_images(files: list[str], tables: list[str]) -> list[str]:
    others = [
        [file for file in files if suffix_of(file) == suffix and not is_note(file)]
        for suffix in ("json", "txt")
    ]
    return [file for kind in (tables, *others) if len(kind) <= MOST_TABLES for file in kind]


def _lists_of_lines(texts: list[str]) -> list[str]:
    """So few files are not samples, but hold one on each line."""
    lists = [file for file in texts if not is_note(file)]
    return lists if len(lists) == 1 or (len(lists) <= 3 and all(map(split_of_file, lists))) else []


def is_note(file: str) -> bool:
    return not NOTES.isdisjoint(words_of(Path(file).name))


def _likely_tables(files: list[str], trains: bool) -> list[str]:
    """Among files whose suffix leaves it open: those named for a split, or the only one."""
    possible = [
        file
        for file in files
        if (kind_of(file) == "text" or suffix_of(file) == "json") and not is_note(file)
    ]
    return possible if len(possible) == 1 else files_of_splits(possible, trains)


def files_of_splits(files: list[str], trains: bool) -> list[str]:
    """Those named for one and, if training needs a file and has none, the others of their kind."""
    named = [file for file in files if split_of_file(file)]
    needs_one = trains and "train" not in map(split_of_file, named)
    kinds = set(map(suffix_of, named)) if needs_one else set()
    return [
        file
        for file in files
        if split_of_file(file)
        or (suffix_of(file) in kinds and ASIDES.isdisjoint(words_of(Path(file).name)))
    ]


def _read_split_files(
    folder: Path, name: str, files: list[str], request: Request, like: Samples | None
) -> Parts:
    """One table or .npz, or one for each split, such as train.csv, dev.csv and test.csv."""
    splits = file_for_each_split(name, files)
    if len(splits) == 1:
        return read_parts(folder / next(iter(splits.values())), request, like)
    return read_splits(
        splits, lambda file, train: read_parts(folder / file, request, like or train), request
    )
