"""Each table format, read as rows or columns of text cells."""

import csv
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from prunery.data.lines import SEPARATORS, check_size, lines_of
from prunery.data.samples import Request, fault, listing
from prunery.data.split_names import SplitName, split_named
from prunery.data.tables.json_rows import Objects
from prunery.spec import limits
from prunery.spec.errors import suggestion

Row = tuple[int, list[str]]
"""The line or row number from 1, and the cells."""

SAMPLED_LINES, SAMPLED_CHARACTERS = 300, 2**20
QUOTED = re.compile(r'"(?:[^"]|"")*"')


def delimited_rows(path: Path, request: Request) -> Iterator[Row]:
    check_size(path, is_table=True)
    encoding = request.source.encoding
    csv.field_size_limit(limits.MAX_TEXT_CHARACTERS)
    separator = request.source.separator or _separator(path, encoding)
    lines = lines_of(path, encoding)
    if separator == "\t" and _has_even_tabs(path, encoding):
        # No cell spans lines, so a lone quotation mark is part of its text.
        for number, line in enumerate(lines, 1):
            yield number, [_unquoted(cell) for cell in line.rstrip("\r\n").split("\t")]
        return
    if separator == " ":
        lines = (line.strip() + "\n" for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    start = 1
    try:
        for cells in reader:
            yield start, cells
            start = reader.line_num + 1
    except csv.Error as error:
        raise fault(
            f"Line {start} of {path.name} has a stray quotation mark ({error}). Put the whole "
            'cell in quotes, and double each mark within it: "say ""yes""".'
        ) from None


def _separator(path: Path, encoding: str | None) -> str:
    """The one that gives the most rows of one width."""
    lines, size = list[str](), 0
    for line in islice(filter(str.strip, lines_of(path, encoding)), SAMPLED_LINES):
        if (size := size + len(line)) > SAMPLED_CHARACTERS and len(lines) > 3:
            break
        lines.append(line)

    def agreement(separator: str) -> float:
        rows = csv.reader(
            map(str.strip, lines) if separator == " " else lines,
            delimiter=separator,
            skipinitialspace=True,
        )
        widths = Counter(map(len, rows))
        return max((rows for width, rows in widths.items() if width > 1), default=0) / max(
            widths.total(), 1
        )

    best = max(SEPARATORS, key=agreement)
    if agreement(best) >= 0.5:
        return best
    words = lines[-1].split() if lines else []
    mostly_numbers = 2 * sum(word[-1] in '0123456789"' for word in words) >= len(words) > 1
    return " " if mostly_numbers and agreement(" ") >= 0.8 else ","


def _has_even_tabs(path: Path, encoding: str | None) -> bool:
    return len({line.count("\t") for line in lines_of(path, encoding) if line.strip()}) == 1


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if QUOTED.fullmatch(cell) else cell


def _filled_sheets(path: Path, wanted: str | None) -> list[Any]:
    """The largest first."""
    from python_calamine import CalamineError, CalamineWorkbook

    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as zipped:
        size = sum(member.file_size for member in zipped.infolist())
        limits.check_limit(path.name, size, limits.MAX_DOCUMENT_BYTES, "bytes unpacked")
    try:
        with CalamineWorkbook.from_path(path) as workbook:
            names = workbook.sheet_names
            if wanted is not None and wanted not in names:
                raise fault(
                    f"{path.name} has no sheet '{wanted}'. {suggestion(wanted, names)}", "sheet"
                )
            sheets = (workbook.get_sheet_by_name(name) for name in ([wanted] if wanted else names))
            return sorted(filter(_cells_in, sheets), key=_cells_in, reverse=True)
    except (CalamineError, OSError) as error:
        raise fault(f"Cannot read the workbook {path.name}: {error}. Save it again.") from None


def sheets_of_splits(path: Path, request: Request) -> dict[SplitName, str]:
    """Training's first. Empty unless a workbook has a sheet for training and one held out."""
    filled = {sheet.name: sheet for sheet in _filled_sheets(path, None)}
    names = list(filled)
    named = [(split, name) for name in names if (split := split_named(name))]
    splits = dict(named)
    training = splits.pop("train", None) or next((n for n in names if not split_named(n)), None)
    if len(dict(named)) < len(named):
        cause = f"Several sheets of {path.name} are named for one split: {listing(names)}."
        raise fault(f"{cause} Rename them, or name one in dataset.sheet.", "sheet")
    if not (training and splits):
        return {}
    others = [filled[name] for name in names if name not in (training, *splits.values())]
    _account_for_others(path, [filled[training], *others], request)
    return {"train": training, **splits}


def _account_for_others(path: Path, filled: list[Any], request: Request) -> None:
    """The first of these sheets is read."""
    tops = [next(sheet.iter_rows()) for sheet in filled]
    if request.source.screen and tops and len(tops[0]) > 1 and tops[0] in tops[1:]:
        alike = (sheet.name for sheet, top in zip(filled, tops, strict=True) if top == tops[0])
        raise fault(
            f"The sheets {listing(alike)} of {path.name} have the same columns. Name one in "
            "dataset.sheet, join them, or call them train, validation and test.",
            "sheet",
        )
    if len(filled) > 1:
        request.warn(
            "sheets_left_out",
            f"The sheet '{filled[0].name}' of {path.name} is read, and not "
            f"{listing(sheet.name for sheet in filled[1:])}. dataset.sheet chooses another.",
        )


def workbook_rows(
    path: Path, request: Request, fractions: dict[int, tuple[int, str]]
) -> Iterator[Row]:
    """`fractions` gets the row and the text of each column's last that is stored as a number."""
    filled = _filled_sheets(path, request.source.sheet)
    _account_for_others(path, filled, request)
    for sheet in filled[:1]:
        limits.check_limit(path.name, _cells_in(sheet), limits.MAX_TABLE_CELLS, "cells")
        for number, cells in enumerate(sheet.iter_rows(), 1):
            texts = list(map(_as_text, cells))
            fractions |= {
                at: (number, texts[at]) for at, cell in enumerate(cells) if _is_fraction(cell)
            }
            yield number, texts


def _cells_in(sheet: Any) -> int:
    return sheet.height * sheet.width


def json_columns(objects: Objects, name: str) -> tuple[list[int], dict[str, list[str]], set[str]]:
    """Each object's number, the values by key, and the keys of fractions stored as numbers."""
    fractions = set()
    numbers: list[int] = []
    columns: dict[str, list[str]] = {}
    for number, row in objects:
        for key, value in _flat(row):
            column = columns.setdefault(_as_text(key), [])
            column[len(numbers) :] = [""] * (len(numbers) - len(column)) + [_as_text(value)]
            if _is_fraction(value):
                fractions.add(_as_text(key))
        numbers.append(number)
        limits.check_limit(name, len(numbers) * len(columns), limits.MAX_TABLE_CELLS, "cells")
    filled = {key: one + [""] * (len(numbers) - len(one)) for key, one in columns.items()}
    return numbers, filled, fractions


def _flat(row: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """An object within the row gives columns such as `address.city`."""
    waiting = list(reversed(row.items()))
    while waiting:
        key, value = waiting.pop()
        if isinstance(value, dict):
            waiting += [(f"{key}.{inner}", one) for inner, one in reversed(value.items())]
        else:
            yield key, value


def parquet_table(path: Path) -> pa.Table:
    import pyarrow.parquet as parquet

    try:
        with parquet.ParquetFile(path) as file:
            about = file.metadata
            size = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
            limits.check_limit(path.name, size, limits.MAX_IN_MEMORY_BYTES, "bytes unpacked")
            cells = about.num_rows * about.num_columns
            limits.check_limit(path.name, cells, limits.MAX_TABLE_CELLS, "cells")
            table = file.read()
        table.validate(full=True)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise fault(f"Cannot read the Parquet file {path.name}: {error}") from None
    return table


def parquet_columns(path: Path) -> tuple[list[int], dict[str, Any], set[str]]:
    table, columns = parquet_table(path), {}
    while any(pa.types.is_struct(field.type) for field in table.schema):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if not name.startswith("__index_level_"):
            try:
                columns[name] = column.cast(pa.large_string()).fill_null("")
            except pa.ArrowException:
                columns[name] = list(map(_as_text, column.to_pylist()))
    fractions = {
        at.name
        for at in table.schema
        if pa.types.is_floating(at.type) or pa.types.is_decimal(at.type)
    }
    return list(range(1, len(table) + 1)), columns, fractions


def _is_fraction(value: object) -> bool:
    return isinstance(value, float) and not value.is_integer()


def _as_text(value: object) -> str:
    if isinstance(value, list):
        return ";".join(map(_as_text, value))
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    # JSON can spell half of an emoji, which no later step could encode.
    return "" if value is None else str(value).encode(errors="replace").decode()
