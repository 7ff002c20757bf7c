"""The rows of a JSON or JSON Lines file, as objects."""

import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from prunery.data.file_kinds import MEDIA, kind_of
from prunery.data.lines import check_size, lines_of, text_of
from prunery.data.samples import fault
from prunery.data.tables.header import LABEL_NAMES, VALUE
from prunery.spec import limits
from prunery.spec.spelling import folded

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


def json_document(path: Path, encoding: str | None) -> Any:
    """None for a file with a document on each line."""
    check_size(path, limits.MAX_DOCUMENT_BYTES)
    with suppress(_SeveralDocuments):
        return _document(path, encoding)
    return None


def _document(path: Path, encoding: str | None) -> Any:
    text = text_of(path, encoding)
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            raise _SeveralDocuments from None
        raise fault(f"{path.name} is not valid JSON: {error}. Correct it there.") from None
    except ValueError:
        raise fault(f"{path.name} has a number too long to read. Put it in quotes.") from None
    except RecursionError:
        raise fault(f"{path.name} is nested too deeply to be a table.") from None


def _rows_in(document: Any, name: str) -> list[dict[str, Any]]:
    if _all_are(dict, document):
        return document
    if isinstance(document, dict) and (rows := _rows_by_key(document)):
        return rows
    raise fault(
        f"{name} does not hold one table. Save it as a list with an object for each row: "
        '[{"age": 31, "label": "yes"}, ...].'
    )


def _rows_by_key(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    values = list(document.values())
    if all(kind_of(key) in MEDIA for key in document):
        return [
            {"file": key} | (value if isinstance(value, dict) else {"label": value})
            for key, value in document.items()
        ]
    names, data = document.get("columns"), document.get("data")
    if isinstance(names, list) and _all_are(list, data):
        return _zipped(list(map(str, names)), document["data"])
    if len(lists := [value for value in values if _all_are(dict, value)]) == 1:
        return _without_index(lists[0], document.get("schema"))
    if _all_are(dict, values):
        if not _are_columns(document):
            return values
        rows = dict.fromkeys(row for column in values for row in column)
        return [{key: column.get(row) for key, column in document.items()} for row in rows]
    if not any(isinstance(value, list | dict) for value in values):
        return [document]
    if not lists and _all_are(list, values) and len(set(map(len, values))) == 1:
        return _zipped(list(document), list(zip(*values, strict=True)))
    return None


def _zipped(names: list[str], rows: list[Any]) -> list[dict[str, Any]] | None:
    if {len(names), len(set(names)), *map(len, rows)} != {len(names)}:
        return None
    return [dict(zip(names, row, strict=True)) for row in rows]


def _without_index(rows: list[dict[str, Any]], schema: Any) -> list[dict[str, Any]]:
    """With a schema, pandas writes its row numbers as a column."""
    if not isinstance(schema, dict) or schema.get("primaryKey") != ["index"]:
        return rows
    return [{key: value for key, value in row.items() if key != "index"} for row in rows]


def _are_columns(document: dict[str, dict[str, Any]]) -> bool:
    """pandas writes {column: {row: value}}, or on request {row: {column: value}}."""
    inner = next(iter(document.values()))
    # Columns have words for names, and rows have numbers or dates, or else are more.
    worded = [not all(map(VALUE.fullmatch, map(str.lower, keys))) for keys in (document, inner)]
    if worded[0] != worded[1]:
        return worded[0]
    labelled = [any(folded(key) in LABEL_NAMES for key in keys) for keys in (document, inner)]
    return labelled[0] if labelled[0] != labelled[1] else len(document) < len(inner)


def _all_are(kind: type, value: Any) -> bool:
    return bool(value) and isinstance(value, list) and all(isinstance(row, kind) for row in value)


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
