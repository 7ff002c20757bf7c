"""When two names or labels are the same."""

import re
import unicodedata
from decimal import Decimal

NUMBER = re.compile(r"[+-]?\d{1,30}(\.\d{1,30})?")


def folded(text: str) -> str:
    """The text without what people do not mean: letter case and extra spaces."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def label_key(label: str) -> str:
    """Equal for spellings of one label, such as ' Cat' and 'cat', or '1.0' and '1'."""
    label = folded(label)
    return f"{Decimal(label).normalize() + 0:f}" if NUMBER.fullmatch(label) else label
