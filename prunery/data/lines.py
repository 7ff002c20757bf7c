"""Opens a text file, gzipped or not, and names what is wrong with it."""

import gzip
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

from prunery.data.samples import fault
from prunery.spec import limits
from prunery.spec.archives import DAMAGED

BLOCK_BYTES = 2**22


def check_size(path: Path, most_bytes: int | None = None) -> None:
    """Refuse a file past the limits before it is parsed, which takes far longer."""
    size, lines, most_bytes = 0, 0, most_bytes or limits.MAX_IN_MEMORY_BYTES
    # `lines_of` names the damage, if there is any.
    with suppress(*DAMAGED, OSError), _open(path, "rb") as file:
        while block := file.read(BLOCK_BYTES):
            size += len(block)
            lines += max(block.count(b"\n"), block.count(b"\r"))
            limits.check_limit(path.name, size, most_bytes, "bytes unpacked")
            limits.check_limit(path.name, lines, limits.MAX_LINES, "lines")


def lines_of(path: Path, encoding: str | None, name: str | None = None) -> Iterator[str]:
    """The lines, with their own endings."""
    name, longest = name or path.name, limits.MAX_TEXT_CHARACTERS
    with _opened_as_text(path, encoding, name) as file:
        while line := file.readline(longest + 1):
            limits.check_limit(name, len(line), longest, "characters in a line")
            yield _clean(line)


def text_of(path: Path, encoding: str | None) -> str:
    with _opened_as_text(path, encoding, path.name) as file:
        return _clean(file.read())


def _clean(text: str) -> str:
    if "\0" in text:
        raise UnicodeError
    return text.removeprefix("\ufeff")


@contextmanager
def _opened_as_text(path: Path, encoding: str | None, name: str) -> Iterator[IO[str]]:
    try:
        with _open(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            yield file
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
