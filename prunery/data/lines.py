"""Opens a text file, gzipped or not, and names what is wrong with it."""

import gzip
from collections.abc import Iterator
from pathlib import Path

from prunery.data.samples import fault
from prunery.spec import limits
from prunery.spec.archives import DAMAGED


def lines_of(path: Path, encoding: str | None, name: str | None = None) -> Iterator[str]:
    """The lines with their own endings, within the limits on a line and on the whole."""
    name, size = name or path.name, 0
    opener = gzip.open if path.suffix.casefold() == ".gz" else open
    try:
        with opener(path, "rt", encoding=encoding or "utf-8", newline="") as file:
            while line := file.readline(limits.MAX_TEXT_BYTES + 1):
                if "\0" in line:
                    raise UnicodeError
                yield line if size else line.removeprefix("\ufeff")
                size += len(line)
                limits.check_limit(name, len(line), limits.MAX_TEXT_BYTES, "characters in a line")
                limits.check_limit(name, size, limits.MAX_IN_MEMORY_BYTES, "characters")
    except UnicodeError:
        raise fault(
            f"{name} is not {encoding or 'UTF-8'} text. Save it as UTF-8 (in Excel: CSV UTF-8), "
            "or name its encoding, such as cp1252 or utf-16, in dataset.encoding.",
            "encoding",
        ) from None
    except (*DAMAGED, OSError) as error:
        raise fault(f"Cannot read {name}: {error}.") from None
