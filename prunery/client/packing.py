"""Zipping a folder so that the same files always give the same bytes, and are uploaded once."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from prunery.spec.errors import InputError

# A hub model's folder often holds its weights again for each framework.
OTHER_WEIGHTS = (".bin", ".h5", ".msgpack", ".onnx", ".ot")


def pack(folder: Path, archive: Path) -> None:
    """Store the folder's files at the archive's root, without times, owners or hidden files."""
    files = list(_files(folder, ()))
    if (folder / "config.json").exists() and any(folder.glob("*.safetensors")):
        files = [file for file in files if file.suffix not in OTHER_WEIGHTS]
    if not files:
        raise InputError(f"The folder {folder} has no files to upload.", code="empty_folder")
    with ZipFile(archive, "w") as zipped:
        for file in files:
            entry = ZipInfo(file.relative_to(folder).as_posix())
            entry.create_system = 3  # Otherwise it names the system that packs.
            entry.file_size = file.stat().st_size
            with file.open("rb") as source, zipped.open(entry, "w") as target:
                shutil.copyfileobj(source, target)


def _files(folder: Path, parents: tuple[Path, ...]) -> Iterator[Path]:
    """Links are followed: the hub's cache, for one, is made of them."""
    real = folder.resolve()
    if real in parents:
        raise InputError(
            f"{folder} links to a folder that contains it. Remove the link.", code="link_loop"
        )
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            yield from _files(entry, (*parents, real))
        elif entry.is_file():
            yield entry
        else:
            raise InputError(
                f"{entry} is a broken link or a special file. Mend or remove it.",
                code="unreadable_file",
            )
