"""The files of a folder: those that are read, uploaded and hashed."""

import os
import re
from pathlib import Path

from prunery.spec import limits
from prunery.spec.errors import InputError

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


def _is_content(name: str) -> bool:
    return not SYSTEM_NAME.fullmatch(name)


def _refuse(error: OSError) -> None:
    message = f"The folder {error.filename} cannot be read: {error.strerror}."
    raise InputError(message, code="unreadable_file")
