"""Users' text, made fit for a column or a file name."""

import re
from pathlib import PurePosixPath, PureWindowsPath

_UNFIT_FOR_A_NAME = re.compile(r'[\x00-\x1f\x7f<>:"|?*]')
_MAX_NAME_BYTES = 200


def storable(text: str) -> str:
    """PostgreSQL's text cannot hold a NUL, even in a query."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def file_name(given: str) -> str:
    """The last part of a client's path, made safe. It keeps the ending, which tells the format."""
    name = _UNFIT_FOR_A_NAME.sub("_", PureWindowsPath(given).name).strip().lstrip(".") or "upload"
    if len(name.encode()) <= _MAX_NAME_BYTES:
        return name
    ending = "".join(PurePosixPath(name).suffixes[-2:])[-12:]
    return name.encode()[: _MAX_NAME_BYTES - 48].decode(errors="ignore") + ending
