"""Reads a table's rows as samples."""

from dataclasses import replace
from pathlib import Path

from prunery.data.file_kinds import WORKBOOKS, suffix_of
from prunery.data.samples import ColumnRoles, Parts, Raw, Request, Samples, fault
from prunery.data.split_sources import read_splits
from prunery.data.tables.features import TableRows
from prunery.data.tables.formats import sheets_of_splits
from prunery.data.tables.lists import spread
from prunery.data.tables.roles import (
    aligned,
    assign_roles,
    fitted_roles,
    named_columns,
    only_text,
    overridden,
)
from prunery.data.tables.stated_splits import stated_splits
from prunery.data.tables.table import Table, open_table
from prunery.data.tables.targets import labelled_rows, marks, target, times
from prunery.data.tables.values import Values
from prunery.spec.dataset import COLUMN_KEYS

OPTIONS = COLUMN_KEYS | {"group", "client"}


def read_table(path: Path, request: Request, like: Samples | None) -> Parts:
    """Its splits: by a column, by a workbook's sheets, or else all for training."""
    source = request.source
    if (
        suffix_of(path.name) not in WORKBOOKS
        or source.sheet
        or not (source.screen and request.has_splits)
    ):
        return _read_sheet(path, request, like)

    def read(sheet: str, train: Samples | None) -> Parts:
        one = replace(request, source=source.model_copy(update={"sheet": sheet}))
        return _read_sheet(path, one, like or train)

    parts = read_splits(sheets_of_splits(path, request), read, request)
    return parts or _read_sheet(path, request, like)


def _read_sheet(path: Path, request: Request, like: Samples | None) -> Parts:
    fitted, source = request.expects.fitted, request.source
    earlier = fitted_roles(fitted, path.name) if fitted else None
    roles = (like and like.roles) or earlier
    table = open_table(path, request, roles.inputs if roles else list(named_columns(source)))
    if roles and source.header is None and _starts_with_names(table, roles):
        headed = replace(request, source=source.model_copy(update={"header": True}))
        table = open_table(path, headed, roles.inputs)
    # Only the formats that have no use for a header can hold lists.
    if "header" not in table.options:
        known = (name for columns in roles.labels.values() for name in columns) if roles else ()
        table = spread(table, [*named_columns(source), *known, *(roles.inputs if roles else ())])
    if roles is None and not request.has_splits:
        texts = [table.column(each, "text") for each in source.texts]
        texts = texts or [only_text(table)]
        roles = ColumnRoles(Values(table, source, None).layout, {}, texts, is_text=True)
    if roles is None:
        if len(table.cells) < 2:
            raise fault(f"{path.name} has too few rows of data to train on.")
        roles = assign_roles(Values(table, source, None), request)
    else:
        table = aligned(table, roles)
        roles = overridden(roles, table, request) if roles is earlier else roles
    labels = roles.labels if request.labelled else {}
    table = labelled_rows(_renamed(table, roles, labels), labels, request)
    if not (request.has_splits and roles.split and (column := table.find(roles.split))):
        return {"train": _samples(table, roles, request, is_training=like is None)}
    return {
        split: _samples(replace(table, cells=rows), roles, request, is_training=like is None)
        for split, rows in table.cells.groupby(stated_splits(table, column))
    }


def _starts_with_names(table: Table, roles: ColumnRoles) -> bool:
    """Names such as years or wavelengths pass for a row of numbers."""
    is_open = roles.layout.has_names and not table.has_header
    return is_open and set(roles.inputs) <= set(table.cells.iloc[0])


def _samples(table: Table, roles: ColumnRoles, request: Request, *, is_training: bool) -> Samples:
    values, labels = (
        Values(table, request.source, roles.layout),
        roles.labels if request.labelled else {},
    )
    raw: Raw
    if roles.is_text:
        from prunery.data.text.texts import Texts

        first, *second = (table.cells[column].tolist() for column in roles.inputs)
        texts = list(zip(first, *second, strict=True)) if second else first
        origin = f"Column '{roles.inputs[0]}' of {table.name}"
        raw = Texts(texts, origin, OPTIONS | table.options, roles.inputs, roles.layout)
    else:
        raw = TableRows(values, roles.inputs, OPTIONS | table.options)
    return Samples(
        raw,
        {name: target(values, columns, request.kinds[name]) for name, columns in labels.items()},
        groups=marks(table, roles.group, "group", required=is_training),
        clients=marks(table, roles.client, "client", required=is_training),
        times=times(values, roles.time) if is_training else None,
        names=[f"{table.unit} {number}" for number in table.cells.index],
        roles=roles,
    )


def _renamed(table: Table, roles: ColumnRoles, labels: dict[str, list[str]]) -> Table:
    """Checks that the needed columns are there, and spells their names as in training."""
    names = {table.column(name): name for name in roles.inputs}
    names |= {table.column(name, "label"): name for columns in labels.values() for name in columns}
    is_same = list(names) == list(names.values())
    return table if is_same else table.renamed(names)
