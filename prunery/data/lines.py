"""Opens a text file, gzipped or not, and names what is wrong with it."""

import gzip
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from prunery.data.samples import fault
from prunery.spec import limits
from prunery.spec.archives import DAMAGED

BLOCK_BYTES = 2**22


def check_size(path: Path) -> None:
    """Refuse a file past the limits before it is parsed, which takes far longer."""
    size = lines = 0
    # `lines_of` names the damage, if there is any.
    with suppress(*DAMAGED, OSError), _open(path, "rb") as file:
        while block := file.read(BLOCK_BYTES):
            size += len(block)
            lines += max(block.count(b"\n"), block.count(b"\r"))
            limits.check_limit(path.name, size, limits.MAX_IN_MEMORY_BYTES, "bytes unpacked")
            limits.check_limit(path.name, lines, limits.MAX_LINES, "lines")


def lines_of(path: Path, encoding: str | None, name: str | None = None) -> Iterator[str]:
    """The lines, with their own endings."""
    name, longest = name or path.name, limits.MAX_TEXT_CHARACTERS
    try:
        with _open(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            while line := file.readline(longest + 1):
                limits.check_limit(name, len(line), longest, "characters in a line")
                if "\0" in line:
                    raise UnicodeError
                yield line.removeprefix("\ufeff")
    except UnicodeError:
        raise fault(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8 (in Excel: CSV UTF-8), "
            "or name its encoding, such as cp1252 or utf-16, in dataset.encoding.",
            "encoding",
        ) from None
    except (*DAMAGED, OSError) as error:
        raise fault(f"Cannot read {name}: {error}.") from None


def _open(path: Path, mode: str, **options: Any) -> IO[Any]:
    opener: Any = gzip.open if path.suffix.casefold() == ".gz" else open
    return opener(path, mode, **options)
