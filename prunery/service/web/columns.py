"""An uploaded table's column names, to suggest in the form."""

from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.service.backend import Backend
from prunery.service.store.files import CHUNK_BYTES
from prunery.service.store.sources import upload_key
from prunery.spec.dataset import DatasetSource
from prunery.spec.errors import InputError
from prunery.spec.preprocessing import Expectations

MOST_LINES, MOST_COLUMNS = 50, 2000


def column_names(backend: Backend, upload_id: str) -> list[str]:
    """From the start of a text file. Any other is opened only by a job's own process."""
    from prunery.data.file_kinds import DELIMITED

    upload = backend.uploads.get("dataset", upload_id)
    if not upload.name.casefold().endswith(tuple(f".{each}" for each in (*DELIMITED, "txt"))):
        return []
    from prunery.data.samples import Request
    from prunery.data.tables.table import open_table

    start = next(backend.storage.chunks(upload_key(upload.id, upload.name)), b"")
    lines = start.splitlines(keepends=True)[: -1 if len(start) == CHUNK_BYTES else None]
    with TemporaryDirectory() as folder:
        (path := Path(folder, "start.csv")).write_bytes(b"".join(lines[:MOST_LINES]))
        request = Request(DatasetSource(id=upload.id), Expectations(), {}, path.parent)
        try:
            table = open_table(path, request, ())
        except InputError:
            return []  # The check and the job say what is wrong with it.
    return table.columns[:MOST_COLUMNS] if table.has_header else []
