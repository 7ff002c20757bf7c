"""The rows of a JSON or JSON Lines file, as objects."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prunery.data.lines import check_size, lines_of, text_of
from prunery.data.samples import fault
from prunery.spec import limits

Objects = Iterator[tuple[int, dict[str, Any]]]
"""Each with its line or row number from 1."""


def json_objects(path: Path, encoding: str | None, *, whole: bool) -> tuple[Objects, str]:
    """The objects, and what their numbers count. `whole` is for a file that may be one document."""
    if whole:
        check_size(path, limits.MAX_DOCUMENT_BYTES)
        with suppress(_SeveralDocuments):
            return enumerate(_rows_in(_document(path, encoding), path.name), 1), "row"
    check_size(path)
    return _by_line(path, encoding), "line"


class _SeveralDocuments(Exception):
    pass


def _document(path: Path, encoding: str | None) -> Any:
    try:
        return json.loads(text_of(path, encoding))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise _SeveralDocuments from None
        raise fault(f"{path.name} is not valid JSON: {error}. Correct it there.") from None
    except RecursionError:
        raise fault(f"{path.name} is nested too deeply to be a table.") from None


def _rows_in(document: Any, name: str) -> list[dict[str, Any]]:
    if _are_objects(document):
        return document
    if isinstance(document, dict) and (values := list(document.values())):
        if len(lists := list(filter(_are_objects, values))) == 1:
            return lists[0]
        if _are_objects(values):
            # pandas writes {column: {row: value}}, or on request {row: {column: value}}.
            if not all(map(str.isdigit, values[0])):
                return values
            rows = dict.fromkeys(row for column in values for row in column)
            return [{key: column.get(row) for key, column in document.items()} for row in rows]
        if not any(isinstance(value, list | dict) for value in values):
            return [document]
        if not lists and all(isinstance(at, list) and len(at) == len(values[0]) for at in values):
            return [dict(zip(document, row, strict=True)) for row in zip(*values, strict=True)]
    raise fault(
        f"{name} does not hold one table. Save it as a list with an object for each row: "
        '[{"age": 31, "label": "yes"}, ...].'
    )


def _are_objects(value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(row, dict) for row in value)


def _by_line(path: Path, encoding: str | None) -> Objects:
    for number, line in enumerate(lines_of(path, encoding), 1):
        if not line.strip():
            continue
        row = None
        with suppress(ValueError, RecursionError):
            row = json.loads(line)
        if not isinstance(row, dict):
            raise fault(
                f"Line {number} of {path.name} is not a JSON object. Put one object on each line "
                "or, for one list of objects, end the file's name in .json."
            )
        yield number, row
