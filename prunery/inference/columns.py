"""A table's rows as features: filled, scaled and one-hot."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from prunery.spec.preprocessing import ColumnSteps


class EncodedRows:
    """Categories are kept as indices, and become one-hot a batch at a time.

    `values` gives each column by name, as `numbers` or as `categories`.
    """

    def __init__(self, values: Any, samples: int, steps: list[ColumnSteps], dtype: str) -> None:
        self._steps, self._dtype = steps, dtype
        starts = np.cumsum([0, *(column.width for column in self._steps)])
        self._width = starts[-1]
        self._numeric_at = starts[:-1][[column.categories is None for column in self._steps]]
        self._numbers = np.empty((samples, len(self._numeric_at)), self._dtype)
        self._ones: list[np.ndarray] = []
        for column, start in zip(self._steps, starts, strict=False):
            if column.categories is None:
                numbers = np.nan_to_num(values.numbers(column.name, column.kind), nan=column.fill)
                place = np.searchsorted(self._numeric_at, start)
                self._numbers[:, place] = (numbers - column.mean) / column.std
            else:
                codes, distinct = values.categories(column.name)
                places = {name: start + at for at, name in enumerate(column.categories)}
                loose = {_code(name): place for name, place in places.items()}
                found = [places.get(name, loose.get(_code(name), -1)) for name in distinct]
                self._ones.append(np.array(found)[codes])

    def take(self, rows: np.ndarray, rng: object = None) -> tuple[np.ndarray, ...]:
        if not self._ones:
            return (self._numbers[rows],)
        batch = np.zeros((len(rows), self._width), self._dtype)
        batch[:, self._numeric_at] = self._numbers[rows]
        for ones in self._ones:
            known = np.flatnonzero(ones[rows] >= 0)
            batch[known, ones[rows[known]]] = 1
        return (batch,)


def _code(category: str) -> str:
    """pandas writes 3 as 3.0 once any cell of its column is empty."""
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", category)
