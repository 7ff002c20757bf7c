"""Images or recordings whose labels are in a table, which names each of them."""

from dataclasses import replace
from pathlib import Path

from prunery.data.folders import class_folders
from prunery.data.images.album import Album
from prunery.data.images.listings import Listing, find_listings, split_of_listing
from prunery.data.media import media_files
from prunery.data.samples import Parts, Request, Samples, fault, listing
from prunery.data.tables.header import LABEL_NAMES
from prunery.data.tables.notation import DIGIT_TICKS
from prunery.data.tables.roles import named_labels
from prunery.data.tables.screening import is_row_id
from prunery.data.tables.table import Table
from prunery.data.tables.targets import labelled_rows, marks, target
from prunery.data.tables.values import Values
from prunery.spec.errors import InputError
from prunery.spec.spelling import folded

OPTIONS = frozenset({"label", "group", "client", "ignore", "decimal"})

Labels = dict[str, list[str]]
"""Columns by the name of the output that they label."""


def read_listed_images(
    folder: Path, images: list[str], tables: list[str], request: Request, like: Samples | None
) -> Parts | None:
    """None if no table labels the images, which leaves that to their folders."""
    classes = class_folders(images)
    album = Album(images, classes.values(), request.source.screen)
    trial = replace(request, warnings=[])
    listings, faults = find_listings(folder, tables, album, trial)
    if faults and not listings and (request.source.label is not None or not classes):
        raise next(iter(faults.values()))
    lacking = {"train", "validation"} - {each.split for each in listings}
    for file, error in faults.items():
        if not classes and split_of_listing(file) in lacking:
            raise error
        request.warn("table_not_read", f"{file} is not read for labels. {error}")
    if not listings:
        return None
    asked = _asked_labels(listings[0].table, request, like)
    # A table beside folders for each class may hold something else, such as credits.
    optional = bool(classes) and not asked
    try:
        labels = asked or _likely_labels(listings[0], request, sure=optional)
        parts: Parts = {}
        for each in _one_for_each_split(listings, labels, trial):
            _add(parts, _read(folder, each, album, labels, trial, like), each)
        if optional:
            _compare_with_folders(parts, classes, listings[0], trial)
    except InputError as error:
        if not optional:
            raise
        request.warn(
            "table_not_read",
            f"The labels are the images' folders, although {listings[0].file} lists images too. "
            f"{error}",
        )
        return None
    for notice in trial.warnings:
        request.warn(notice.code, notice.message)
    _warn_of_images(parts, images, request)
    return parts


def _asked_labels(table: Table, request: Request, like: Samples | None) -> Labels:
    """The job's columns, or else those that labelled the training images, if they are here."""
    outputs = request.expects.fitted.outputs if request.expects.fitted else []
    earlier = {output.name: output.columns for output in outputs if output.columns}
    if like:
        earlier = {name: of.columns for name, of in like.targets.items() if of.columns}
    return named_labels(table, request) or (earlier if _has(table, earlier) else {})


def _has(table: Table, labels: Labels) -> bool:
    return all(any(map(table.find, columns)) for columns in labels.values())


def _likely_labels(first: Listing, request: Request, *, sure: bool) -> Labels:
    """A column with a usual name, one-hot columns or, unless one must be `sure`, the only one."""
    table, free = first.table, first.unused_columns()
    free = [name for name in free if not is_row_id(table, name)] or free
    # Beside a file's name there are no features, so any usual name will do, but for a coordinate.
    known = [name for word in LABEL_NAMES for name in free if folded(name) == word]
    if "x" in map(folded, free):
        known = [name for name in known if folded(name) != "y"]
    if known:
        return {request.main_output: known[:1]}
    if len(free) > 1 and (ticks := table.cells[free]).isin(list(DIGIT_TICKS)).all(axis=None):
        one_hot = (ticks.astype(float).sum(axis=1) == 1).all()
        if one_hot or (request.kinds[request.main_output] == "multilabel" and not sure):
            return {request.main_output: free}
        raise fault(
            f"The rows of {first.file} do not each have one 1 among its columns ({listing(free)}). "
            "Name the labels in dataset.label and, for tags, set model.outputs to multilabel.",
            "label",
        )
    if len(free) == 1 and not sure:
        return {request.main_output: free}
    if not free:
        raise fault(f"{first.file} has no column of labels. Add one.")
    raise fault(
        f"To take the labels from a column of {first.file} ({listing(free, 30)}), name it in "
        "dataset.label.",
        "label",
    )


def _one_for_each_split(listings: list[Listing], labels: Labels, request: Request) -> list[Listing]:
    first, *others = listings
    kept = [first]
    for each in others:
        # A competition's test table has no labels.
        cells = each.table.cells[
            [own for of in labels.values() for at in of if (own := each.table.find(at))]
        ]
        if each.split == "test" and (cells == "").all(axis=None):
            continue
        if len(each.table.columns) > 1 and (
            each.split or (not first.split and _has(each.table, labels))
        ):
            kept.append(each)
        else:
            request.warn("table_not_read", f"{first.file} is read, and not {each.file}.")
    if len({each.split for each in kept}) < len(kept):
        raise fault(
            f"Several tables list the images ({listing(each.file for each in kept)}). Keep one, "
            "or name each for its split: train, validation or test."
        )
    return kept


def _add(parts: Parts, more: Parts, each: Listing) -> None:
    if both := parts.keys() & more.keys():
        raise fault(f"{each.file} and another table both give a {min(both)} split. Keep one.")
    parts |= more


def _read(
    folder: Path,
    each: Listing,
    album: Album,
    labels: Labels,
    request: Request,
    like: Samples | None,
) -> Parts:
    table = labelled_rows(_with_columns(each.table, labels, request), labels, request)
    each = replace(each, table=table)
    files = each.images(album, request)
    if files.empty:
        raise fault(f"No labelled row of {each.file} names an image that is there.")
    source, parts = request.source, Parts()
    for split, members in files.groupby(each.splits(files, album, request)):
        rows = replace(table, cells=table.cells.loc[members.index])
        values, paths = Values(rows, source, None), members.tolist()
        group, client = (
            None if column is None else str(rows.find(column) or column)
            for column in (source.group, source.client)
        )
        trains = split == "train" and like is None
        for column in source.ignore if trains else ():
            rows.column(column, "ignore")
        parts[split] = Samples(
            media_files(folder, request, paths, OPTIONS | table.options),
            {name: target(values, of, request.kinds[name]) for name, of in labels.items()},
            groups=marks(rows, group, "group", required=trains),
            clients=marks(rows, client, "client", required=trains),
            names=paths,
        )
    return parts


def _with_columns(table: Table, labels: Labels, request: Request) -> Table:
    """Spelt as in training. A split's one-hot table may lack the classes that it has none of."""
    for output, columns in labels.items():
        one_hot = len(columns) > 1 and request.kinds[output] not in ("values", "multilabel")
        absent = [name for name in columns if one_hot and not table.find(name)]
        names = {table.column(name, "label"): name for name in columns if name not in absent}
        table = table.renamed(names)
        table = replace(table, cells=table.cells.assign(**dict.fromkeys(absent, "0")))
    return table


def _compare_with_folders(
    parts: Parts, classes: dict[str, str], first: Listing, request: Request
) -> None:
    labels: dict[str, set[str]] = {}
    listed = 0
    for samples in parts.values():
        values = samples.targets[request.main_output].values
        for file, label in zip(samples.names or (), values.tolist(), strict=True):
            if file in classes:
                labels.setdefault(classes[file], set()).add(str(label))
                listed += 1
    if 2 * listed < len(classes):
        raise fault(f"It labels only {listed:,} of them. To use it, set dataset.label.")
    if mixed := [folder for folder, own in labels.items() if len(own) > 1]:
        request.warn(
            "label_guessed",
            f"The labels are from {first.file}, and differ within the folders {listing(mixed)}. "
            "Set dataset.label to confirm or, if the folders are the classes, remove the table.",
        )


def _warn_of_images(parts: Parts, images: list[str], request: Request) -> None:
    used = {file for samples in parts.values() for file in samples.names or ()}
    if left_out := [file for file in images if file not in used]:
        request.warn(
            "files_left_out",
            f"{len(left_out):,} images are left out, as no table gives them a label: "
            f"{listing(left_out)}.",
        )
