"""A table of text cells with named columns, whatever lay above its header or between its rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from prunery.data.file_kinds import JSON_LINES, PARQUET, WORKBOOKS, suffix_of
from prunery.data.samples import Request, fault, listing
from prunery.data.tables import formats
from prunery.data.tables.formats import Row
from prunery.data.tables.header import find_start
from prunery.data.tables.json_rows import json_objects
from prunery.data.tables.notation import plain_columns
from prunery.spec import limits
from prunery.spec.dataset import DELIMITED_KEYS, WORKBOOK_KEYS, Column
from prunery.spec.errors import suggestion
from prunery.spec.spelling import folded

TOTALS = frozenset({"total", "totals", "grand total"})
SAMPLED_ROWS, FEWEST_SAMPLED_ROWS, SAMPLED_CELLS = 300, 12, 100_000
TEXT = pd.StringDtype("pyarrow", np.nan)
CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class Table:
    name: str
    cells: pd.DataFrame
    """Trimmed text, indexed by line or row number. Columns without names have their positions."""
    unit: str
    """What the index counts: line or row."""
    has_header: bool
    options: frozenset[str]
    """The keys under `dataset` that apply to this format."""
    stored_fractions: frozenset[str] = frozenset()
    """The columns that the file holds as numbers. Their points are ours, not the user's."""

    @property
    def columns(self) -> list[str]:
        return list(self.cells.columns)

    @cached_property
    def texts(self) -> dict[str, pa.ChunkedArray]:
        """Without pandas, whose cost for each call dwarfs the work on a wide table's column."""
        return {str(name): column.array.__arrow_array__() for name, column in self.cells.items()}

    @cached_property
    def plain(self) -> dict[str, np.ndarray]:
        """The columns of numbers as a program writes them, with NaN for an empty cell."""
        return plain_columns(self.texts)

    def has_stored_points(self, name: str) -> bool:
        """Not if 2,5 or 20.000 was typed among them. Parquet's columns are of one type."""
        if name not in self.stored_fractions:
            return False
        return not (self.options and self.cells[name].str.contains(r",|\.\d\d0$").any())

    def renamed(self, names: Mapping[str, str]) -> "Table":
        fractions = frozenset(names.get(name, name) for name in self.stored_fractions)
        return replace(self, cells=self.cells.rename(columns=names), stored_fractions=fractions)

    def row_prints(self, columns: list[str]) -> np.ndarray:
        """A number for each row, which is equal where these columns are."""
        joined = compute.binary_join_element_wise(
            *(self.texts[name].cast(pa.large_string()) for name in columns),
            pa.scalar("\0", pa.large_string()),
        )
        return pd.util.hash_array(joined.to_numpy(), categorize=False)

    def find(self, column: Column) -> str | None:
        if isinstance(column, int) and -len(self.columns) <= column < len(self.columns):
            return self.columns[column]
        if (name := str(column)) in self.cells:
            return name
        if loose := [own for own in self.columns if folded(own) == folded(name)]:
            return loose[0]
        return None

    def column(self, column: Column, key: str | None = None) -> str:
        """The name of the column that the job's `dataset.<key>` means."""
        if (found := self.find(column)) is not None:
            return found
        if not self.has_header:
            advice = (
                f"It seems to have no header, and has {len(self.columns)} columns. Give a position "
                "from 0, or set dataset.header to true."
            )
        else:
            advice = f"Its columns are {listing(self.columns, 30)}."
            nearest = suggestion(str(column), self.columns)
            advice += f" {nearest}" if nearest.endswith("?") else ""
        raise fault(f"Column '{column}' is not in {self.name}. {advice}", key, "missing_column")

    def place(self, number: int, column: str) -> str:
        return f"{self.unit.capitalize()} {number} of {self.name}, column '{column}',"


def open_table(path: Path, request: Request, names: Sequence[str]) -> Table:
    """`names` are expected in the header, if there is one, which helps to find it."""
    suffix = suffix_of(path.name)
    has_header, fractions = True, set[str]()
    if suffix in PARQUET:
        unit, options = "row", set()
        numbers, columns, fractions = formats.parquet_columns(path)
        cells = pd.DataFrame({key: pd.array(one, "str") for key, one in columns.items()}, numbers)
    elif suffix in (*JSON_LINES, "json"):
        options = {"encoding"}
        objects, unit = json_objects(path, request.source.encoding, whole=suffix == "json")
        numbers, columns, fractions = formats.json_columns(objects, path.name)
        cells = pd.DataFrame(columns, numbers, dtype="str")
    elif suffix in WORKBOOKS:
        unit, options = "row", {*WORKBOOK_KEYS}
        last: dict[int, tuple[int, str]] = {}
        rows = formats.workbook_rows(path, request, last)
        cells, has_header = _from_rows(rows, path, request, names)
        fractions = _columns_with(cells, set(last.values()))
    else:
        unit, options = "line", {*DELIMITED_KEYS, "encoding"}
        cells, has_header = _from_rows(formats.delimited_rows(path, request), path, request, names)
    if cells.empty:
        raise fault(f"{path.name} has no rows of data.")
    if "header" not in options:
        cells = cells.apply(lambda column: column.str.strip())
    first = cells.iloc[:, 0]
    if (
        len(cells) > 2
        and folded(first.iloc[-1]).rstrip(":") in TOTALS
        and (first == first.iloc[-1]).sum() == 1
    ):
        request.warn(
            "totals_skipped", f"The totals in {unit} {cells.index[-1]} of {path.name} are not read."
        )
        cells = cells.iloc[:-1]
    return Table(path.name, cells, unit, has_header, frozenset(options), frozenset(fractions))


def _columns_with(cells: pd.DataFrame, marked: set[tuple[int, str]]) -> set[str]:
    """Those that have one of these texts in its row. A sheet's columns may have moved."""
    rows = cells[cells.index.isin([number for number, _ in marked])]
    return {str(name) for name, column in rows.items() if not marked.isdisjoint(column.items())}


def _from_rows(
    rows: Iterator[Row], path: Path, request: Request, names: Sequence[str]
) -> tuple[pd.DataFrame, bool]:
    rows = _filled(rows, one_column=len(names) == 1)
    first = list(islice(rows, SAMPLED_ROWS))
    if not first:
        return pd.DataFrame(), False
    if request.source.header is not False and _has_row_names([cells for _, cells in first]):
        first[1:], rows = (
            [(at, cells[1:]) for at, cells in first[1:]],
            ((at, cells[1:]) for at, cells in rows),
        )
    sample = first[: max(FEWEST_SAMPLED_ROWS, SAMPLED_CELLS // len(first[-1][1]))]
    start, has_header = find_start([cells for _, cells in sample], names, request.source.header)
    if start:
        skipped = listing(repr(" ".join(cells).strip()) for _, cells in first[:start])
        request.warn("title_skipped", f"{path.name} starts with a title, not read: {skipped}.")
    header = [cell.strip() for cell in first[start][1]] if has_header else []
    width = _width(header, first[start + has_header :])
    body = _even(chain(first[start + has_header :], rows), width, header, path)
    numbers, chunks, is_filled = list[int](), list[pa.Array](), np.zeros(width, bool)
    while chunk := dict(islice(body, CELLS_AT_ONCE // width + 1)):
        numbers += chunk
        by_column = list(chain.from_iterable(zip(*chunk.values(), strict=True)))
        chunks.append(compute.utf8_trim_whitespace(pa.array(by_column, pa.large_string())))
        is_filled |= compute.binary_length(chunks[-1]).to_numpy().reshape(width, -1).any(axis=1)
        limits.check_limit(path.name, len(numbers) * width, limits.MAX_TABLE_CELLS, "cells")
    if not chunks:
        return pd.DataFrame(), has_header
    header = header + [""] * width
    # Spreadsheets pad a table with empty columns, on either side.
    kept = [at for at in range(width) if header[at] or is_filled[at]]
    if not has_header:
        kept = list(range(kept[0], kept[-1] + 1)) if kept else []
    columns = [header[at] or _unnamed(place, header) for place, at in enumerate(kept)]
    if twice := [name for name, count in Counter(columns).items() if count > 1]:
        raise fault(
            f"The header of {path.name} has {listing(map(repr, twice))} more than once. Rename "
            "those columns or, if that row is data, set dataset.header to false."
        )

    def column(at: int) -> pd.arrays.ArrowStringArray:
        parts = [each.slice(at * len(each) // width, len(each) // width) for each in chunks]
        return pd.arrays.ArrowStringArray(pa.chunked_array(parts), dtype=TEXT)

    cells = dict(zip(columns, map(column, kept), strict=True))
    return pd.DataFrame(cells, pd.Index(numbers), copy=False), has_header


def _has_row_names(rows: list[list[str]]) -> bool:
    """R's `write.table` starts each row with a name of its own, and gives that no heading."""
    header, *body = rows
    return (
        len(header) > 1
        and all(header)
        and {len(row) for row in body} == {len(header) + 1}
        and len({row[0] for row in body}) == len(body)
        and any(row[-1].strip() for row in body)
    )


def _filled(rows: Iterator[Row], *, one_column: bool) -> Iterator[Row]:
    """Drops empty rows. In a table of one column, an empty cell in quotes is an empty text."""
    first = list(islice(rows, SAMPLED_ROWS))
    one_column = one_column and all(len(cells) <= 1 for _, cells in first)
    for number, cells in chain(first, rows):
        if "".join(cells).strip() or (one_column and cells == [""]):
            yield number, cells


def _unnamed(place: int, header: list[str]) -> str:
    return f"unnamed {place}" if str(place) in header else str(place)


def _width(header: list[str], rows: list[Row]) -> int:
    """The cells that every row must have: a separator at the end of a line adds none."""
    usual = Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else len(header)
    return len(header) if usual > len(header) > 0 or any(header[usual:]) else usual


def _even(rows: Iterator[Row], width: int, header: list[str], path: Path) -> Iterator[Row]:
    for number, cells in rows:
        if len(cells) < width or (len(cells) > width and "".join(cells[width:]).strip()):
            raise fault(
                f"Line {number} of {path.name} has {len(cells)} cells, not {width}: "
                f"{listing(cells, 4)}. Complete or remove it, and put quotes around a cell that "
                "holds the separator."
            )
        # Files joined end to end repeat their header.
        if cells != header or width == 1:
            yield number, cells[:width]
