"""Numbers and dates as people write them."""

import re
from contextlib import suppress
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

NOT_A_LABEL = frozenset({"", "?", "na", "nan", "null", "n/a", "#n/a", "<na>", "\\n"})
MISSING = NOT_A_LABEL | {"none", "nat", "-", "--", ".", "\u2013", "\u2014"}
"""Case-folded cells that stand for no value among numbers or dates."""
CAST_AT_ONCE = 100_000
LARGEST = float(np.finfo(np.float32).max)
MONEY = "$€£¥₽₹"
TRUTHS = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
DIGIT_TICKS = {"1": 1.0, "1.0": 1.0, "0": 0.0, "0.0": 0.0}

_NUMBER = r"[-+]?(([1-9]\d{0,2}(G\d{2,3})*G\d{3}|\d+)(M\d*)?|M\d+)([eE][-+]?\d+)?"
Mark = Literal[".", ","]
NUMBER: dict[Mark, str] = {
    ".": _NUMBER.replace("G", ",").replace("M", r"\."),
    ",": _NUMBER.replace("G", r"\.").replace("M", ","),
}
"""By decimal mark. The other mark may group thousands."""

_TIME = r"([T ,]+\d{1,2}:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
YEAR_FIRST = r"\d{4}[-/.]\d{1,2}[-/.]\d{1,2}" + _TIME
_DAY_AND_MONTH = r"(\d{1,2})[-/.](\d{1,2})[-/.]"
YEAR_LAST = _DAY_AND_MONTH + r"(\d{4}|\d\d)" + _TIME
IN_WORDS = rf"(?i:\d{{1,2}}[- ]{_MONTH}|{_MONTH} \d{{1,2}})[-, ]+(\d{{4}}|\d\d){_TIME}"
DATE = f"({YEAR_FIRST})|({YEAR_LAST})|({IN_WORDS})"


def present(cells: pd.Series) -> pd.Series:
    return cells[~cells.str.lower().isin(MISSING)]


def plain_numbers(cells: pd.Series) -> np.ndarray | None:
    return plain_columns({"": pa.chunked_array([pa.array(cells.tolist(), pa.large_string())])}).get(
        ""
    )


def plain_columns(columns: dict[str, pa.ChunkedArray]) -> dict[str, np.ndarray]:
    """The values of those whose every cell is empty or a finite number as a program writes it."""
    names = list(columns)
    if len(names) == 1 or 0 < sum(map(len, columns.values())) <= CAST_AT_ONCE:
        text = pa.chunked_array(
            [part for each in columns.values() for part in each.chunks], columns[names[0]].type
        ).combine_chunks()
        with suppress(pa.ArrowInvalid):
            numbers = compute.if_else(compute.equal(text, ""), None, text).cast(pa.float64())
            values = numbers.to_numpy(zero_copy_only=False).reshape(len(names), -1)
            fit = ~(np.abs(values) > LARGEST).any(axis=1)
            return {name: row for name, row, fits in zip(names, values, fit, strict=True) if fits}
    if len(names) < 2:
        return {}
    halves = names[: len(names) // 2], names[len(names) // 2 :]
    first, second = (plain_columns({name: columns[name] for name in half}) for half in halves)
    return first | second


def are_truths(cells: pd.Series) -> bool:
    return bool(cells.str.lower().isin(list(TRUTHS)).all())


def undecorated(cells: pd.Series) -> pd.Series:
    """Without currency and percent signs, spaces in thousands, and other ways to write minus."""
    cells = cells.str.normalize("NFKC").str.replace(f" *[{MONEY}%] *", "", regex=True)
    for _ in range(2):  # Matches cannot overlap, so every other group is left to a second pass.
        cells = cells.str.replace("(\\d)[ '\u2019](\\d{3})", r"\1\2", regex=True)
    cells = cells.str.replace("^[\u2212\u2013]", "-", regex=True)
    return cells.str.replace(r"^\((.*)\)$|^(.*\d)-$", r"-\1\2", regex=True)


def possible_marks(cells: pd.Series) -> list[Mark]:
    """The decimal marks under which the most of these undecorated cells are numbers."""
    counts = {mark: cells.str.fullmatch(pattern).sum() for mark, pattern in NUMBER.items()}
    return [mark for mark, count in counts.items() if count == max(counts.values())]


def to_numbers(cells: pd.Series, mark: Mark) -> np.ndarray:
    """The values, with NaN for a cell that is no number."""
    bare = undecorated(cells)
    digits = bare.where(bare.str.fullmatch(NUMBER[mark]), "nan")
    digits = digits.str.replace("," if mark == "." else ".", "").str.replace(",", ".")
    return digits.to_numpy(float) / np.where(cells.str.endswith("%"), 100, 1)


def possible_orders(cells: pd.Series) -> list[bool]:
    """The values of `day_first` that these dates leave open: none if it makes no difference."""
    pairs = [re.split(r"\D", cell)[:2] for cell in cells[cells.str.fullmatch(YEAR_LAST)].unique()]
    if all(int(first) == int(second) for first, second in pairs):
        return []
    if any(int(first) > 12 for first, _ in pairs):
        return [True]
    return [False] if any(int(second) > 12 for _, second in pairs) else [True, False]


def to_days(cells: pd.Series, *, day_first: bool) -> np.ndarray:
    """Days since 1970, with NaN for a cell that is no date."""
    dates = cells.where(cells.str.fullmatch(DATE))
    # Given as month first, which pandas assumes; it would swap an impossible month silently.
    dates = dates.str.replace(
        f"^{_DAY_AND_MONTH}", r"\2/\1/" if day_first else r"\1/\2/", regex=True
    )
    dates = dates.mask(dates.str.match(r"(1[3-9]|[2-9]\d)/"))
    moments = pd.to_datetime(dates, format="mixed", errors="coerce", utc=True)
    return ((moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)).to_numpy(float)
