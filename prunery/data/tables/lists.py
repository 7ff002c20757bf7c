"""Cells that each hold a list of numbers, which JSON and Parquet give joined by semicolons."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from prunery.data.tables.header import LABEL_NAMES
from prunery.data.tables.table import Table
from prunery.spec import limits
from prunery.spec.spelling import folded

NUMBER = r"-?\d+(\.\d*)?(e[-+]?\d+)?"


def number_lists(cells: pd.Series) -> np.ndarray | None:
    """A row for each cell, if all have equally many numbers."""
    return _split(cells).to_numpy(float) if _are_lists(cells) else None


def spread(table: Table, kept: Iterable[str]) -> Table:
    """Gives each place in a list of features its own column: `x.0`, `x.1` and so on."""
    whole = {*map(folded, kept), *LABEL_NAMES}
    lists = [at for at in table.columns if folded(at) not in whole and _are_lists(table.cells[at])]
    if not lists:
        return table
    width = len(table.columns) + sum(table.cells[name].iloc[0].count(";") for name in lists)
    limits.check_limit(table.name, width * len(table.cells), limits.MAX_TABLE_CELLS, "cells")
    columns = [
        _split(cells).add_prefix(f"{name}.") if name in lists else cells
        for name, cells in table.cells.items()
    ]
    cells = pd.concat(columns, axis=1)
    if not cells.columns.is_unique:
        return table
    fractions = table.stored_fractions | {*cells.columns} - {*table.columns}
    return replace(table, cells=cells, stored_fractions=fractions)


def _are_lists(cells: pd.Series) -> bool:
    return (
        ";" in cells.iloc[0]
        and cells.str.count(";").nunique() == 1
        and cells.str.fullmatch(f"({NUMBER}|nan)?(;({NUMBER}|nan)?)+").all()
    )


def _split(cells: pd.Series) -> pd.DataFrame:
    return cells.str.split(";", expand=True).replace("", "nan")
