"""Which columns are labels, inputs, groups and clients."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from prunery.data.file_kinds import kind_of
from prunery.data.labels import folded
from prunery.data.samples import ColumnRoles, Request, fault, listing
from prunery.data.split_names import SPLIT_WORDS, split_named
from prunery.data.tables.header import ID_NAME, LABEL_NAMES, TEXT_NAMES
from prunery.data.tables.table import Table
from prunery.data.tables.values import Values
from prunery.spec.dataset import Column, Columns, DatasetSource
from prunery.spec.preprocessing import Preprocessing

SAMPLED_ROWS = 2000
FEW_COLUMNS = 4
LETTERS_IN_PROSE = 12


def named_columns(source: DatasetSource) -> Iterator[str]:
    labels = source.label.values() if isinstance(source.label, dict) else [source.label]
    for columns in (*labels, source.text, source.group, source.client):
        yield from (column for column in _listed(columns) if isinstance(column, str))


def assign_roles(values: Values, request: Request) -> ColumnRoles:
    """The roles that the job gives, and the likeliest where it gives none."""
    table, source = values.table, request.source
    group, client, text = (
        None if (column := getattr(source, key)) is None else table.column(column, key)
        for key in ("group", "client", "text")
    )
    taken = {group, client, text, *(table.column(column, "ignore") for column in source.ignore)}
    free = [name for name in table.columns if name not in taken]
    if not (labels := named_labels(table, request)):
        if len(free) < 2 - (text is not None):
            raise fault(
                f"{table.name} needs a label and a feature, but has only {listing(table.columns)}. "
                "Add one, or set dataset.separator.",
                "label",
            )
        labels = {request.main_output: [likeliest_label(values, free, request)]}
    label_columns = {name for names in labels.values() for name in names}
    if text in label_columns:
        raise fault(f"Column '{text}' cannot be both the text and the label.", "text")
    inputs = [name for name in free if name not in label_columns]
    _check_image_names(table, inputs, request)
    _warn_of_splits(table, inputs, request)
    if text is None and inputs:
        text = _text(table, inputs, request)
    if text is not None:
        if unused := [name for name in inputs if name != text]:
            request.warn(
                "columns_left_out",
                f"The model reads the column '{text}' alone, and not {listing(unused)}. "
                "List them in dataset.ignore to confirm.",
            )
        inputs = [text]
    if not inputs:
        raise fault(
            f"{table.name} has no column left for features, among {listing(table.columns)}. "
            "Check dataset.ignore and dataset.separator."
        )
    return ColumnRoles(values.layout, labels, inputs, text is not None, group, client)


def fitted_roles(fitted: Preprocessing, name: str) -> ColumnRoles | None:
    """The roles in the table that a model was fitted on, if it was fitted on one."""
    if fitted.text is None and fitted.table is None:
        raise fault(f"{name} is a table, but this model was not made for tables or texts.")
    if fitted.layout is None:
        return None
    labels = {output.name: output.columns for output in fitted.outputs if output.columns}
    inputs = [fitted.text.column or ""] if fitted.text else [at.name for at in fitted.table or ()]
    return ColumnRoles(fitted.layout, labels, inputs, fitted.text is not None)


def overridden(roles: ColumnRoles, table: Table, request: Request) -> ColumnRoles:
    """An earlier job's roles, with those that this job names."""
    source = request.source
    for column in source.ignore:
        if (name := table.column(column, "ignore")) in roles.inputs:
            raise fault(f"The earlier job's model needs the column '{name}'.", "ignore")
    if source.text is not None and not roles.is_text:
        raise fault("The earlier job's model does not read texts. Remove dataset.text.", "text")
    return replace(
        roles,
        labels=named_labels(table, request) or roles.labels,
        inputs=roles.inputs if source.text is None else [table.column(source.text, "text")],
        group=None if source.group is None else table.column(source.group, "group"),
        client=None if source.client is None else table.column(source.client, "client"),
    )


def aligned(table: Table, roles: ColumnRoles) -> Table:
    """Names the columns as in training, where either table lacks a header."""
    known = roles.layout.columns
    if table.has_header and known != [str(at) for at in range(len(known))]:
        return table
    labels = {name for names in roles.labels.values() for name in names}
    for names in (known, [name for name in known if name not in labels], roles.inputs):
        if len(names) == len(table.columns):
            return replace(table, cells=table.cells.set_axis(names, axis=1))
    raise fault(
        f"{table.name} has {len(table.columns)} columns and no names to match them by, but the "
        f"training table had {len(known)}. Give it the same columns, in the same order."
    )


def _listed(columns: Columns | None) -> list[Column]:
    return columns if isinstance(columns, list) else [] if columns is None else [columns]


def named_labels(table: Table, request: Request) -> dict[str, list[str]]:
    label = request.source.label
    if label is None:
        return {}
    by_output = label if isinstance(label, dict) else {request.main_output: label}
    if unknown := [name for name in by_output if name not in request.kinds]:
        raise fault(
            f"The model has no output '{unknown[0]}', only {listing(request.kinds)}.", "label"
        )
    return {
        output: [table.column(column, "label") for column in _listed(columns)]
        for output, columns in by_output.items()
    }


def likeliest_label(values: Values, free: list[str], request: Request) -> str:
    """By its usual name; else, ids aside, the first column if it alone has words, or the last."""
    table = values.table
    by_name = {folded(name): name for name in free}
    for usual in ("label", "labels", "target", "class"):
        if usual in by_name:
            return by_name[usual]
    if folded(free[-1]) in LABEL_NAMES or len(free) == 1:
        return free[-1]
    free = [name for name in free if not is_id(table, name)] or free
    sample = np.arange(len(table.cells))[:: len(table.cells) // SAMPLED_ROWS + 1]
    words = [name for name in free if values.kind(name, sample) == "category"]
    prose = [name for name in words if _is_prose(table, name)]
    words = [name for name in words if name not in prose]
    repeats = table.cells[free[0]].nunique() * 2 <= len(table.cells)
    first = words == free[:1] and repeats and request.kinds[request.main_output] != "values"
    label = free[0] if first or free[-1] in prose else free[-1]
    request.warn(
        "label_guessed",
        f"No label column is named, so it is taken to be '{label}' of {table.name}. "
        "Set dataset.label to be sure.",
    )
    return label


def _text(table: Table, inputs: list[str], request: Request) -> str | None:
    """The column of texts, if the model or the job asks for texts or the table has little else."""
    named = [name for name in inputs if folded(name) in TEXT_NAMES]
    fitted = request.expects.fitted
    if request.expects.tokenizer or request.source.terms or (fitted and fitted.text):
        likely = named or [name for name in inputs if _is_prose(table, name)] or inputs
        if len(likely) > 1:
            raise fault(f"Name the column of texts in dataset.text: {listing(inputs)}.", "text")
        return likely[0]
    if len(inputs) == 1 and named:
        return named[0]
    rest = [name for name in inputs if not is_id(table, name)]
    if len(rest) == 1 and _is_prose(table, rest[0]):
        return rest[0]
    few = len(named) == 1 and len(inputs) <= FEW_COLUMNS
    return named[0] if few and _is_prose(table, named[0]) else None


def _check_image_names(table: Table, inputs: list[str], request: Request) -> None:
    """A model would learn from the files' names, and never see the images."""
    rest = [name for name in inputs if len(inputs) == 1 or not is_id(table, name)]
    for name in inputs:
        if name.endswith(".bytes") and table.cells[name].iloc[0].startswith(("b'", 'b"')):
            raise fault(
                f"Column '{name}' of {table.name} holds whole files, which are not read. Save "
                "images in a folder for each class, or list the column in dataset.ignore."
            )
        if all(kind_of(cell) == "image" for cell in table.cells[name].iloc[:100]):
            message = (
                f"Column '{name}' of {table.name} names image files. To learn from them, give the "
                "folder or zip that holds both the table and its images."
            )
            if rest == [name]:
                raise fault(message)
            request.warn("columns_left_out", message)


def _warn_of_splits(table: Table, inputs: list[str], request: Request) -> None:
    for name in inputs:
        cells = table.cells[name]
        if folded(cells.iloc[0]) in SPLIT_WORDS and all(map(split_named, cells.unique())):
            request.warn(
                "split_column",
                f"Column '{name}' of {table.name} names splits, but is not used for them. Save "
                "each split as a file of its own, or list the column in dataset.ignore.",
            )


def is_id(table: Table, name: str) -> bool:
    """Named like an id, or the row numbers that pandas and R write under an empty name."""
    cells = table.cells[name].iloc[:SAMPLED_ROWS]
    unnamed = table.has_header and name == "0" and cells.str.isdigit().all()
    if not (unnamed or ID_NAME.search(name)):
        return False
    # A "price index" is a measurement.
    return cells.is_unique and not cells.str.fullmatch(r"-?\d*[.,]\d+").any()


def _is_prose(table: Table, name: str) -> bool:
    cells = table.cells[name].iloc[:SAMPLED_ROWS]
    letters = sum(map(str.isalpha, "".join(cells)))
    return cells.nunique() * 2 > len(cells) and letters > len(cells) * LETTERS_IN_PROSE
