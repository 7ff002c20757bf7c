"""Files in a folder or a bucket, by key."""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import fsspec
from fsspec.implementations.local import LocalFileSystem

from prunery.service.problems import Refusal, explain, refuse
from prunery.service.settings import ServiceSettings
from prunery.spec.base import Record
from prunery.spec.errors import InputError

CHUNK_BYTES = 2**20
# What a transfer to a bucket holds in memory. S3 allows 10,000 such parts, so 80 GB.
_BLOCK_BYTES = 8 * 2**20


class StoredFile(Record):
    """A file that is complete in storage."""

    key: str
    bytes: int
    sha256: str

    @property
    def name(self) -> str:
        return self.key.rpartition("/")[2]


class StorageError(Refusal):
    """Storage cannot be read or written. It may work again later."""


@contextmanager
def _explained() -> Iterator[None]:
    # Each storage library raises exceptions of its own.
    try:
        yield
    except Exception as error:
        detail = f"The server's file storage failed ({type(error).__name__}: {error}). "
        unavailable = refuse(503, "storage_unavailable", f"{detail}Check PRUNERY_STORAGE_URL.")
        raise StorageError(explain(error) or unavailable.problem) from error


class FileWriter:
    """Streams one file to storage. Nothing refers to its key until it is finished."""

    def __init__(self, key: str, file: BinaryIO, *, is_local: bool):
        self._key, self._file, self._is_local = key, file, is_local
        self._digest = hashlib.sha256()
        self._bytes = 0

    def write(self, chunk: bytes) -> None:
        with _explained():
            self._file.write(chunk)
        self._digest.update(chunk)
        self._bytes += len(chunk)

    def finish(self) -> StoredFile:
        with _explained():
            if self._is_local:
                self._file.flush()
                os.fsync(self._file.fileno())
            self._file.close()
        return StoredFile(key=self._key, bytes=self._bytes, sha256=self._digest.hexdigest())

    def abandon(self) -> None:
        with suppress(Exception):
            self._file.close()


class Storage:
    """The files that the API and all workers share."""

    def __init__(self, settings: ServiceSettings):
        url = settings.storage_url or str(settings.data_dir / "files")
        try:
            self._files, self._root = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(
                f"PRUNERY_STORAGE_URL cannot be used: {error}. "
                "Give a folder or s3://BUCKET/PREFIX, which needs `pip install 'prunery[s3]'`.",
                code="invalid_setting",
            ) from None
        self._is_local = isinstance(self._files, LocalFileSystem)

    def create(self, key: str) -> FileWriter:
        with _explained():
            if self._is_local:
                Path(self._path(key)).parent.mkdir(parents=True, exist_ok=True)
            file = self._files.open(self._path(key), "wb", block_size=_BLOCK_BYTES)
        return FileWriter(key, file, is_local=self._is_local)

    def put(self, source: Path, key: str) -> StoredFile:
        writer = self.create(key)
        try:
            with source.open("rb") as file:
                while chunk := file.read(CHUNK_BYTES):
                    writer.write(chunk)
            return writer.finish()
        finally:
            writer.abandon()

    def chunks(self, key: str) -> Iterator[bytes]:
        """A file's content. A missing file raises here, and not at the first chunk."""
        with _explained():
            file = self._files.open(self._path(key), "rb", block_size=_BLOCK_BYTES)

        def read() -> Iterator[bytes]:
            with file, _explained():
                while chunk := file.read(CHUNK_BYTES):
                    yield chunk

        return read()

    def copy(self, key: str, folder: Path) -> Path:
        """Copy a file into a local folder, under its own name."""
        folder.mkdir(parents=True, exist_ok=True)
        target = folder / key.rpartition("/")[2]
        with target.open("wb") as file:
            file.writelines(self.chunks(key))
        return target

    def borrow(self, key: str, folder: Path) -> Path:
        """A local path for reading: the stored file itself if it has one, or a copy in `folder`."""
        if not self._is_local:
            return self.copy(key, folder)
        with _explained():
            return Path(self._path(key)).resolve(strict=True)

    def keys(self, folder: str) -> list[str]:
        with _explained():
            found = self._files.find(self._path(folder), detail=True)
        # Some S3 servers list an emptied folder as an entry.
        paths = (path for path, entry in found.items() if entry["type"] == "file")
        return [path.removeprefix(self._path("")) for path in paths]

    def remove(self, key: str) -> None:
        with _explained(), suppress(FileNotFoundError):
            self._files.rm_file(self._path(key))

    def remove_folder(self, folder: str) -> None:
        for key in self.keys(folder):
            self.remove(key)
        if self._is_local:
            shutil.rmtree(self._path(folder), ignore_errors=True)

    def _path(self, key: str) -> str:
        return f"{self._root.rstrip('/')}/{key}"
