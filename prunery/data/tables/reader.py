"""Reads a table's rows as samples."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from prunery.data.labels import folded
from prunery.data.samples import ColumnRoles, Raw, Request, Samples, Target, fault, listing
from prunery.data.tables import notation
from prunery.data.tables.features import TableRows
from prunery.data.tables.roles import aligned, assign_roles, fitted_roles, named_columns, overridden
from prunery.data.tables.table import Table, open_table
from prunery.data.tables.values import Values
from prunery.spec import limits
from prunery.spec.preprocessing import OutputKind

OPTIONS = frozenset({"label", "group", "client", "ignore", "text"})


def read_table(path: Path, request: Request, like: Samples | None) -> Samples:
    fitted, source = request.expects.fitted, request.source
    earlier = fitted_roles(fitted, path.name) if fitted else None
    roles = (like and like.roles) or earlier
    table = open_table(path, request, roles.inputs if roles else list(named_columns(source)))
    if roles is None and not request.labelled:
        text = "text" if table.find("text") else table.columns[0]
        roles = ColumnRoles(Values(table, source, None).layout, {}, [text], is_text=True)
    if roles is None:
        if len(table.cells) < 2:
            raise fault(f"{path.name} has too few rows of data to train on.")
        roles = assign_roles(Values(table, source, None), request)
    else:
        table = aligned(table, roles)
        roles = overridden(roles, table, request) if roles is earlier else roles
    labels = roles.labels if request.labelled else {}
    table = _labelled_rows(_renamed(table, roles, labels), labels, request)
    values = Values(table, source, roles.layout)
    raw: Raw
    if roles.is_text:
        from prunery.data.text.texts import Texts

        (column,) = roles.inputs
        origin = f"Column '{column}' of {table.name}"
        raw = Texts(
            table.cells[column].tolist(), origin, OPTIONS | table.options, column, roles.layout
        )
    else:
        raw = TableRows(values, roles.inputs, OPTIONS | table.options)
    return Samples(
        raw,
        {name: _target(values, columns, request.kinds[name]) for name, columns in labels.items()},
        groups=_marks(table, roles.group, "group", required=like is None),
        clients=_marks(table, roles.client, "client", required=like is None),
        names=[f"{table.unit} {number}" for number in table.cells.index],
        roles=roles,
    )


def _renamed(table: Table, roles: ColumnRoles, labels: dict[str, list[str]]) -> Table:
    """Checks that the needed columns are there, and spells their names as in training."""
    names = {table.column(name): name for name in roles.inputs}
    names |= {table.column(name, "label"): name for columns in labels.values() for name in columns}
    return replace(table, cells=table.cells.rename(columns=names))


def _labelled_rows(table: Table, labels: dict[str, list[str]], request: Request) -> Table:
    listed = {folded(name) for name in request.source.classes or ()}
    for output, columns in labels.items():
        # An empty list of tags is a label too.
        for column in columns if (request.kinds[output], len(columns)) != ("multilabel", 1) else ():
            cells = table.cells[column]
            numeric = (
                request.kinds[output] == "values"
                or notation.present(cells).str.fullmatch(r"[-+\d.,]+").all()
            )
            empty = cells.str.lower().isin(
                (notation.MISSING if numeric else notation.NOT_A_LABEL) - listed
            )
            if empty.all():
                raise fault(f"The label column '{column}' of {table.name} is empty.", "label")
            if empty.any():
                request.warn(
                    "rows_without_label",
                    f"{empty.sum():,} rows of {table.name} have no label in column '{column}' and "
                    f"are left out: {table.unit} {listing(cells.index[empty])}.",
                )
                table = replace(table, cells=table.cells[~empty])
    return table


def _target(values: Values, columns: list[str], kind: OutputKind) -> Target:
    table, cells = values.table, values.table.cells[columns[0]]
    name = f"Column {listing(map(repr, columns))} of {table.name}"
    if kind == "multilabel" and len(columns) == 1 and not cells.isin(["0", "1"]).all():
        return _tags(name, cells, columns)
    if kind in ("values", "multilabel") or len(columns) > 1:
        numbers = np.stack([values.numbers(column) for column in columns], axis=1)
        return Target(name, numbers, columns, tags=columns if kind == "multilabel" else None)
    labels = cells.str.replace(r"^(-?\d+),0$", r"\1", regex=True)
    return Target(name, _strings(labels), columns, remedy="Name the label column in dataset.label")


def _tags(name: str, cells: pd.Series, columns: list[str]) -> Target:
    """From cells such as `sport; politics` to one column of 0 and 1 for each tag."""
    rows = [
        {folded(tag.strip(" []'\"")) for tag in re.split("[,;|]", cell)} - {""} for cell in cells
    ]
    places = {tag: at for at, tag in enumerate(sorted(set().union(*rows)))}
    if not places:
        raise fault(f"{name} is empty.", "label")
    limits.check_limit(name, len(rows) * len(places), limits.MAX_TABLE_CELLS, "rows times tags")
    marks = np.zeros((len(rows), len(places)), np.uint8)
    for row, tags in zip(marks, rows, strict=True):
        row[[places[tag] for tag in tags]] = 1
    return Target(name, marks, columns, tags=list(places))


def _marks(table: Table, column: str | None, key: str, *, required: bool) -> np.ndarray | None:
    if column is None or not (required or table.find(column)):
        return None
    cells = table.cells[table.column(column, key)]
    if (cells == "").any():
        place = table.place(cells.index[cells == ""][0], column)
        raise fault(f"{place} is empty, but every row needs a {key}. Fill it in.", key)
    return _strings(cells)


def _strings(cells: pd.Series) -> np.ndarray:
    """Of variable width, so that one long cell does not widen every row."""
    return cells.to_numpy(object).astype(np.dtypes.StringDType())
