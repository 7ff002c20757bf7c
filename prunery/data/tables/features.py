"""A table's rows as a model's input: filled, scaled and one-hot, as learnt from training rows."""

import math

import numpy as np
import pandas as pd

from prunery.data.copies import WIDE, unless_coincidences
from prunery.data.dataset import Features
from prunery.data.samples import Raw, Request, fault, listing
from prunery.data.tables.values import Kind, Values
from prunery.inference.columns import EncodedRows
from prunery.spec.dataset import FEATURE_KEYS, Augmentation
from prunery.spec.idle_keys import no_effect
from prunery.spec.preprocessing import ColumnSteps, InputSpec, Preprocessing

MOST_CATEGORIES = 1000
FEWEST_ROWS_FOR_AN_ID = 20


class TableRows(Raw):
    kind = "a table"

    def __init__(self, values: Values, columns: list[str], options: frozenset[str]) -> None:
        self._values, self._columns = values, columns
        self.options = options | FEATURE_KEYS

    def __len__(self) -> int:
        return len(self._values.table.cells)

    def fit(self, rows: np.ndarray, request: Request) -> Preprocessing:
        table, source = self._values.table, request.source
        wanted = request.only_input("the columns of a table")
        standardize = wanted is None if source.standardize is None else source.standardize
        categorical = {table.column(column, "categorical") for column in source.categorical}
        if idle := sorted(categorical.difference(self._columns)):
            why = f"{listing(map(repr, idle))} gives no feature"
            request.warnings.append(no_effect("dataset.categorical", why))
        steps = []
        for name in self._columns:
            kind = "category" if name in categorical else self._values.kind(name, rows)
            fewest = 1 if wanted else request.fewest_sightings
            column = fit_column(
                self._values, name, kind, rows, standardize=standardize, fewest=fewest
            )
            self._warn(column, rows, request)
            steps.append(_discreet(column, self._values, rows) if source.screen else column)
        steps = [column for column in steps if column.width]
        width = sum(column.width for column in steps)
        if not width:
            raise fault(f"No column of {table.name} repeats a value. For texts, set dataset.text.")
        if wanted and (len(wanted.shape) != 2 or wanted.shape[1] not in (None, width)):
            widths = (at.name + (f" ({at.width} one-hot)" if at.categories else "") for at in steps)
            raise fault(
                f"The model takes inputs of shape {tuple(wanted.shape[1:])}, but {table.name} "
                f"gives {width} features: {listing(widths, 30)}. List its columns in "
                "dataset.features, or save the model's own features as the table or as an .npz."
            )
        spec = InputSpec(
            name=wanted.name if wanted else "input",
            dtype=wanted.dtype if wanted else "float32",
            shape=[None, width],
        )
        return Preprocessing(inputs=[spec], table=steps, layout=self._values.layout)

    def features(self, preprocessing: Preprocessing, augmentation: Augmentation | None) -> Features:
        return TableFeatures(self._values, preprocessing)

    def fingerprints(self, *, quick: bool) -> np.ndarray | None:
        prints = self._values.table.row_prints(self._columns)
        if len(self._columns) > WIDE or pd.Index(prints).is_unique:
            return prints
        cells = self._values.table.cells[self._columns]
        return unless_coincidences(
            prints, np.column_stack([cells[at].factorize()[0] for at in cells])
        )

    def _warn(self, steps: ColumnSteps, rows: np.ndarray, request: Request) -> None:
        name = steps.name
        if steps.categories is None:
            empty = np.isnan(self._values.numbers(name, steps.kind)[rows]).sum()
            if request.model_inputs and empty:
                request.warn(
                    "empty_cells_filled",
                    f"Column '{name}' has {empty:,} empty cells, which get its median. If the "
                    "model was trained otherwise, fill them yourself.",
                )
        elif steps.width < (distinct := len(set(self._values.categories(name)[0][rows]))):
            request.warn(
                "rare_categories",
                f"Column '{name}' has {distinct:,} different values. Only the {steps.width:,} "
                "commonest get a feature of their own. If it holds texts, name it in dataset.text.",
            )


def _discreet(column: ColumnSteps, values: Values, rows: np.ndarray) -> ColumnSteps:
    """Without any value that only one training row has, as the steps are handed to others."""
    if column.categories is not None:
        codes, distinct = values.categories(column.name)
        once = set(distinct[np.bincount(codes[rows], minlength=len(distinct)) == 1])
        # A trained model needs the place kept. No folded cell has capitals, so none matches.
        names = [
            f"RARE {at}" if name in once else name for at, name in enumerate(column.categories)
        ]
        return column.model_copy(update={"categories": names})
    numbers = values.numbers(column.name, column.kind)[rows]
    if (numbers == column.fill).sum() != 1:
        return column
    spread = float(np.nanstd(numbers)) or abs(column.fill) or 1.0
    return column.model_copy(
        update={"fill": round(column.fill, 2 - math.floor(math.log10(spread)))}
    )


def fit_column(
    values: Values, name: str, kind: Kind, rows: np.ndarray, *, standardize: bool, fewest: int = 1
) -> ColumnSteps:
    if kind == "category":
        codes, distinct = values.categories(name)
        counts = np.bincount(codes[rows], minlength=len(distinct))
        many = np.count_nonzero(counts) > max(FEWEST_ROWS_FOR_AN_ID, len(rows) // 2)
        commonest = np.sort(np.argsort(-counts, kind="stable")[:MOST_CATEGORIES])
        kept = commonest[counts[commonest] >= (2 if many else fewest)]
        return ColumnSteps(name=name, kind=kind, categories=distinct[kept].tolist())
    numbers = values.numbers(name, kind)[rows]
    empty = np.isnan(numbers)
    fill = 0.0 if empty.all() else float(np.median(numbers[~empty]))
    if not standardize:
        return ColumnSteps(name=name, kind=kind, fill=fill)
    numbers[empty] = fill
    std = float(np.ptp(numbers) and numbers.std()) or 1.0
    return ColumnSteps(name=name, kind=kind, fill=fill, mean=float(numbers.mean()), std=std)


class TableFeatures(EncodedRows, Features):
    def __init__(self, values: Values, preprocessing: Preprocessing) -> None:
        if preprocessing.table is None:
            raise fault(f"{values.table.name} is a table, but this model was not made for tables.")
        super().__init__(
            values, len(values.table.cells), preprocessing.table, preprocessing.inputs[0].dtype
        )
        self._values, self._other = values, self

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
        for column, own in zip(steps, fitted, strict=True):
            if column.categories:
                known = set(own.categories or ())
                column.categories[:] = [each for each in column.categories if each in known]
        shape = [None, sum(column.width for column in steps)]
        spec = preprocessing.inputs[0].model_copy(update={"shape": shape})
        return preprocessing.model_copy(update={"table": steps, "inputs": [spec]})
