"""Reads one file from a multipart body as it arrives. Starlette's parser would spool it first."""

from collections.abc import AsyncIterator

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from prunery.service.problems import Refusal, refuse
from prunery.service.store.files import CHUNK_BYTES


def _invalid(cause: str) -> Refusal:
    remedy = "Send one file in the multipart field `file`, as `curl -F file=@NAME` does."
    return refuse(422, "invalid_upload", f"{cause} {remedy}")


class IncomingFile:
    """The field `file` of a request. Other fields are passed over."""

    def __init__(self, request: Request):
        self.name: str | None = None
        self._request = request
        self._header, self._value, self._disposition = b"", b"", b""
        self._in_file = self._is_complete = False
        self._content = bytearray()

    async def chunks(self) -> AsyncIterator[bytes]:
        """The content, in at least one chunk. `name` is known by the first."""
        media_type, options = parse_options_header(self._request.headers.get("content-type"))
        if media_type != b"multipart/form-data" or not options.get(b"boundary"):
            raise _invalid("The body is not multipart/form-data.")
        try:
            parser = MultipartParser(
                options[b"boundary"],
                {
                    "on_header_field": self._on_header_field,
                    "on_header_value": self._on_header_value,
                    "on_header_end": self._on_header_end,
                    "on_headers_finished": self._on_headers_finished,
                    "on_part_data": self._on_part_data,
                    "on_part_end": self._on_part_end,
                },
            )
            async for received in self._request.stream():
                parser.write(received)
                if len(self._content) >= CHUNK_BYTES:
                    yield bytes(self._content)
                    self._content.clear()
        except FormParserError as error:
            raise _invalid(f"The multipart body is malformed: {error}.") from None
        if self.name is None:
            raise _invalid("The body holds no named file in that field.")
        if not self._is_complete:
            raise _invalid("The body ends in the middle of the file.")
        yield bytes(self._content)

    def _on_header_field(self, data: bytes, start: int, end: int) -> None:
        self._header += data[start:end]

    def _on_header_value(self, data: bytes, start: int, end: int) -> None:
        self._value += data[start:end]

    def _on_header_end(self) -> None:
        if self._header.lower() == b"content-disposition":
            self._disposition = self._value
        self._header, self._value = b"", b""

    def _on_headers_finished(self) -> None:
        _, options = parse_options_header(self._disposition)
        self._disposition = b""
        self._in_file = options.get(b"name") == b"file" and b"filename" in options
        if self._in_file:
            if self.name is not None:
                raise _invalid("The body holds several files. Zip a folder first.")
            self.name = options[b"filename"].decode(errors="replace")

    def _on_part_data(self, data: bytes, start: int, end: int) -> None:
        if self._in_file:
            self._content += data[start:end]

    def _on_part_end(self) -> None:
        self._is_complete |= self._in_file
