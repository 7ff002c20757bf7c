"""A table's column that says which split each row is in."""

from collections.abc import Iterable

import pandas as pd

from prunery.data.samples import fault
from prunery.data.split_names import SPLIT_WORDS, SplitName, split_named, words_of
from prunery.data.tables import notation
from prunery.data.tables.table import Table
from prunery.spec.spelling import folded

SPLIT_COLUMNS = frozenset({"split", "set", "subset", "data set", "dataset", "partition"})
SURELY_SPLITS = frozenset({"split", "partition"})
TICKS = notation.TRUTHS | notation.DIGIT_TICKS


def split_column(table: Table, candidates: Iterable[str]) -> str | None:
    """One whose cells name splits, or a tick such as `is_valid`."""
    for name in candidates:
        if folded(name) in SPLIT_COLUMNS or _ticked_split(name):
            if _named_splits(table, name).notna().any():
                return name
        elif name not in table.plain and folded(table.cells[name].iloc[0]) in SPLIT_WORDS:
            words = set(map(folded, table.cells[name].unique()))
            if words <= SPLIT_WORDS.keys() and "train" in map(SPLIT_WORDS.get, words):
                return name
    return None


def refuse_unread_splits(table: Table, unused: Iterable[str]) -> None:
    for name in unused:
        if folded(name) in SURELY_SPLITS and table.cells[name].nunique() <= 3:
            raise fault(
                f"Column '{name}' of {table.name} seems to give splits, but its cells are not "
                "train, validation or test. Write those, or list the column in dataset.ignore.",
                "ignore",
            )


def stated_splits(table: Table, column: str) -> pd.Series:
    splits = _named_splits(table, column)
    if splits.isna().any():
        place = table.place(splits.index[splits.isna()][0], column)
        raise fault(f"{place} names no split. Write train, validation or test.")
    return splits


def _named_splits(table: Table, column: str) -> pd.Series:
    cells = table.cells[column]
    if (ticked := _ticked_split(column)) is None:
        return cells.map({cell: split_named(cell) for cell in cells.unique()})
    return (
        cells.str.lower()
        .map(TICKS)
        .map({1.0: ticked, 0.0: "test" if ticked == "train" else "train"})
    )


def _ticked_split(name: str) -> SplitName | None:
    words = words_of(name)
    return SPLIT_WORDS.get(words[1]) if len(words) == 2 and words[0] == "is" else None
