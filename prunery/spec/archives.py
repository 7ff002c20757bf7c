"""Unpacking a user's zip, with every file kept inside its folder."""

import lzma
import shutil
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace
from typing import Any

from prunery.spec import limits
from prunery.spec.errors import InputError

DAMAGED = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeDecodeError)
"""What reading a broken compressed file raises, besides `OSError`."""

UTF8_FLAG = 0x800


def unpack(archive: Path, folder: Path) -> None:
    """Unpack a zip into `folder`. Its size, file count and paths are checked first."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = [member for member in zipped.infolist() if not _name(member).endswith("/")]
            size = sum(member.file_size for member in members)
            limits.check_limit(archive.name, len(members), limits.MAX_FILES, "files")
            limits.check_limit(archive.name, size, limits.MAX_UNPACKED_BYTES, "bytes unpacked")
            places = _places(archive, members)
            folder.mkdir(parents=True, exist_ok=True)
            if size > shutil.disk_usage(folder).free:
                raise _refusal(archive, f"it needs {size:,} bytes, more than the disk has free")
            for place, member in places.items():
                (folder / place).parent.mkdir(parents=True, exist_ok=True)
                # zipfile stops at the declared size, so a member cannot outgrow the check above.
                with zipped.open(member) as packed, (folder / place).open("wb") as file:
                    shutil.copyfileobj(packed, file)
    except (*DAMAGED, OSError, NotImplementedError) as error:
        raise _refusal(archive, f"{error}. Zip it again") from None


def _places(archive: Path, members: list[zipfile.ZipInfo]) -> dict[Path, zipfile.ZipInfo]:
    places: dict[Path, zipfile.ZipInfo] = {}
    for member in members:
        name = _name(member)
        place = Path(name)
        if PureWindowsPath(name).anchor or ".." in place.parts or not place.parts:
            raise _refusal(archive, f"'{name}' leads out of its folder. Zip it with relative paths")
        if stat.S_ISLNK(member.external_attr >> 16):
            raise _refusal(archive, f"'{name}' is a symbolic link. Zip the file itself")
        if member.flag_bits & 1:
            raise _refusal(archive, f"'{name}' is encrypted. Zip it without a password")
        if places.setdefault(place, member) is not member:
            raise _refusal(archive, f"it holds '{name}' twice. Zip it again")
    return places


def _name(member: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 names without saying so, and some Windows tools write backslashes."""
    name = member.filename
    if not member.flag_bits & UTF8_FLAG:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")


def _refusal(archive: Path, cause: str) -> InputError:
    return InputError(f"Cannot unpack {archive.name}: {cause}.", code="invalid_archive")


def zipped(files: Mapping[str, Iterable[bytes]]) -> Iterator[bytes]:
    """A zip, a part at a time, from each file's own parts."""
    written: list[bytes] = []

    def write(part: bytes) -> int:
        written.append(bytes(part))
        return len(part)

    sink: Any = SimpleNamespace(write=write, flush=lambda: None)
    with zipfile.ZipFile(sink, "w") as archive:
        for name, parts in files.items():
            with archive.open(name, "w", force_zip64=True) as member:
                for part in parts:
                    member.write(part)
                    yield b"".join(written)
                    written.clear()
    yield b"".join(written)
