"""Moving files to and from a server."""

import hashlib
import io
import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from prunery.client.connection import LONG_TIMEOUT, Connection, ServerError
from prunery.client.packing import pack
from prunery.reporting.result_folder import delivering
from prunery.spec.api import Artifact, Page, Upload, UploadKind, upload_path
from prunery.spec.errors import InputError

log = logging.getLogger(__name__)

OnTransfer = Callable[[str, int, int], None]
"""Takes a file's name, the bytes moved so far, and its size in bytes."""

# No separator, drive or leading dot, on any system.
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]*")


@dataclass(frozen=True)
class Transfers:
    connection: Connection
    on_transfer: OnTransfer

    def upload(self, path: Path, kind: UploadKind) -> Upload:
        try:
            with _as_one_file(path) as file:
                with file.open("rb") as content:
                    sha256 = hashlib.file_digest(content, "sha256").hexdigest()
                return self.connection.patiently(
                    partial(self._offer, file, sha256, upload_path(kind))
                )
        except OSError as error:
            raise InputError(f"Cannot upload {path}: {error}", code="unreadable_file") from None

    def download(self, artifacts: Sequence[Artifact], folder: Path) -> list[Path]:
        for artifact in artifacts:
            # Any other URL could take the token to another host.
            if not (_PLAIN_NAME.fullmatch(artifact.name) and artifact.url.startswith("/v1/")):
                raise ServerError(
                    f"The server offers {artifact.name!r} at {artifact.url!r}, which is not a "
                    "plain file name on that server. Nothing was downloaded.",
                    code="unsafe_artifact",
                )
        with delivering(folder) as staging:
            for artifact in artifacts:
                self.connection.patiently(partial(self._fetch, artifact, staging / artifact.name))
        return [folder / artifact.name for artifact in artifacts]

    def _offer(self, file: Path, sha256: str, route: str) -> Upload:
        """Ask first on every attempt: the last one may have arrived and lost only its answer."""
        connection = self.connection
        same = connection.send("GET", route, params={"sha256": sha256, "name": file.name})
        if known := connection.parse(Page[Upload], same).items:
            log.info("The server already has %s.", file.name)
            return known[0]
        with _ReportingFile(file, self.on_transfer) as content:
            parts = {"file": (file.name, content, "application/octet-stream")}
            answer = connection.send("POST", route, files=parts, timeout=LONG_TIMEOUT)
        return connection.parse(Upload, answer)

    def _fetch(self, artifact: Artifact, target: Path) -> None:
        digest = hashlib.sha256()
        with self.connection.stream("GET", artifact.url) as response, target.open("wb") as file:
            for chunk in response.iter_bytes():
                digest.update(chunk)
                file.write(chunk)
                self.on_transfer(artifact.name, file.tell(), artifact.bytes)
        if digest.hexdigest() != artifact.sha256:
            raise ServerError(
                f"{artifact.name} arrived damaged: its SHA-256 is not the one that the server "
                "lists. Download it again.",
                code="damaged_download",
            )


@contextmanager
def _as_one_file(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    with TemporaryDirectory() as scratch:
        archive = Path(scratch, f"{path.resolve().name}.zip")
        log.info("Packing %s.", archive.name)
        pack(path, archive)
        yield archive


class _ReportingFile(io.FileIO):
    def __init__(self, path: Path, on_transfer: OnTransfer) -> None:
        super().__init__(path)
        self._report = partial(on_transfer, path.name)
        self._size = path.stat().st_size

    def read(self, size: int | None = -1, /) -> bytes:
        chunk = super().read(size)
        if chunk:
            self._report(self.tell(), self._size)
        return chunk
