"""Texts that are files of their own, or the lines of one."""

from pathlib import Path

from prunery.data.lines import check_size, lines_of
from prunery.data.samples import Samples, fault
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


def read_lines(path: Path) -> Samples:
    check_size(path)
    texts = [line.strip() for line in lines_of(path, None)]
    if not texts:
        raise fault(f"{path.name} is empty. Write one text on each line.")
    names = [f"line {at}" for at in range(1, len(texts) + 1)]
    return Samples(Texts(texts, path.name, frozenset()), {}, names=names)
