"""A table's rows as a model's input: filled, scaled and one-hot, as learnt from training rows."""

import numpy as np
import pandas as pd

from prunery.data.dataset import Features
from prunery.data.samples import Raw, Request, fault, listing
from prunery.data.tables.header import ID_NAME
from prunery.data.tables.values import Kind, Values
from prunery.spec.dataset import Augmentation
from prunery.spec.preprocessing import ColumnSteps, InputSpec, Preprocessing

MOST_CATEGORIES = 1000
FEWEST_ROWS_FOR_AN_ID = 20


class TableRows(Raw):
    kind = "a table"

    def __init__(self, values: Values, columns: list[str], options: frozenset[str]) -> None:
        self._values, self._columns = values, columns
        self.options = options | {"categorical", "standardize", "decimal", "day_first"}

    def __len__(self) -> int:
        return len(self._values.table.cells)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        table, source = self._values.table, request.source
        wanted = request.only_input("the columns of a table")
        standardize = wanted is None if source.standardize is None else source.standardize
        categorical = {table.column(column, "categorical") for column in source.categorical}
        steps = []
        for name in self._columns:
            kind = "category" if name in categorical else self._values.kind(name, rows)
            steps.append(fit_column(self._values, name, kind, rows, standardize=standardize))
            self._warn(steps[-1], rows, request)
        steps = [column for column in steps if column.width]
        width = sum(column.width for column in steps)
        if not width:
            raise fault(f"No column of {table.name} repeats a value. For texts, set dataset.text.")
        if wanted and (len(wanted.shape) != 2 or wanted.shape[1] not in (None, width)):
            widths = (at.name + (f" ({at.width} one-hot)" if at.categories else "") for at in steps)
            raise fault(
                f"The model takes inputs of shape {tuple(wanted.shape[1:])}, but {table.name} "
                f"gives {width} features: {listing(widths, 30)}. Leave columns out with "
                "dataset.ignore, or save the model's own features as the table or as an .npz."
            )
        spec = InputSpec(
            name=wanted.name if wanted else "input",
            dtype=wanted.dtype if wanted else "float32",
            shape=[None, width],
        )
        return Preprocessing(inputs=[spec], table=steps, layout=self._values.layout)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        return TableFeatures(self._values, preprocessing)

    def fingerprints(self) -> np.ndarray:
        cells = self._values.table.cells[self._columns]
        return pd.util.hash_pandas_object(cells, index=False).to_numpy()

    def _warn(self, steps: ColumnSteps, rows: np.ndarray, request: Request) -> None:
        name, cells = steps.name, self._values.table.cells[steps.name].iloc[rows]
        distinct = cells.nunique()
        if steps.categories is None:
            numbers = self._values.numbers(name, steps.kind)[rows]
            is_id = steps.kind == "number" and distinct == len(rows) and _counts_rows(name, numbers)
            if request.model_inputs and (empty := np.isnan(numbers).sum()):
                request.warn(
                    "empty_cells_filled",
                    f"Column '{name}' has {empty:,} empty cells, which get its median, "
                    f"{steps.fill:g}. If the model was trained otherwise, fill them yourself.",
                )
        else:
            is_id = distinct > 0.9 * len(rows)
            if not is_id and len(steps.categories) < len(
                set(self._values.categories(name)[0][rows])
            ):
                request.warn(
                    "rare_categories",
                    f"Column '{name}' has {distinct:,} different values. Only the "
                    f"{steps.width:,} commonest get a feature of their own.",
                )
        if is_id and len(rows) >= FEWEST_ROWS_FOR_AN_ID:
            request.warn(
                "id_like_column",
                f"Column '{name}' looks like a row id: it differs in nearly every row, so a model "
                "can only memorise it. List it in dataset.ignore or, if it holds texts to "
                "classify, name it in dataset.text.",
            )


def _counts_rows(name: str, numbers: np.ndarray) -> bool:
    """Whether these distinct numbers are whole and named like an id, in order, or close-packed."""
    rises = np.diff(numbers) > 0
    ordered = rises.all() or not rises.any()
    return bool((numbers % 1 == 0).all()) and bool(
        ID_NAME.search(name) or ordered or np.ptp(numbers) < 2 * len(numbers)
    )


def fit_column(
    values: Values, name: str, kind: Kind, rows: np.ndarray, *, standardize: bool
) -> ColumnSteps:
    if kind == "category":
        codes, distinct = values.categories(name)
        counts = np.bincount(codes[rows], minlength=len(distinct))
        many = np.count_nonzero(counts) > max(FEWEST_ROWS_FOR_AN_ID, len(rows) // 2)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
        kept = commonest[counts[commonest] >= (2 if many else 1)]
        return ColumnSteps(name=name, kind=kind, categories=distinct[kept].tolist())
    numbers = values.numbers(name, kind)[rows]
    empty = np.isnan(numbers)
    fill = 0.0 if empty.all() else float(np.median(numbers[~empty]))
    if not standardize:
        return ColumnSteps(name=name, kind=kind, fill=fill)
    numbers[empty] = fill
    std = float(np.ptp(numbers) and numbers.std()) or 1.0
    return ColumnSteps(name=name, kind=kind, fill=fill, mean=float(numbers.mean()), std=std)


class TableFeatures(Features):
    """Categories are kept as indices, and become one-hot a batch at a time."""

    def __init__(self, values: Values, preprocessing: Preprocessing) -> None:
        if preprocessing.table is None:
            raise fault(f"{values.table.name} is a table, but this model was not made for tables.")
        self._values, self._steps = values, preprocessing.table
        self._dtype, self._other = preprocessing.inputs[0].dtype, self
        starts = np.cumsum([0, *(column.width for column in self._steps)])
        self._width, samples = starts[-1], len(values.table.cells)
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
                self._ones.append(np.array([places.get(name, -1) for name in distinct])[codes])

    def take(
        self, rows: np.ndarray, rng: np.random.Generator | None = None
    ) -> tuple[np.ndarray, ...]:
        if not self._ones:
            return (self._numbers[rows],)
        batch = np.zeros((len(rows), self._width), self._dtype)
        batch[:, self._numeric_at] = self._numbers[rows]
        for ones in self._ones:
            known = np.flatnonzero(ones[rows] >= 0)
            batch[known, ones[rows[known]]] = 1
        return (batch,)

    def under(self, preprocessing: Preprocessing) -> Features:
        if preprocessing.table is self._steps or preprocessing.table == self._steps:
            return self
        if preprocessing.table != self._other._steps:
            self._other = TableFeatures(self._values, preprocessing)
        return self._other

    def refit(self, rows: np.ndarray, preprocessing: Preprocessing) -> Preprocessing:
        fitted = preprocessing.table or []
        scaled = any((column.mean, column.std) != (0, 1) for column in fitted)
        steps = [
            fit_column(self._values, at.name, at.kind, rows, standardize=scaled) for at in fitted
        ]
        shape = [None, sum(column.width for column in steps)]
        spec = preprocessing.inputs[0].model_copy(update={"shape": shape})
        return preprocessing.model_copy(update={"table": steps, "inputs": [spec]})
