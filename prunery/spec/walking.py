"""The files of a folder: those that are read, uploaded and hashed."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable
from pathlib import Path

from prunery.spec import limits
from prunery.spec.errors import InputError

Walk = Callable[[Path], Iterable[Path]]
SYSTEM_NAME = re.compile(
    r"(\.|~\$).*|.*:zone\.identifier|__macosx|__pycache__|thumbs\.db|desktop\.ini|icon\r|@eadir"
    r"|[$#]recycle(\.bin)?|system volume information|lost\+found",
    re.IGNORECASE | re.DOTALL,
)


def list_files(folder: Path, name: str) -> list[str]:
    """Sorted relative paths, without what operating systems and editors leave behind."""
    files: list[str] = []
    for here, folders, names in os.walk(folder, onerror=_refuse, followlinks=True):
        # A link back to a folder above would be walked for ever.
        above = {parent.resolve() for parent in (Path(here) / "_").parents}
        folders[:] = [
            one for one in folders if _is_content(one) and Path(here, one).resolve() not in above
        ]
        relative = Path(here).relative_to(folder)
        files += [(relative / one).as_posix() for one in names if _is_content(one)]
        limits.check_limit(name, len(files), limits.MAX_FILES, "files")
    return sorted(files)


def as_read(folder: Path) -> Iterable[Path]:
    return [folder / file for file in list_files(folder, folder.name)] if folder.is_dir() else []


def digest_of(path: Path, walk: Walk = as_read) -> str:
    """A file's or a folder's SHA-256. One that is missing is left for its reader to name."""
    if path.is_file():
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    digest = hashlib.sha256()
    for member in sorted(filter(Path.is_file, walk(path))):
        digest.update(f"{member.relative_to(path).as_posix()!r}{digest_of(member)}".encode())
    return digest.hexdigest()


def _is_content(name: str) -> bool:
    return not SYSTEM_NAME.fullmatch(name)


def _refuse(error: OSError) -> None:
    message = f"The folder {error.filename} cannot be read: {error.strerror}."
    raise InputError(message, code="unreadable_file")
