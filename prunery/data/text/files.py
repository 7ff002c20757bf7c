"""Texts that are files of their own, or the lines of one."""

from pathlib import Path

from prunery.data.lines import check_size, lines_of
from prunery.data.samples import Request, Samples, fault
from prunery.data.text.texts import Texts
from prunery.spec import limits


def read_text_files(folder: Path, encoding: str | None, files: list[str]) -> Texts:
    texts, size = [], 0
    for file in files:
        check_size(folder / file)
        texts.append("".join(lines_of(folder / file, encoding, file)).strip())
        size += len(texts[-1])
        limits.check_limit(file, len(texts[-1]), limits.MAX_TEXT_CHARACTERS, "characters")
        limits.check_limit("The folder of texts", size, limits.MAX_IN_MEMORY_BYTES, "characters")
    return Texts(texts, "The folder of texts", frozenset({"encoding"}))


def read_lines(path: Path, request: Request) -> Samples:
    """To predict on, every line is a sample. To train or score on, an empty one is not."""
    check_size(path)
    lines = enumerate((line.strip() for line in lines_of(path, request.source.encoding)), 1)
    texts = {f"line {at}": line for at, line in lines if line or not request.has_splits}
    if not texts:
        raise fault(f"{path.name} is empty. Write one text on each line.")
    raw = Texts(list(texts.values()), path.name, frozenset({"encoding"}))
    return Samples(raw, {}, names=list(texts))
