"""CSV that is safe to open in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator

from prunery.spec.base import Record

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
_SIGNED_NUMBER = re.compile(r"[+-]\d+(\.\d+)?")


def csv_lines(rows: Iterable[Iterable[object]]) -> Iterator[str]:
    """One line for each row. Text that a spreadsheet would run as a formula gets a leading `'`."""
    line = io.StringIO()
    writer = csv.writer(line)
    for row in rows:
        writer.writerow(map(_cell, row))
        yield line.getvalue()
        line.seek(0)
        line.truncate()


def record_lines(kind: type[Record], records: Iterable[Record]) -> Iterator[str]:
    """A header of `kind`'s fields, then one line for each record."""
    fields = list(kind.model_fields)
    yield from csv_lines([fields])
    yield from csv_lines([getattr(record, field) for field in fields] for record in records)


def _cell(value: object) -> object:
    if isinstance(value, str):
        runs = _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value)
        return f"'{value}" if runs else value
    return json.dumps(value) if isinstance(value, bool | list | dict) else value
