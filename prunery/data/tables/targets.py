"""A table's labels, and the columns that mark each row's group or client."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from prunery.data.samples import RawLabels, Request, fault, listing
from prunery.data.tables import notation
from prunery.data.tables.lists import number_lists
from prunery.data.tables.notation import DIGIT_TICKS
from prunery.data.tables.table import Table
from prunery.data.tables.values import Values
from prunery.spec import limits
from prunery.spec.preprocessing import OutputKind
from prunery.spec.spelling import folded

MOST_MISSING = 0.05


def labelled_rows(table: Table, labels: dict[str, list[str]], request: Request) -> Table:
    fitted = request.expects.fitted.outputs if request.expects.fitted else []
    known = [
        *(request.expects.classes or ()),
        *(name for at in fitted for name in at.classes or ()),
    ]
    listed = {folded(name) for name in request.source.classes or known}
    is_settled = bool(request.source.classes or fitted) or not request.source.screen
    for output, columns in labels.items():
        # An empty list of tags is a label too.
        for column in columns if (request.kinds[output], len(columns)) != ("multilabel", 1) else ():
            cells = table.cells[column]
            numeric = (
                request.kinds[output] == "values"
                or notation.present(cells).str.fullmatch(r"[-+.,]*\d[-+\d.,]*").all()
            )
            empty = cells.str.lower().isin(
                (notation.MISSING if numeric else notation.NOT_A_LABEL) - listed
            )
            if empty.all():
                raise fault(f"The label column '{column}' of {table.name} is empty.", "label")
            if not (numeric or is_settled):
                _refuse_if_a_class(table, column, empty)
            if empty.any():
                request.warn(
                    "rows_without_label",
                    f"{empty.sum():,} rows of {table.name} have no label in column '{column}' and "
                    f"are left out: {table.unit} {listing(cells.index[empty])}.",
                )
                table = replace(table, cells=table.cells[~empty])
    return table


def _refuse_if_a_class(table: Table, column: str, missing: pd.Series) -> None:
    """A word such as `null` means "missing" only if it is rarer than every class, and rare."""
    cells = table.cells[column]
    rarest = cells[~missing].value_counts().min()
    for word, count in cells[missing & (cells != "")].value_counts().items():
        if count > 1 and (count >= rarest or count > MOST_MISSING * len(cells)):
            raise fault(
                f"{count:,} rows of {table.name} have the label '{word}', which may be a class or "
                "may mean that they have none. List the classes in dataset.classes: with it to "
                "keep those rows, or without it to leave them out.",
                "classes",
                "ambiguous_label",
            )


def target(values: Values, columns: list[str], kind: OutputKind) -> RawLabels:
    table, cells = values.table, values.table.cells[columns[0]]
    name = f"Column {listing(map(repr, columns))} of {table.name}"
    if len(columns) == 1 and (rows := _listed_numbers(cells, kind)) is not None:
        return RawLabels(name, rows, columns)
    if kind == "multilabel" and len(columns) == 1 and not cells.isin(list(DIGIT_TICKS)).all():
        return _tags(name, cells, columns)
    if kind in ("values", "multilabel") or len(columns) > 1:
        numbers = np.stack([values.numbers(column) for column in columns], axis=1)
        return RawLabels(name, numbers, columns, tags=columns if kind == "multilabel" else None)
    labels = cells.str.replace(r"^(-?\d+),0$", r"\1", regex=True)
    return RawLabels(
        name, _strings(labels), columns, remedy="Name the label column in dataset.label"
    )


def _listed_numbers(cells: pd.Series, kind: OutputKind) -> np.ndarray | None:
    """From cells such as `[0, 1, 0]`, which have a place for each class, or for each value."""
    if kind == "values":
        return number_lists(cells)
    if not cells.str.fullmatch(r"\[?[01](\.0?)?([,;] ?[01](\.0?)?)+\]?").all():
        return None
    # 1,0 may be a number with a decimal comma, and 0;1 two tags.
    if cells.str.fullmatch("[01],0" if kind != "multilabel" else r"\[?0[,;] ?1\]?").all():
        return None
    return number_lists(cells.str.strip("[]").str.replace(", ?|; ", ";", regex=True))


def _tags(name: str, cells: pd.Series, columns: list[str]) -> RawLabels:
    """From cells such as `sport; politics` to one column of 0 and 1 for each tag."""
    rows = [
        {folded(tag.strip(" []'\"")) for tag in re.split("[,;|]", cell)} - {""} for cell in cells
    ]
    places = {tag: at for at, tag in enumerate(sorted(set().union(*rows)))}
    if not places:
        raise fault(f"{name} is empty.", "label")
    limits.check_limit(name, len(rows) * len(places), limits.MAX_TABLE_CELLS, "rows times tags")
    ticks = np.zeros((len(rows), len(places)), np.uint8)
    for row, tags in zip(ticks, rows, strict=True):
        row[[places[tag] for tag in tags]] = 1
    return RawLabels(name, ticks, columns, tags=list(places))


def marks(table: Table, column: str | None, key: str, *, required: bool) -> np.ndarray | None:
    if column is None or not (required or table.find(column)):
        return None
    cells = table.cells[table.column(column, key)]
    if (cells == "").any():
        place = table.place(cells.index[cells == ""][0], column)
        raise fault(f"{place} is empty, but every row needs a {key}. Fill it in.", key)
    return _strings(cells)


def times(values: Values, column: str | None) -> np.ndarray | None:
    table = values.table
    if column is None or not table.find(column):
        return None
    column = table.column(column, "time")
    cells = table.cells[column]
    if cells.str.fullmatch(r"\d{4}-\d\d").all():
        return cells.str.replace("-", "").to_numpy(float)
    kind = values.kind(column, np.arange(len(cells)))
    moments = values.numbers(column, "number" if kind == "number" else "date")
    if np.isnan(moments).any():
        place = table.place(cells.index[np.isnan(moments)][0], column)
        raise fault(f"{place} is empty, but every row needs a time. Fill it in.", "time")
    return moments


def _strings(cells: pd.Series) -> np.ndarray:
    """Of variable width, so that one long cell does not widen every row."""
    return cells.to_numpy(object).astype(np.dtypes.StringDType())
