"""A child process, from the worker's side."""

import os
import signal
import subprocess
import threading
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty, SimpleQueue

import psutil

from prunery.service.logs import SECRET_VARIABLE
from prunery.service.messages import Assignment, Message, decode

_SERVICE_VARIABLES = ("PRUNERY_", "AWS_", "FSSPEC_", "PG")
_NEEDED_SECRETS = ("HF_TOKEN", "MLFLOW_TRACKING_TOKEN", "MLFLOW_TRACKING_PASSWORD")
_MAX_LINE_BYTES = 4000
_MAX_PRINTED_LINES = 10_000


@dataclass(frozen=True)
class Printed:
    """A line of the child's log, or anything else that it wrote to its standard streams."""

    level: str
    text: str


@dataclass(frozen=True)
class Exited:
    """Follows all that the child said. A negative `code` is the signal that ended it."""

    code: int


def child_environment(scratch: Path, *, has_cuda: bool) -> dict[str, str]:
    """The worker's environment, without any secret but those for the hub and for tracking."""
    environment = {
        name: value
        for name, value in os.environ.items()
        if name in _NEEDED_SECRETS
        or not (name.startswith(_SERVICE_VARIABLES) or SECRET_VARIABLE.search(name))
    }
    environment |= {"TMPDIR": str(scratch), "PYTHONFAULTHANDLER": "1"}
    return environment if has_cuda else environment | {"CUDA_VISIBLE_DEVICES": ""}


class ChildProcess:
    """Runs an assignment in an empty folder, and never outlives the worker or `close`."""

    def __init__(
        self, command: list[str], assignment: Assignment, folder: Path, environment: dict[str, str]
    ):
        self._process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=folder,
            env=environment,
            process_group=0,
        )
        self._inbox: SimpleQueue[bytes | Printed | Exited] = SimpleQueue()
        threading.Thread(target=self._watch, daemon=True).start()
        self.say(assignment.model_dump_json().encode() + b"\n")

    def say(self, line: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.write(line)
            self._process.stdin.flush()

    def receive(self, timeout: float) -> Message | Printed | Exited | None:
        try:
            item = self._inbox.get(timeout=timeout)
        except Empty:
            return None
        return decode(item) if isinstance(item, bytes) else item

    def memory_bytes(self) -> int:
        """What it and its own children hold, less mapped files, which the kernel can drop."""
        with suppress(psutil.Error):
            process = psutil.Process(self._process.pid)
            family = [member.memory_info() for member in (process, *process.children(True))]
            return sum(memory.rss - getattr(memory, "shared", 0) for memory in family)
        return 0

    def close(self) -> None:
        if self._process.poll() is None:
            self._kill_group()
        self._process.wait()
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def _watch(self) -> None:
        readers = [
            threading.Thread(target=read, daemon=True)
            for read in (self._read_messages, self._read_printed)
        ]
        for reader in readers:
            reader.start()
        code = self._process.wait()
        # Processes that it forked would keep the pipes open.
        self._kill_group()
        for reader in readers:
            reader.join(timeout=10)
        self._inbox.put(Exited(code))

    def _read_messages(self) -> None:
        assert self._process.stdout
        with self._process.stdout as lines:
            for line in lines:
                # A child that is killed may leave half a line.
                if line.endswith(b"\n"):
                    self._inbox.put(line)

    def _read_printed(self) -> None:
        assert self._process.stderr
        with self._process.stderr as stream:
            for count, line in enumerate(iter(lambda: stream.readline(_MAX_LINE_BYTES), b"")):
                if count < _MAX_PRINTED_LINES and line.strip():
                    self._inbox.put(_printed(line.decode(errors="replace").rstrip()))
                elif count == _MAX_PRINTED_LINES:
                    self._inbox.put(Printed("warning", "The rest of this run's output is dropped."))


def _printed(line: str) -> Printed:
    level, _, text = line.partition(": ")
    if level in ("INFO", "WARNING", "ERROR"):
        return Printed(level.lower(), text)
    return Printed("warning", line)
