"""What a worker and its child process say to each other: one line of JSON at a time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from pydantic import TypeAdapter

from prunery.spec.api import Problem
from prunery.spec.base import Record
from prunery.spec.events import Event
from prunery.spec.sources import Source

# After the assignment, the worker says only these two things.
STOP = b"stop\n"
SAVED = b"saved\n"


class Assignment(Record):
    """The worker's first line: all that the child needs, with every input as a local path."""

    kind: str
    job: dict[str, Any]
    arguments: dict[str, Any]
    locations: dict[str, Path]
    checkpoint_dir: Path
    out: Path


@dataclass(frozen=True)
class Finished:
    """The child's last line. Whatever it delivers is in the assignment's `out`."""

    result: dict[str, Any]


Message = Event | Finished | Problem
_ADAPTERS = {kind.__name__.encode(): TypeAdapter(kind) for kind in get_args(Message)}


def encode(message: Message) -> bytes:
    name = type(message).__name__.encode()
    return b"%s %s\n" % (name, _ADAPTERS[name].dump_json(message))


def decode(line: bytes) -> Message:
    name, _, body = line.partition(b" ")
    return _ADAPTERS[name].validate_json(body)


def location_key(source: Source) -> str:
    origin = source.origins[0]
    return f"{origin}:{getattr(source, origin)}"
