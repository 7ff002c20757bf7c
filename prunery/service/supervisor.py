"""Keeps the workers of `prunery serve` running."""

import logging
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from prunery.service.settings import HAND_BACK_SECONDS, ServiceSettings

_COMMAND = [sys.executable, "-P", "-m", "prunery.service.worker"]
_RESTART_SECONDS = 0.5
_SHUTDOWN_SECONDS = HAND_BACK_SECONDS + 5

log = logging.getLogger(__name__)


@contextmanager
def supervised_workers(settings: ServiceSettings, count: int) -> Iterator[None]:
    """Run `count` workers inside the block. On leaving it, they hand their jobs back and exit."""
    leaving = threading.Event()
    keepers = [threading.Thread(target=_keep, args=(settings, leaving)) for _ in range(count)]
    for keeper in keepers:
        keeper.start()
    try:
        yield
    finally:
        leaving.set()
        for keeper in keepers:
            keeper.join()


def _keep(settings: ServiceSettings, leaving: threading.Event) -> None:
    while not leaving.is_set():
        with subprocess.Popen(_COMMAND, stdin=subprocess.PIPE, bufsize=0) as worker:
            assert worker.stdin
            with suppress(BrokenPipeError):
                worker.stdin.write(settings.model_dump_json().encode() + b"\n")
            while worker.poll() is None and not leaving.wait(0.1):
                pass
            worker.terminate()
            try:
                worker.wait(_SHUTDOWN_SECONDS)
            except subprocess.TimeoutExpired:
                worker.kill()
        if not leaving.wait(_RESTART_SECONDS):
            log.warning("A worker exited with code %s. Starting another.", worker.returncode)
