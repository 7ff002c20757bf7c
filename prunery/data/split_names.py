"""The words by which people name a split."""

import re
from typing import Literal

SplitName = Literal["train", "validation", "test"]

SPLIT_WORDS: dict[str, SplitName] = {
    **dict.fromkeys(("train", "training", "trainset"), "train"),
    **dict.fromkeys(
        ("val", "valid", "validation", "validate", "dev", "eval", "testa"), "validation"
    ),
    **dict.fromkeys(("test", "testing", "testset", "t10k", "testb"), "test"),
}


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def split_named(name: str) -> SplitName | None:
    """The split that a name such as `Training_Set` or `r8-test.csv` speaks of, if just one."""
    splits = {SPLIT_WORDS[word] for word in words_of(name) if word in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None
