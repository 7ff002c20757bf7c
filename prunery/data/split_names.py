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
FILLER = re.compile(r"(data|dataset|set|images|imgs|files)$")


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", name.casefold())


def split_named(name: str) -> SplitName | None:
    """The one split that a name such as `TrainData`, `val2017` or `r8-test.csv` speaks of."""
    words = words_of(re.sub(r"(?<=[A-Za-z])(?=\d{4}(?!\d))", " ", name))
    stems = (word if word in SPLIT_WORDS else FILLER.sub("", word) for word in words)
    splits = {SPLIT_WORDS[stem] for stem in stems if stem in SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None
