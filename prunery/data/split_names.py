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
    """The one split that a name such as `TrainData`, `val2017` or `r8-test.csv` speaks of."""
    parted = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Za-z])(?=\d{4}(?!\d))", " ", name)
    named = (
        {SPLIT_WORDS[at] for at in words_of(each) if at in SPLIT_WORDS} for each in (name, parted)
    )
    splits = next(filter(None, named), set())
    return splits.pop() if len(splits) == 1 else None
