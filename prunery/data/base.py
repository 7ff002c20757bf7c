"""What the reader of a task's data answers."""

from pathlib import Path

from prunery.data import labels
from prunery.data.reading import read_parts
from prunery.data.samples import Parts, Request, Samples
from prunery.spec.preprocessing import OutputSpec
from prunery.spec.seams import READERS


class Reader:
    """As it is, for samples that each have a class or some numbers."""

    def read(self, path: Path, request: Request, like: Samples | None = None) -> Parts:
        """The splits in one source. `like` is the training split, if this is another."""
        return read_parts(path, request, like)

    def outputs(self, train: Samples, request: Request) -> list[OutputSpec]:
        return [labels.describe_output(at, train.targets.get(at), request) for at in request.kinds]


def reader_for(task: str) -> Reader:
    return READERS.load(task)() if task in READERS else Reader()
