"""Rows whose values may be lists or objects, as Hugging Face's `datasets` saves them."""

from pathlib import Path

from prunery.data.file_kinds import JSON_LINES, PARQUET, suffix_of
from prunery.data.tables.formats import parquet_table
from prunery.data.tables.json_rows import Objects, json_objects

RECORD_SUFFIXES = ("json", *JSON_LINES, *PARQUET)


def records(path: Path, encoding: str | None) -> Objects:
    if (suffix := suffix_of(path.name)) in PARQUET:
        return enumerate(parquet_table(path).to_pylist(), 1)
    return json_objects(path, encoding, whole=suffix == "json")[0]
