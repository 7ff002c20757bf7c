"""The tables that list a folder's images, and each row's image and split."""

import re
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import pandas as pd

from prunery.data.file_kinds import KINDS, MEDIA, is_submission, kind_of
from prunery.data.folders import split_of
from prunery.data.images.album import Album, Clue, plain
from prunery.data.lines import SEPARATORS, check_size, lines_of
from prunery.data.samples import Request, fault, listing
from prunery.data.split_names import SplitName, split_named
from prunery.data.tables.header import LABEL_NAMES
from prunery.data.tables.roles import named_columns, unclaimed_columns
from prunery.data.tables.stated_splits import refuse_unread_splits, split_column, stated_splits
from prunery.data.tables.table import Table, open_table
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError

SUFFIX = "|".join(at for at in KINDS if KINDS[at] in MEDIA)
PATH_AND_LABEL = re.compile(rf"(?i)([^{SEPARATORS}]+?\.(?:{SUFFIX})) +([^{SEPARATORS}]+)")


@dataclass(frozen=True)
class Listing:
    """A table, at the path `file`, with a `column` that names images."""

    file: str
    table: Table
    column: str
    source: DatasetSource

    @property
    def split(self) -> SplitName | None:
        return split_of_listing(self.file)

    @cached_property
    def split_column(self) -> str | None:
        free = unclaimed_columns(self.table, self.source)
        return split_column(self.table, free) if self.source.screen else None

    def unused_columns(self) -> list[str]:
        taken = self.column, self.split_column
        return [name for name in unclaimed_columns(self.table, self.source) if name not in taken]

    def images(self, album: Album, request: Request) -> pd.Series:
        """The image of each row that has one."""
        table, files = self.table, {}
        cells, home = table.cells[self.column], plain(self.file.rpartition("/")[0])
        reused = [cell for cell in cells if len(album.named(cell)) > 1]
        # Then a missing image's namesake in the test folder is another image.
        namesakes = any(album.is_in(cell, "train") and album.is_in(cell, "test") for cell in reused)
        stated = (
            {} if self.split_column is None else stated_splits(table, self.split_column).to_dict()
        )
        own_split = self.split
        for (number, cell), row in zip(cells.items(), table.cells.to_numpy(object), strict=True):
            split = stated.get(number, own_split)
            hints: list[Clue] = [("below", home), *([("split", split)] if split else [])]
            if reused:
                # Another cell may name the folder. A competition labels only its training images.
                hints += [*(("in", plain(other)) for other in row), ("split", "train")]
            found = album.named(cell, hints)
            if len(found) > 1:
                raise fault(
                    f"{table.place(number, self.column)} could mean {listing(found)}. Give each "
                    "image's folder and suffix, or remove the copies."
                )
            unsure = namesakes and split != "test" and "/" not in plain(cell)
            if found and not (unsure and album.split_of(found[0]) == "test"):
                files[number] = found[0]
        named = pd.Series(files, dtype=object)
        if len(missing := table.cells.index.difference(named.index)):
            request.warn(
                "rows_without_image",
                f"{len(missing):,} rows of {self.file} name no image that is there, and are left "
                f"out: {table.unit} {listing(missing)}.",
            )
        if len(twice := named[named.duplicated(keep=False)]):
            lines = twice.index[twice == twice.iloc[0]]
            raise fault(
                f"{self.file} lists {twice.iloc[0]} more than once, in {table.unit} "
                f"{listing(lines)}. Keep one row for each image. Several tags go in one cell: "
                "sport; politics."
            )
        return named

    def splits(self, files: pd.Series, album: Album, request: Request) -> pd.Series:
        """As the table's column says, or else its name, or else each image's folder."""
        if self.split_column is not None:
            return stated_splits(self.table, self.split_column)[files.index]
        refuse_unread_splits(self.table, self.unused_columns() if request.source.screen else ())
        own = self.split
        return files.map(lambda file: own or album.split_of(file) or "train")


def split_of_listing(file: str) -> SplitName | None:
    """`valLabels` may be taken apart, which a table of samples such as `bloodTest` may not."""
    return split_named(re.sub("(?<=[a-z])(?=[A-Z])", " ", Path(file).name)) or split_of(file)


def find_listings(
    folder: Path, tables: list[str], album: Album, request: Request
) -> tuple[list[Listing], dict[str, InputError]]:
    """Training's first, and why other tables that may be meant as listings are none."""
    found, faults = [], {}
    for file in tables:
        if is_submission(file):
            continue
        quiet = replace(request, warnings=[])
        try:
            table = _open(folder / file, quiet)
        except InputError as error:
            if kind_of(file) == "table" or split_of_listing(file) or "label" in file.casefold():
                faults[file] = error
            continue
        if column := album.column_in(table):
            found.append(Listing(file, table, column, request.source))
            request.warnings.extend(quiet.warnings)
        elif names := [cell for cell in table.cells.iloc[-1] if kind_of(cell) in MEDIA]:
            faults[file] = fault(
                f"{file} names images such as {names[0]}, but the images there are "
                f"{listing(album.files, 3)}. Give it their names."
            )
    wanted = [*named_columns(request.source)] or LABEL_NAMES

    def rank(each: Listing) -> tuple[bool, bool, bool, bool, int]:
        table = each.table
        bare, unnamed = len(table.columns) == 1, not any(map(table.find, wanted))
        return bare, each.split != "train", bool(each.split), unnamed, -len(table.cells)

    return sorted(found, key=rank), faults


def _open(path: Path, request: Request) -> Table:
    """Lines of `path label` are no table by the usual rules, as either may hold spaces."""
    if kind_of(path.name) == "text":
        check_size(path)
        lines = enumerate(map(str.strip, lines_of(path, request.source.encoding)), 1)
        found = {number: PATH_AND_LABEL.fullmatch(line) for number, line in lines if line}
        pairs = {number: match.groups() for number, match in found.items() if match}
        # Only the first line may be something else: a header.
        if pairs and pairs.keys() >= set(list(found)[1:]):
            cells = pd.DataFrame(list(pairs.values()), list(pairs), ["file", "label"], dtype="str")
            if not _are_columns(cells["label"]):
                return Table(path.name, cells, "line", True, frozenset({"encoding"}))
    table = open_table(path, request, list(named_columns(request.source)))
    if request.source.header is None and any(kind_of(name) in MEDIA for name in table.columns):
        headless = request.source.model_copy(update={"header": False})
        return open_table(path, replace(request, source=headless), [])
    return table


def _are_columns(labels: pd.Series) -> bool:
    several = labels.str.fullmatch(r"[-\d.]+( +[-\d.]+)+").all()
    return several and labels.str.count(" +").nunique() == 1
