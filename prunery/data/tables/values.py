"""A table's columns as numbers, dates or categories. A cell that fits none is named."""

from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from prunery.data.samples import fault
from prunery.data.tables import notation
from prunery.data.tables.notation import Mark
from prunery.data.tables.table import Table
from prunery.spec.dataset import DatasetSource
from prunery.spec.preprocessing import TableLayout
from prunery.spec.spelling import folded

Kind = Literal["number", "date", "category"]

SAMPLED_CELLS = 5000


class Values:
    """Notation is the job's, else what the table shows, else that of the training table."""

    def __init__(self, table: Table, source: DatasetSource, like: TableLayout | None) -> None:
        self.table, self._source = table, source
        self._like = like or TableLayout(columns=[])
        self._numbers: dict[str, np.ndarray] = {}
        self._plain = table.plain.get

    @cached_property
    def layout(self) -> TableLayout:
        marks: set[Mark] = set()
        orders: set[bool] = set()
        for name in (at for at in self.table.columns if at not in self.table.stored_fractions):
            # Most columns of a wide table are plain, and have nothing more to tell.
            if (plain := self._plain(name)) is not None and (
                "." in marks or not (plain % 1 > 0).any()
            ):
                continue
            cells = notation.present(self.table.cells[name].iloc[:SAMPLED_CELLS])
            if len(cells) and cells.iloc[:1].str.fullmatch(notation.YEAR_LAST).all():
                open_orders = notation.possible_orders(cells)
                orders.update(open_orders if len(open_orders) == 1 else ())
            elif cells.str.contains("[.,]").any():
                bare = notation.undecorated(cells)
                fit = [at for at, form in notation.NUMBER.items() if bare.str.fullmatch(form).all()]
                marks.update(fit if len(fit) == 1 else ())
        day_first = self._source.day_first
        if day_first is None:
            day_first = orders.pop() if len(orders) == 1 else self._like.day_first
        decimal = self._source.decimal or (marks.pop() if len(marks) == 1 else self._like.decimal)
        return TableLayout(columns=self.table.columns, decimal=decimal, day_first=day_first)

    def kind(self, name: str, rows: np.ndarray) -> Kind:
        """What these rows hold. A few odd cells among numbers are faults, not categories."""
        if self._plain(name) is not None:
            return "number"
        cells = notation.present(self.table.cells[name].iloc[rows])
        if cells.empty or notation.are_truths(cells):
            return "number"
        numbers = notation.undecorated(cells).str.fullmatch(
            "|".join(f"({form})" for form in notation.NUMBER.values())
        )
        if _nearly_all(cells, numbers):
            return "number"
        return "date" if _nearly_all(cells, cells.str.fullmatch(notation.DATE)) else "category"

    def numbers(self, name: str, kind: Kind = "number") -> np.ndarray:
        """float64 for every row, with NaN for an empty cell."""
        is_plain = kind == "number" and name in self.table.plain
        if is_plain and (self.layout.decimal != "," or self.table.has_stored_points(name)):
            return self.table.plain[name]
        if name not in self._numbers:
            cells = notation.present(self.table.cells[name])
            values = self._days(name, cells) if kind == "date" else self._amounts(name, cells)
            if (bad := ~(np.abs(values) <= notation.LARGEST)).any():
                number, cell = next(cells[bad].items())
                raise fault(
                    f"{self.table.place(number, name)} has '{cell[:80]}', "
                    f"which is not a {'date' if kind == 'date' else 'finite number'}. Correct or "
                    "empty the cell or, for a column of codes, list it in dataset.categorical."
                )
            self._numbers[name] = (
                pd.Series(values, cells.index).reindex(self.table.cells.index).to_numpy()
            )
        return self._numbers[name]

    def categories(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Each row's index into the column's distinct folded values, and those values."""
        codes, spellings = self.table.cells[name].factorize()
        distinct, inverse = np.unique(
            np.array(list(map(folded, spellings)), object), return_inverse=True
        )
        return inverse[codes], distinct

    def _amounts(self, name: str, cells: pd.Series) -> np.ndarray:
        decimal = "." if self.table.has_stored_points(name) else self.layout.decimal
        if notation.are_truths(cells):
            return cells.str.lower().map(notation.TRUTHS).to_numpy(float)
        marks = notation.possible_marks(notation.undecorated(cells))
        if self._source.decimal or (decimal and len(marks) > 1):
            marks = [decimal or "."]
        elif len(marks) > 1 and (grouped := cells[cells.str.contains(r"\d,\d{3}")]).size:
            raise fault(
                f"{self.table.place(grouped.index[0], name)} has '{grouped.iloc[0]}', whose comma "
                "may be a decimal mark or may group thousands. Set dataset.decimal to ',' or '.'.",
                "decimal",
            )
        return notation.to_numbers(cells, marks[0])

    def _days(self, name: str, cells: pd.Series) -> np.ndarray:
        orders, known = notation.possible_orders(cells), self.layout.day_first
        if known is not None and (len(orders) > 1 or self._source.day_first is not None):
            orders = [known]
        if len(orders) > 1:
            unclear = cells[cells.str.fullmatch(notation.YEAR_LAST)]
            raise fault(
                f"{self.table.place(unclear.index[0], name)} has '{unclear.iloc[0]}', and no date "
                "shows whether the day or the month is first. Set dataset.day_first.",
                "day_first",
            )
        return notation.to_days(cells, day_first=orders == [True])


def _nearly_all(cells: pd.Series, fits: pd.Series) -> bool:
    odd = cells[~fits]
    rare = len(odd) <= max(1, len(cells) // 50) or odd.nunique() * 10 <= cells.nunique()
    return rare and len(odd) * 3 < len(cells)
