"""Opens a text file, gzipped or not, and names what is wrong with it."""

import gzip
import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, Any

import numpy as np

from prunery.data.samples import fault
from prunery.spec import limits
from prunery.spec.archives import DAMAGED

BLOCK_BYTES = 2**22
SEPARATORS = "\t;|,"
"""In order of preference: the comma is the likeliest to occur within cells."""


def check_size(path: Path, most_bytes: int | None = None, *, is_table: bool = False) -> None:
    """Refuse a file past the limits before it is parsed, which takes far longer.

    A file with `most_bytes` of its own is one document, whose lines may have any length.
    """
    size = lines = cells = line = 0
    # `lines_of` names the damage, if there is any.
    with suppress(*DAMAGED, OSError), _open(path) as file:
        while block := file.read(BLOCK_BYTES):
            size, codes = size + len(block), np.frombuffer(block, np.uint8)
            lines += (ends := _commonest(codes, b"\n\r"))
            line = 0 if ends or most_bytes else line + len(block)
            if is_table:
                cells += ends + (_commonest(codes, SEPARATORS.encode()) or _commonest(codes, b" "))
            limits.check_limit(
                path.name, size, most_bytes or limits.MAX_IN_MEMORY_BYTES, "bytes unpacked"
            )
            limits.check_limit(path.name, lines, limits.MAX_LINES, "lines")
            limits.check_limit(
                path.name, line // 4, limits.MAX_TEXT_CHARACTERS, "characters in a line"
            )
            limits.check_limit(path.name, cells, limits.MAX_TABLE_CELLS, "cells")


def _commonest(codes: np.ndarray, marks: bytes) -> int:
    return int(max(np.count_nonzero(codes == mark) for mark in marks))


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
        with _open(path) as file:
            yield io.TextIOWrapper(file, encoding or json.detect_encoding(file.peek(4)), newline="")
    except UnicodeError:
        raise fault(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8 (in Excel: CSV UTF-8), "
            "or in a job name its encoding, such as cp1252 or cp1251, in dataset.encoding.",
            "encoding",
        ) from None
    except (*DAMAGED, OSError) as error:
        raise fault(f"Cannot read {name}: {error}.") from None


def _open(path: Path) -> Any:
    return gzip.open(path) if path.suffix.casefold() == ".gz" else path.open("rb")
