"""Reads a table's rows as samples."""

from dataclasses import replace
from pathlib import Path

from prunery.data.samples import ColumnRoles, Raw, Request, Samples, fault
from prunery.data.tables.features import TableRows
from prunery.data.tables.lists import spread
from prunery.data.tables.roles import aligned, assign_roles, fitted_roles, named_columns, overridden
from prunery.data.tables.table import Table, open_table
from prunery.data.tables.targets import labelled_rows, marks, target
from prunery.data.tables.values import Values

OPTIONS = frozenset({"label", "group", "client", "ignore", "text"})


def read_table(path: Path, request: Request, like: Samples | None) -> Samples:
    fitted, source = request.expects.fitted, request.source
    earlier = fitted_roles(fitted, path.name) if fitted else None
    roles = (like and like.roles) or earlier
    table = open_table(path, request, roles.inputs if roles else list(named_columns(source)))
    # Only the formats that have no use for a header can hold lists.
    if "header" not in table.options:
        known = (name for columns in roles.labels.values() for name in columns) if roles else ()
        table = spread(table, [*named_columns(source), *known, *(roles.inputs if roles else ())])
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
    table = labelled_rows(_renamed(table, roles, labels), labels, request)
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
        {name: target(values, columns, request.kinds[name]) for name, columns in labels.items()},
        groups=marks(table, roles.group, "group", required=like is None),
        clients=marks(table, roles.client, "client", required=like is None),
        names=[f"{table.unit} {number}" for number in table.cells.index],
        roles=roles,
    )


def _renamed(table: Table, roles: ColumnRoles, labels: dict[str, list[str]]) -> Table:
    """Checks that the needed columns are there, and spells their names as in training."""
    names = {table.column(name): name for name in roles.inputs}
    names |= {table.column(name, "label"): name for columns in labels.values() for name in columns}
    return replace(table, cells=table.cells.rename(columns=names))
