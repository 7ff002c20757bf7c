"""Zipping a folder so that the same files always give the same bytes, and are uploaded once."""

import shutil
from pathlib import Path
from zipfile import ZipFile, ZipInfo

from prunery.spec.errors import InputError
from prunery.spec.walking import list_files

# A hub model's folder often holds its weights again for each framework.
OTHER_WEIGHTS = (".bin", ".h5", ".msgpack", ".onnx", ".ot")


def pack(folder: Path, archive: Path) -> None:
    """Store the folder's files at the archive's root, without times, owners or hidden files."""
    files = sorted(folder / file for file in list_files(folder, folder.name))
    if odd := next((file for file in files if not file.is_file()), None):
        message = f"{odd} is a broken link or a special file. Mend or remove it."
        raise InputError(message, code="unreadable_file")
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
