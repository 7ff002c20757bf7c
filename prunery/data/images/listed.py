"""Image files whose labels are in a table, which names each of them."""

import os
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

import numpy as np
import pandas as pd

from prunery.data.images.files import ImageFiles
from prunery.data.labels import folded
from prunery.data.samples import Parts, Request, Samples, fault, listing
from prunery.data.split_names import SplitName, split_named, words_of
from prunery.data.tables.header import LABEL_NAMES
from prunery.data.tables.roles import likeliest_label, named_columns, named_labels
from prunery.data.tables.table import Table, open_table
from prunery.data.tables.targets import labelled_rows, marks, target
from prunery.data.tables.values import Values
from prunery.spec.errors import InputError

OPTIONS = frozenset({"label", "group", "client", "ignore", "decimal"})
SPLIT_COLUMNS = frozenset({"split", "set", "subset", "data set", "dataset", "partition"})
SAMPLED_ROWS = 200


class Album:
    """Finds an image by its path, its name, or its name without the suffix, in any letter case."""

    def __init__(self, files: list[str]) -> None:
        self.files = files
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in files:
            name = file.rpartition("/")[2].casefold()
            self._by_name[name].append(file)
            self._by_name[os.path.splitext(name)[0]].append(file)

    def named(self, cell: str) -> list[str]:
        """Those that share the most folders with the cell, which may be another machine's path."""
        *folders, name = cell.casefold().replace("\\", "/").split("/")
        found = self._by_name.get(name, [])
        for depth, folder in enumerate(reversed(folders), 2):
            nearer = [at for at in found if at.casefold().split("/")[-depth:][0] == folder]
            found = nearer or found
        return found

    def column_in(self, table: Table) -> str | None:
        """The one that names the most images. Row numbers may too, so suffixes settle a tie."""
        sample = table.cells.iloc[:: len(table.cells) // SAMPLED_ROWS + 1]

        def evidence(column: str) -> tuple[bool, bool, int]:
            hits = [cell for cell in set(sample[column]) if self.named(cell)]
            return 2 * len(hits) > len(sample), any("." in cell for cell in hits), len(hits)

        best = max(table.columns, key=evidence)
        return best if evidence(best)[0] else None


@dataclass(frozen=True)
class Listing:
    """A table, at the path `file`, with a `column` that names images."""

    file: str
    table: Table
    column: str

    @property
    def split(self) -> SplitName | None:
        return split_named(self.table.name) or split_named(self.file)

    @property
    def split_column(self) -> str | None:
        return next((name for name in self.table.columns if folded(name) in SPLIT_COLUMNS), None)

    def unused_columns(self, request: Request) -> list[str]:
        source = request.source
        given = [at for at in (source.group, source.client, *source.ignore) if at is not None]
        taken = {self.column, self.split_column, *map(self.table.find, given)}
        return [name for name in self.table.columns if name not in taken]


def read_listed_images(
    folder: Path, name: str, images: list[str], tables: list[str], request: Request
) -> Parts | None:
    """None if no table labels the images, which leaves that to their folders."""
    album = Album(images)
    listings = _listings(folder, tables, album, request)
    if not listings or not _outranks_folders(listings[0], images, request):
        return None
    named = [each.split for each in listings]
    if len(listings) > 1 and (None in named or len(set(named)) < len(named)):
        raise fault(
            f"Several tables of {name} list its images ({listing(at.file for at in listings)}). "
            "Keep one, or name each for its split: train, validation or test."
        )
    labels = _label_columns(listings[0], request)
    parts: Parts = {}
    for each in listings:
        # A competition's test table has no labels.
        if each.split != "test" or all(each.table.find(at) for of in labels.values() for at in of):
            parts |= _read(folder, each, album, labels, request)
    used = {file for samples in parts.values() for file in samples.names or ()}
    if left_out := [file for file in images if file not in used]:
        request.warn(
            "files_left_out",
            f"{len(left_out):,} images of {name} are left out, as no table gives them a label: "
            f"{listing(left_out)}.",
        )
    return parts


def _listings(folder: Path, tables: list[str], album: Album, request: Request) -> list[Listing]:
    """Training's first. Other tables may lie about, so only a job that asks for one hears why."""
    found = []
    for file in tables:
        if "submission" in words_of(PurePosixPath(file).name):
            continue
        quiet = replace(request, warnings=[])
        try:
            table = open_table(folder / file, quiet, list(named_columns(request.source)))
        except InputError as error:
            if request.source.label is not None and len(tables) == 1:
                raise
            request.warn("table_not_read", f"{file} is not read for labels. {error}")
            continue
        if column := album.column_in(table):
            found.append(Listing(file, table, column))
            request.warnings.extend(quiet.warnings)
    return sorted(found, key=lambda each: each.split != "train")


def _outranks_folders(first: Listing, images: list[str], request: Request) -> bool:
    """A table beside folders for each class may hold something else, such as credits."""
    folders = {PurePosixPath(file).parent.name for file in images}
    could_be_classes = sum(not split_named(folder) for folder in folders) > 1
    free = first.unused_columns(request)
    if request.source.label is not None or any(folded(name) in LABEL_NAMES for name in free):
        return True
    if free and could_be_classes:
        request.warn(
            "table_not_read",
            f"The labels are the images' folders, although {first.file} lists the images too. To "
            f"use one of its columns ({listing(free)}), name it in dataset.label.",
        )
    return bool(free) and not could_be_classes


def _label_columns(first: Listing, request: Request) -> dict[str, list[str]]:
    outputs = request.expects.fitted.outputs if request.expects.fitted else []
    earlier = {output.name: output.columns for output in outputs if output.columns}
    if labels := named_labels(first.table, request) or earlier:
        return labels
    values = Values(first.table, request.source, None)
    return {request.main_output: [likeliest_label(values, first.unused_columns(request), request)]}


def _read(
    folder: Path, each: Listing, album: Album, labels: dict[str, list[str]], request: Request
) -> Parts:
    names = {each.table.column(at, "label"): at for columns in labels.values() for at in columns}
    table = replace(each.table, cells=each.table.cells.rename(columns=names))
    table = labelled_rows(table, labels, request)
    files = _files(replace(each, table=table), album, request)
    splits = _splits(each, files)
    source, parts = request.source, Parts()
    for split, members in files.groupby(splits):
        rows = replace(table, cells=table.cells.loc[members.index])
        values, paths = Values(rows, source, None), members.tolist()
        group, client = (
            None if column is None else str(rows.find(column) or column)
            for column in (source.group, source.client)
        )
        parts[split] = Samples(
            ImageFiles(folder, request.scratch, paths, OPTIONS | table.options),
            {name: target(values, of, request.kinds[name]) for name, of in labels.items()},
            groups=marks(rows, group, "group", required=split == "train"),
            clients=marks(rows, client, "client", required=split == "train"),
            names=paths,
        )
    return parts


def _files(each: Listing, album: Album, request: Request) -> pd.Series:
    """The image of each row that has one."""
    table, home, files = each.table, each.file.rpartition("/")[0], {}
    for number, cell in table.cells[each.column].items():
        found = album.named(cell)
        if len(found) > 1:
            split = each.split_column and split_named(table.cells[each.split_column][number])
            found = [at for at in found if at.startswith(f"{home}/")] or found
            found = [at for at in found if _split_of(at) == (split or each.split)] or found
        if len(found) > 1:
            raise fault(
                f"{table.place(number, each.column)} could mean {listing(found)}. Give each "
                "image's folder and suffix."
            )
        if found:
            files[number] = found[0]
    named = pd.Series(files, dtype=object)
    if len(missing := table.cells.index.difference(named.index)):
        request.warn(
            "rows_without_image",
            f"{len(missing):,} rows of {table.name} name no image that is there, and are left "
            f"out: {table.unit} {listing(missing)}.",
        )
    if len(twice := named[named.duplicated(keep=False)]):
        lines = twice.index[twice == twice.iloc[0]]
        raise fault(
            f"{table.name} lists {twice.iloc[0]} more than once, in {table.unit} {listing(lines)}. "
            "Keep one row for each image. Several tags go in one cell: sport; politics."
        )
    return named


def _splits(each: Listing, files: pd.Series) -> np.ndarray:
    """As the table's column says, or else its name, or else each image's folder."""
    if each.split_column is not None:
        cells = each.table.cells[each.split_column][files.index]
        splits = cells.map({cell: split_named(cell) for cell in set(cells)})
        if splits.notna().all():
            return splits.to_numpy(object)
        if splits.notna().any():
            place = each.table.place(splits.index[splits.isna()][0], each.split_column)
            raise fault(f"{place} names no split. Write train, validation or test.")
    return np.array([each.split or _split_of(file) or "train" for file in files], object)


def _split_of(file: str) -> SplitName | None:
    """By the outermost folder that names one: below it, a class may be called train."""
    return next(filter(None, map(split_named, file.split("/")[:-1])), None)
