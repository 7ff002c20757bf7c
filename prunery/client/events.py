"""Reading a job's server-sent events, across broken connections."""

import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress

import httpx

from prunery.client.connection import Connection, ServerError
from prunery.spec.api import JobSummary
from prunery.spec.progress import Epoch, Round, Step

JobEvent = JobSummary | Step | Epoch | Round
KINDS: dict[bytes, type[JobEvent]] = {
    b"job": JobSummary,
    b"end": JobSummary,
    b"step": Step,
    b"epoch": Epoch,
    b"round": Round,
}
RECONNECT_SECONDS = 0.2


def follow_events(connection: Connection, path: str) -> Iterator[JobEvent]:
    resume: dict[bytes, bytes] = {}
    stack = ExitStack()

    def connect() -> httpx.Response:
        response = stack.enter_context(connection.stream("GET", path, headers=resume))
        # Such as a proxy's sign-in page, which would otherwise be fetched again for ever.
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            raise ServerError(
                f"The answer from {connection.url} is not a stream of events. "
                "Check that the URL is a Prunery server's.",
                code="unexpected_answer",
            )
        return response

    while True:
        with stack, suppress(httpx.TransportError):
            for fields in _messages(connection.patiently(connect).iter_bytes()):
                if b"id" in fields:
                    resume[b"Last-Event-ID"] = fields[b"id"]
                if kind := KINDS.get(fields.get(b"event", b"")):
                    yield connection.parse(kind, fields.get(b"data", b""))
                if fields.get(b"event") == b"end":
                    return
        time.sleep(RECONNECT_SECONDS)


def _messages(chunks: Iterable[bytes]) -> Iterator[dict[bytes, bytes]]:
    """Each whole message's fields. Split as bytes: a name may hold Unicode's other line breaks."""
    fields: dict[bytes, bytes] = {}
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            if line.strip():
                name, _, value = line.partition(b":")
                fields[name] = value.strip()
            else:
                yield fields
                fields = {}
