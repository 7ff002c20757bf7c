"""Which columns are labels, inputs, groups and clients."""

from collections.abc import Iterator
from dataclasses import replace

from prunery.data.file_kinds import MEDIA, kind_of
from prunery.data.samples import ColumnRoles, NoLabels, Request, fault, listing
from prunery.data.tables.header import TEXT_NAMES, named_as_labels
from prunery.data.tables.screening import is_row_id, screen, tells_of_label, time_column
from prunery.data.tables.stated_splits import refuse_unread_splits, split_column
from prunery.data.tables.table import Table
from prunery.data.tables.values import Values
from prunery.spec.dataset import Column, Columns, DatasetSource
from prunery.spec.preprocessing import Preprocessing
from prunery.spec.spelling import folded
from prunery.spec.text import TokenizerSteps

SAMPLED_ROWS = 2000
LETTERS_IN_PROSE = 12


def named_columns(source: DatasetSource) -> Iterator[str]:
    return (column for column in _given_a_role(source) if isinstance(column, str))


def unclaimed_columns(table: Table, source: DatasetSource) -> list[str]:
    """Those that the job neither names nor ignores. Only they may give a split or a time."""
    claimed = set(map(table.find, (*_given_a_role(source), *source.ignore)))
    return [name for name in table.columns if name not in claimed]


def _given_a_role(source: DatasetSource) -> Iterator[Column]:
    labels = source.label.values() if isinstance(source.label, dict) else [source.label]
    for columns in (
        *labels,
        source.features,
        list(source.texts),
        source.group,
        source.client,
        source.time,
    ):
        yield from _listed(columns)


def assign_roles(values: Values, request: Request) -> ColumnRoles:
    """The roles that the job gives, and the plain ones where it gives none."""
    table, source = values.table, request.source
    group, client, time = (_named(table, source, key) for key in ("group", "client", "time"))
    texts = [table.column(column, "text") for column in source.texts]
    text = next(iter(texts), None)
    listed = [table.column(column, "features") for column in source.features or ()]
    ignored = {table.column(at, "ignore") for at in source.ignore}
    if both := ignored.intersection([*texts, *listed]):
        raise fault(f"Column '{min(both)}' cannot be both read and in dataset.ignore.", "ignore")
    spare = unclaimed_columns(table, source)
    labels = named_labels(table, request) or {
        request.main_output: [_plain_label(table, spare, text)]
        if request.labelled
        else _unused_labels(table, spare, request)
    }
    label_columns = [name for names in labels.values() for name in names]
    if both := {*texts, *listed}.intersection(label_columns):
        key = "text" if both.intersection(texts) else "features"
        raise fault(f"Column '{both.pop()}' cannot be both the {key} and the label.", key)
    others = [name for name in spare if name not in label_columns]
    split = split_column(table, others) if source.screen else None
    inputs = list(dict.fromkeys(listed)) or [name for name in others if name != split]
    screens, label = (
        source.screen and not listed,
        label_columns[0] if len(label_columns) == 1 else None,
    )
    if not listed:
        _check_image_names(table, inputs, request)
    if screens:
        refuse_unread_splits(table, inputs)
    if text := text or (_text(table, inputs, request) if inputs else None):
        _check_beside_text(values, text, [at for at in inputs if at != text], label, request)
        inputs = texts or [text]
    elif screens:
        screened = screen(values, inputs, label, group, request)
        inputs, time = screened.inputs, time or screened.time
    if not inputs:
        raise fault(
            f"{table.name} has no column left for features, among {listing(table.columns)}. "
            "Check dataset.ignore and dataset.separator, or list them in dataset.features."
        )
    return ColumnRoles(
        values.layout, labels, inputs, bool(text), group, client, time, split, tuple(spare)
    )


def _named(table: Table, source: DatasetSource, key: str) -> str | None:
    column = getattr(source, key)
    return None if column is None else table.column(column, key)


def fitted_roles(fitted: Preprocessing, name: str) -> ColumnRoles | None:
    """The roles in the table that a model was fitted on, if it was fitted on one."""
    if fitted.text is None and fitted.table is None:
        raise fault(f"{name} is a table, but this model was not made for tables or texts.")
    if fitted.layout is None:
        return None
    labels = {output.name: output.columns for output in fitted.outputs if output.columns}
    inputs = [fitted.text.column or ""] if fitted.text else [at.name for at in fitted.table or ()]
    if isinstance(fitted.text, TokenizerSteps) and fitted.text.second_column is not None:
        inputs.append(fitted.text.second_column)
    return ColumnRoles(fitted.layout, labels, inputs, fitted.text is not None)


def overridden(roles: ColumnRoles, table: Table, request: Request) -> ColumnRoles:
    """An earlier job's roles, with those that this job names."""
    source = request.source
    for column in source.ignore:
        if (name := table.column(column, "ignore")) in roles.inputs:
            raise fault(f"The earlier job's model needs the column '{name}'.", "ignore")
    if source.text is not None and not roles.is_text:
        raise fault("The earlier job's model does not read texts. Remove dataset.text.", "text")
    if source.features and [table.column(at, "features") for at in source.features] != roles.inputs:
        raise fault(f"The earlier job's model reads {listing(roles.inputs)}.", "features")
    labels = named_labels(table, request) or roles.labels
    used = {*roles.inputs, *(name for names in labels.values() for name in names)}
    spare = [
        name for name in unclaimed_columns(table, source) if name not in used and source.screen
    ]
    time = _named(table, source, "time")
    if (
        time is None
        and request.has_splits
        and source.screen
        and not (source.features or roles.is_text)
    ):
        time = time_column(Values(table, source, roles.layout), [*spare, *roles.inputs])
    return replace(
        roles,
        labels=labels,
        inputs=[table.column(column, "text") for column in source.texts] or roles.inputs,
        group=_named(table, source, "group"),
        client=_named(table, source, "client"),
        time=time,
        split=split_column(table, spare),
    )


def aligned(table: Table, roles: ColumnRoles) -> Table:
    """Names the columns as in training, where either table lacks a header."""
    known = roles.layout.columns
    if table.has_header and roles.layout.has_names:
        return table
    labels = {name for names in roles.labels.values() for name in names}
    for names in (known, [name for name in known if name not in labels], roles.inputs):
        if len(names) == len(table.columns):
            return table.renamed(dict(zip(table.columns, names, strict=True)))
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


def _unused_labels(table: Table, free: list[str], request: Request) -> list[str]:
    """A job that needs no labels must still not take them for features."""
    plain = named_as_labels(free)
    if plain and request.purpose.is_guessed:
        raise fault(
            f"The model gives embeddings, but {table.name} has labels, in '{plain[0]}'. Set "
            "task to classification to train a classifier on its body, or else to embedding.",
            "label",
            "ambiguous_task",
        )
    return plain


def _plain_label(table: Table, free: list[str], text: str | None) -> str:
    """The one column that is named as a label, or the only one beside the texts."""
    if len(free) < 2 - (text is not None) and len(table.columns) < 2:
        raise NoLabels(
            f"{table.name} needs a label and a feature, but has only {listing(table.columns)}. "
            "Add one, or set dataset.separator.",
            "label",
        )
    plain = named_as_labels(free)
    rest = [name for name in free if not is_row_id(table, name)]
    if not plain and (text or any(_is_prose(table, name) for name in rest)):
        plain = [name for name in rest if not _is_prose(table, name)]
        if not plain:
            raise NoLabels(
                f"{table.name} has only texts and ids: {listing(table.columns)}. Add a column of "
                "labels, or name it in dataset.label.",
                "label",
            )
    if len(plain) != 1:
        how = "" if table.has_header else ", by its position from 0"
        raise fault(
            f"Name the label column of {table.name} in dataset.label{how}. "
            f"Its columns are {listing(table.columns, 30)}.",
            "label",
            "label_not_named",
        )
    return plain[0]


def only_text(table: Table) -> str:
    """For a model that knows no columns, where there is no job to name one."""
    likely = [named] if (named := table.find("text")) else _likely_texts(table, table.columns)
    if len(likely) > 1:
        raise fault(
            f"The model reads one text, but {table.name} has the columns {listing(likely)}. "
            "Give the right one the heading text."
        )
    return likely[0]


def _likely_texts(table: Table, columns: list[str]) -> list[str]:
    named = [name for name in columns if folded(name) in TEXT_NAMES]
    others = [name for name in columns if name not in table.plain and not is_row_id(table, name)]
    return [name for name in columns if _is_prose(table, name)] or named or others or columns


def _text(table: Table, inputs: list[str], request: Request) -> str | None:
    """The column of texts, if the model or the job asks for texts or the table plainly has them."""
    named = [name for name in inputs if folded(name) in TEXT_NAMES]
    fitted = request.expects.fitted
    if request.expects.tokenizer or request.source.terms or (fitted and fitted.text):
        if len(likely := _likely_texts(table, inputs)) > 1:
            raise fault(f"Name the column of texts in dataset.text: {listing(inputs)}.", "text")
        return likely[0]
    rest = [name for name in inputs if len(inputs) == 1 or not is_row_id(table, name)]
    if len(rest) == 1:
        return rest[0] if rest[0] in named or _is_prose(table, rest[0]) else None
    if request.source.features or request.model_inputs or not request.source.screen:
        return None
    if texts := [name for name in named if _is_prose(table, name)]:
        raise fault(
            f"{table.name} has texts, in '{texts[0]}', beside other columns "
            f"({listing(name for name in rest if name != texts[0])}), and a model reads one or "
            "the other. Name the texts in dataset.text, or list the others in dataset.features.",
            "text",
            "ambiguous_column",
        )
    return None


def _check_beside_text(
    values: Values, text: str, others: list[str], label: str | None, request: Request
) -> None:
    table = values.table
    if others and request.source.features:
        raise fault(f"A model of texts reads '{text}' alone, not {listing(others)}.", "features")
    if not (others := [name for name in others if not is_row_id(table, name)]):
        return
    message = f"The model reads the column '{text}' alone, and not {listing(others)}."
    if label and request.source.screen and not request.expects.tokenizer:
        for name in (name for name in others if tells_of_label(values, name, label)):
            raise fault(
                f"{message} Yet '{name}' says much about the label. List it in dataset.ignore to "
                "do without it, or learn from the numbers alone with dataset.features.",
                "ignore",
                "ambiguous_column",
            )
    request.warn("columns_left_out", f"{message} List them in dataset.ignore to confirm.")


def _check_image_names(table: Table, inputs: list[str], request: Request) -> None:
    """A model would learn from the files' names, and never see the images."""
    rest = [name for name in inputs if len(inputs) == 1 or not is_row_id(table, name)]
    for name in (name for name in inputs if name not in table.plain):
        if name.endswith(".bytes") and table.cells[name].iloc[0].startswith(("b'", 'b"')):
            raise fault(
                f"Column '{name}' of {table.name} holds whole files, which are not read. Save "
                "images in a folder for each class, or list the column in dataset.ignore."
            )
        if all(kind_of(cell) in MEDIA for cell in table.cells[name].iloc[:100]):
            message = (
                f"Column '{name}' of {table.name} names image or sound files. To learn from them, "
                "give the folder or zip that holds both the table and its files."
            )
            if rest == [name]:
                raise fault(message)
            request.warn("columns_left_out", message)


def _is_prose(table: Table, name: str) -> bool:
    if name in table.plain:
        return False
    cells = table.cells[name].iloc[:SAMPLED_ROWS]
    letters = sum(map(str.isalpha, "".join(cells)))
    return cells.nunique() * 2 > len(cells) and letters > len(cells) * LETTERS_IN_PROSE
